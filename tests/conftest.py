import gc
from pathlib import Path

import pytest
from hypothesis import settings
from sklearn import config_context

from tests.toys import toy_neural, write_toy_bert

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="module")
def _imports_are_not_collected_again():
    """The Trainer forces several collections a fit, and each would walk all of torch's objects."""
    gc.collect()
    gc.freeze()


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real SNLI, MultiNLI and HANS, which is not part of the repository."""
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the real data sets are not in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def pairs():
    from sklearn_drift.datasets import make_biased_nli

    return make_biased_nli(90, bias_rate=0.7, random_state=0)


@pytest.fixture(scope="session")
def toy_bert(tmp_path_factory):
    """The folder of an untrained BERT that is small enough to fit in a blink."""
    return write_toy_bert(tmp_path_factory.mktemp("toy_bert"))


@pytest.fixture(scope="session")
def toy_bert_without_dropout(tmp_path_factory):
    return write_toy_bert(tmp_path_factory.mktemp("toy_bert"), dropout=0.0)


@pytest.fixture(params=["BertNLI", "DecomposableAttention", "ESIM"])
def neural(request, toy_bert):
    """Each neural model, tiny, quiet and seeded."""
    return toy_neural(request.param, toy_bert)


@pytest.fixture
def bert(toy_bert):
    return toy_neural("BertNLI", toy_bert)


@pytest.fixture(params=[False, True], ids=["routing off", "routing on"])
def routing(request):
    with config_context(enable_metadata_routing=request.param):
        yield request.param
