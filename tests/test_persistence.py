import copy
import io
import json
import os
import pickle
import shutil
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from huggingface_hub.constants import HF_HUB_CACHE
from numpy.testing import assert_allclose, assert_array_equal

import sklearn_drift as sd
from sklearn_drift import _base, feature_extraction
from sklearn_drift.persistence import FORMAT_VERSION
from tests.neural.interrupting import crash_at
from tests.stored import combinations, findings
from tests.stored.make import NEURAL, fit_all, make_data, outputs_of, resumable
from tests.toys import TINY_BERT, shortcut_data, skip_unless_skorch_can_unpickle, write_toy_bert

STORED = Path(__file__).with_name("stored")
VERSIONS = sorted(int(folder.name[1:]) for folder in STORED.glob("v[0-9]*"))
every_version = pytest.mark.parametrize("version", VERSIONS)
DATA = make_data()


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = write_toy_bert(tmp_path_factory.mktemp("soon_gone"))
    models = fit_all(DATA, folder)
    hub = sd.ResidualFitClassifier(
        sd.CBOW(), sd.BertNLI(TINY_BERT, max_epochs=1, verbose=0), cv=None
    )
    models["hub"] = "pairs", hub.fit(*DATA["pairs"]).set_params(bias_weight=1)
    shutil.rmtree(folder)
    return models


@pytest.mark.slow
def test_a_pickle_names_only_public_paths_and_holds_no_torch_object(fitted):
    named = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            named.add((module, name))
            return super().find_class(module, name)

    content = pickle.dumps(fitted)
    Noting(io.BytesIO(content)).load()
    stack = ("sklearn_drift", "torch", "skorch", "transformers", "tokenizers")
    assert {path for path in named if path[0].startswith(stack)} == {
        ("sklearn_drift.persistence", "restore")
    }
    assert os.fsencode(Path(HF_HUB_CACHE)) not in content
    assert f"models--{TINY_BERT.replace('/', '--')}".encode() not in content  # its folder there
    for name in {*sd.__all__, *feature_extraction.__all__} - {
        "BiasedFeatureExtractor",
        "DriftTrainer",
    }:
        assert f":{name}".encode() in content


@pytest.mark.slow
def test_every_model_loads_with_no_network_and_no_cache(fitted, tmp_path):
    for library in (pickle, joblib):
        with (tmp_path / library.__name__).open("wb") as file:
            library.dump((fitted, DATA), file)
    program = """
import json, joblib, pickle
outputs = []
for library in (pickle, joblib):
    models, data = library.load(open(library.__name__, "rb"))
    outputs += [getattr(m, "predict_proba", m.predict)(data[k][0]) for k, m in models.values()]
print(json.dumps([each.tolist() for each in outputs]))
"""
    empty = str(tmp_path / "empty")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": empty, "HF_HUB_CACHE": empty}
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, env=offline)
    for found, (kind, model) in zip(json.loads(printed), [*fitted.values()] * 2, strict=True):
        assert_allclose(found, outputs_of(model, DATA[kind][0]), atol=1e-6)


def test_a_loaded_neural_model_has_its_history(fitted):
    main = fitted["drift-bert"][1].main_
    assert pickle.loads(pickle.dumps(main)).history_ == main.history_
    assert len(main.history_[0, "batches"]) == 3


def test_a_model_trained_on_a_gpu_that_is_absent_loads_on_the_cpu(fitted):
    main = copy.deepcopy(fitted["drift-bert"][1].main_).set_params(device="cuda:99")
    assert pickle.loads(pickle.dumps(main)).net_.device.type == "cpu"


def test_every_format_is_stored():
    assert VERSIONS == list(range(1, FORMAT_VERSION + 1))


def test_a_newer_format_is_refused(monkeypatch):
    monkeypatch.setattr(_base, "FORMAT_VERSION", FORMAT_VERSION + 1)
    with pytest.raises(ValueError, match="Upgrade sklearn_drift"):
        pickle.loads(pickle.dumps(sd.WordOverlap()))


class Mine(sd.OffsetLogisticRegression):
    def __init__(self, C=1.0):
        super().__init__(C)


def test_a_users_subclass_stays_itself_and_a_newer_parameter_takes_its_default():
    X, y, _ = shortcut_data()
    model = Mine(C=2).fit(X, y)
    del model.tol
    loaded = pickle.loads(pickle.dumps(model))
    assert (type(loaded), loaded.C, loaded.tol) == (Mine, 2, 1e-4)
    assert_array_equal(loaded.predict(X), model.predict(X))


def scikit_learn_can_run(name):
    """The models were stored by scikit-learn 1.9, whose logistic regression 1.7 cannot run."""
    holds_one = b"sklearn.linear_model._logistic" in Path(f"{name}.pkl").read_bytes()
    return not (holds_one and sklearn.__version__.startswith("1.7."))


