"""Prediction changes nothing in a model, so threads can share one."""

import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from tests.toys import toy_neural, uneven, write_toy_gpt2

pytestmark = pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.TruncationWarning")


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


@pytest.mark.slow
@pytest.mark.parametrize(
    "kind", ["unpadded", "decoder", "frozen", "frozen decoder", "DecomposableAttention", "ESIM"]
)
def test_threads_get_what_one_thread_gets(kind, toy_bert, pairs, tmp_path):
    folder = write_toy_gpt2(tmp_path / "gpt2") if "decoder" in kind else toy_bert
    model = toy_neural("BertNLI" if kind.islower() else kind, folder, max_length=60, lr=0.01)
    X, y = uneven(pairs[0]), pairs[1]
    parts = [[(f"{p} " * (1 + row % 2 * 20), h), X[row + 1]] for row, (p, h) in enumerate(X[:40])]
    if "frozen" in kind:
        model.set_params(freeze_encoder=True)
    expected = list(map(clone(model).fit(X, y).predict_proba, parts))
    if "frozen" in kind:
        model.set_params(memory=str(tmp_path / "cache"))
    with ThreadPoolExecutor(4) as pool:
        assert_allclose(list(pool.map(model.fit(X, y).predict_proba, parts)), expected, atol=1e-5)
    assert_allclose(list(map(model.predict_proba, parts)), expected, atol=1e-5)
