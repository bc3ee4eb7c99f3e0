import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import clone
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from sklearn_drift import CBOW, BiasModel, Handcrafted, ResidualFitClassifier
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.feature_extraction import CBOWExtractor

CUES = dict(zip(["actually", "clearly", "indeed"], np.eye(3), strict=True))


def noise(n_samples):
    generator = np.random.default_rng(0)
    vectors = {f"w{n}": generator.normal(size=10) for n in range(500)}
    pairs = generator.choice(list(vectors), (n_samples, 2)).tolist()
    return vectors, pairs, generator.random(n_samples)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [CBOW, Handcrafted])
def test_the_mlp_finds_the_true_rate_of_a_cue(kind):
    X, y = make_biased_nli(2000, bias_rate=0.7, random_state=0)
    model = kind(embeddings=CUES, random_state=0).fit(X, y)
    assert model.estimator_[-1].coefs_[0].shape[1] == 200
    cued = X[X["hypothesis"].str.startswith("Clearly")]
    assert_allclose(model.predict_proba(cued)[:, 1].mean(), 0.8, atol=0.06)


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_the_mlp_is_not_confident_about_noise(rate):
    vectors, X, draws = noise(3000)
    y = draws < rate
    model = CBOW(embeddings=vectors, random_state=0).fit(X[:1000], y[:1000])
    baseline = log_loss(y[1000:], np.full(2000, rate))
    assert log_loss(y[1000:], model.predict_proba(X[1000:])) < 1.03 * baseline


def test_single_precision_features_converge_under_the_default_logistic_regression():
    vectors, X, draws = noise(1000)
    model = BiasModel(CBOWExtractor(embeddings=vectors)).fit(X, draws < 0.5)
    assert model.estimator_.coef_.dtype == np.float64


def test_ctrl_c_stops_the_mlp(monkeypatch):
    def interrupt(*args):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)
    model = CBOW(embeddings=CUES)
    with pytest.warns(UserWarning, match="interrupted"), pytest.raises(KeyboardInterrupt):
        model.fit(*make_biased_nli(30, random_state=0))
    assert not hasattr(model, "classes_")


def test_clones_and_fitted_extractors_share_the_mapping():
    bias = clone(ResidualFitClassifier(CBOW(embeddings=CUES))).bias
    assert bias.fit(*make_biased_nli(30, random_state=0)).extractor_.embeddings is CUES


@pytest.mark.slow
def test_the_features_are_held_once(monkeypatch):
    monkeypatch.setattr("sklearn_drift.bias._mlp._MAX_EPOCHS", 1)
    for module in ("_mlp", "_word_vectors"):
        monkeypatch.setattr(f"sklearn_drift.bias.{module}.ROWS_AT_ONCE", 1000)
    rng = np.random.default_rng(0)
    vectors = {f"w{number}": rng.normal(size=128) for number in range(50)}
    X = [(f"w{a}", f"w{b}") for a, b in rng.integers(50, size=(8000, 2))]
    tracemalloc.start()
    CBOW(embeddings=vectors, random_state=0).fit(X, rng.integers(2, size=len(X))).predict(X)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 1.9 * len(X) * 512 * 4  # the rest is a block of rows, whatever their number