def resuming(version):
    """From format 4, a run records the source of its callbacks."""
    return pytest.warns(UserWarning, match="does not record") if version < 4 else nullcontext()


@pytest.fixture
def stored(version, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED / f"v{version}", tmp_path / "stored"))
    return json.loads(Path("expected.json").read_text())


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@every_version
def test_stored_models_still_predict_the_same(stored):
    assert len(stored["models"]) >= 11
    for name, (kind, expected) in stored["models"].items():
        model = pickle.loads(Path(f"{name}.pkl").read_bytes())
        if scikit_learn_can_run(name):
            assert_allclose(outputs_of(model, stored[kind][0][:3]), expected, atol=1e-5)


@every_version
def test_a_stored_export_still_predicts_the_same(stored):
    model = sd.BertNLI("export", max_epochs=0).fit(*stored["pairs"])
    assert_allclose(model.predict_proba(stored["pairs"][0][:3]), stored["export"], atol=1e-5)


@pytest.mark.slow
@every_version
@pytest.mark.parametrize("name", NEURAL)
def test_stored_checkpoints_still_resume(stored, name, version):
    with crash_at(None) as steps, resuming(version):
        model = resumable(name).fit(*stored["pairs"])
    assert steps == [3, 4, 5, 6]
    assert_allclose(model.predict_proba(stored["pairs"][0][:3]), stored["resumed"][name], atol=1e-4)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.filterwarnings("ignore:.*If you are loading a serialized model")  # a newer XGBoost
@every_version
@pytest.mark.parametrize("name", combinations.models())
def test_stored_models_of_other_libraries_still_predict_the_same(stored, name):
    kind, expected = json.loads(Path("combinations.json").read_text())["models"][name]
    if not scikit_learn_can_run(name):
        pytest.skip("stored by a newer scikit-learn")
    if name == "skorch":
        skip_unless_skorch_can_unpickle()
    X, _, more = combinations.rows_of(stored, kind)
    model = pickle.loads(Path(f"{name}.pkl").read_bytes())
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_allclose(each.predict_proba(X, **more)[:3], expected, atol=1e-5)
        assert_array_equal(each.predict(X, **more)[:3], each.classes_[np.argmax(expected, axis=1)])


@pytest.mark.slow
@every_version
@pytest.mark.parametrize("name", combinations.RUNS)
def test_stored_checkpoints_of_every_objective_still_resume(stored, name, version):
    expected = json.loads(Path("combinations.json").read_text())["resumed"][name]
    with crash_at(None) as steps, resuming(version):
        model = combinations.resumable(name).fit(*stored["pairs"])
    assert steps == [3, 4, 5, 6]
    assert_allclose(model.predict_proba(stored["pairs"][0][:3]), expected, atol=1e-4)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("version", [1])
def test_a_stored_handcrafted_model_keeps_its_signed_length_until_it_is_refitted(stored):
    extractor = pickle.loads(Path("handcrafted.pkl").read_bytes()).extractor_
    shorter_first = [("car", "the old car")]
    for each in (extractor, pickle.loads(pickle.dumps(extractor))):
        assert each.transform(shorter_first)[0, 0] == -0.5
    assert extractor.fit_transform(shorter_first)[0, 0] == 0.5


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@every_version
def test_a_stored_neural_model_claims_no_precision_that_it_did_not_record(stored, version):
    main = pickle.loads(Path("drift-bert.pkl").read_bytes()).main_
    assert main.precision_ == (None if version < 3 else "fp32")
    assert (main.predict_precision, main.lora) == ("fp32", None)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.skipif(pd.__version__ < "3", reason="their frames were pickled by pandas 3")
@pytest.mark.parametrize("version", [each for each in VERSIONS if each >= 4])
def test_stored_findings_show_what_they_did_and_make_their_pages(stored, version):
    if version >= 5:
        probes, spreads = pickle.loads(Path("findings/probes.pkl").read_bytes())
        assert probes.summary["spread"].tolist() == spreads
        assert "seen" in probes._repr_html_()
    for form, (X, y, _) in findings.inputs().items():
        if version < 5 and form in ("embeddings", "images"):
            continue
        found, audit, _, comparison = results = pickle.loads(
            Path(f"findings/{form}.pkl").read_bytes()
        )
        expected = json.loads(Path(f"findings/{form}.json").read_text())
        for name, values in findings.shown(results, X).items():
            assert_allclose(values, expected[name], atol=1e-6, err_msg=f"{form}: {name}")
        assert found.bias(0).fit(X, y).predict(X).shape == y.shape
        for each in (found, audit, comparison):
            assert "<table" in each._repr_html_() or "srcdoc" in each._repr_html_()
            assert repr(each)
