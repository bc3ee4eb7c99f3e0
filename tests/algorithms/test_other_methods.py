import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import entr, log_softmax, softmax
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC
from skorch.callbacks import Callback

from sklearn_drift import (
    ConfidenceRegularizedClassifier,
    LearnedMixinClassifier,
    OffsetLogisticRegression,
    RemoveBiasedClassifier,
    ReweightClassifier,
)
from tests.toys import NeverFitted, Recorder, learns_nothing, shortcut_data, toy_neural

pytestmark = learns_nothing
X, y, S = shortcut_data(frequencies=(0.6, 0.3, 0.1))
CODES = np.unique(y, return_inverse=True)[1]
B = LogisticRegression().fit(S.astype(float), y).predict_proba(S.astype(float))
GOLD = B[np.arange(len(y)), CODES]
WEIGHT = np.random.default_rng(0).random(len(y)) + 0.5


def fit(algorithm, main, weight=None, **params):
    clf = algorithm("precomputed", main, **{"keep_prior": False} | params)
    return clf.fit(X, y, weight, X_bias=B)


@pytest.mark.parametrize(
    ("threshold", "removed"), [(None, B.argmax(axis=1) == CODES), (0.8, GOLD > 0.8)]
)
def test_rm_trains_on_the_rows_that_are_left(threshold, removed):
    clf = fit(RemoveBiasedClassifier, Recorder(), WEIGHT, threshold=threshold)
    assert 0 < removed.sum() < len(y)
    assert_array_equal(clf.removed_, removed)
    assert_array_equal(clf.main_.X_, X[~removed])
    assert_array_equal(clf.main_.weight_, WEIGHT[~removed])


def test_rm_names_the_class_that_it_would_empty():
    b = np.where((y == "cat")[:, None], [0, 0, 1], B)
    with pytest.raises(ValueError, match="would empty the class 'cat'"):
        RemoveBiasedClassifier("precomputed", Recorder()).fit(X, y, X_bias=b)


def test_rm_takes_a_classifier_with_no_probabilities():
    clf = fit(RemoveBiasedClassifier, LinearSVC())
    assert_array_equal(clf.predict(X), clf.main_.predict(X))
    assert not hasattr(clf, "predict_proba")


@pytest.mark.parametrize("gamma", [0, 1, 2])
def test_reweighting_follows_the_formula(gamma):
    expected = WEIGHT * (1 - GOLD) ** gamma
    found = fit(ReweightClassifier, Recorder(), WEIGHT, gamma=gamma).main_.weight_
    assert_allclose(found, expected * WEIGHT.sum() / expected.sum())


def test_reweighting_with_keep_prior_keeps_each_class_total():
    found = fit(ReweightClassifier, Recorder(), WEIGHT, keep_prior=True).main_.weight_
    assert_allclose(np.bincount(CODES, found), np.bincount(CODES, WEIGHT))


def test_confidence_regularisation_follows_the_formula():
    main = OffsetLogisticRegression(C=np.inf, tol=1e-7)
    targets = clone(main).fit(X, y).predict_proba(X) ** (1 - GOLD[:, None])
    targets /= targets.sum(axis=1, keepdims=True)
    student = fit(ConfidenceRegularizedClassifier, main).predict_proba(X)
    # Soft cross-entropy is least where its gradient, X' (p - targets), is 0.
    assert_allclose(X.T @ (student - targets) / len(y), 0, atol=1e-5)


def test_confidence_regularisation_with_keep_prior_keeps_a_rare_class_rare():
    X, y, S = shortcut_data(4000, frequencies=(0.95, 0.05))
    clf = ConfidenceRegularizedClassifier(LogisticRegression(), LogisticRegression())
    assert clf.fit(X, y, X_bias=S).predict_proba(X)[:, 1].mean() == pytest.approx(0.05, abs=0.02)


@pytest.fixture
def text_bias(pairs):
    gold = pairs[1][:, None] == np.unique(pairs[1])
    return softmax(2 * gold + np.random.default_rng(0).normal(size=gold.shape), axis=1), gold


def test_neural_confidence_regularisation_follows_the_formula(bert, pairs, text_bias):
    (X, y), (b, gold) = pairs, text_bias
    clf = ConfidenceRegularizedClassifier("precomputed", bert, keep_prior=False)
    clf.fit(X, y, X_bias=b, X_val=X, y_val=y, X_bias_val=b)
    targets = softmax(clone(bert).fit(X, y).predict_log_proba(X) * (1 - b[gold, None]), axis=1)
    expected = -(targets * clf.predict_log_proba(X)).sum(axis=1).mean()
    assert clf.main_.history_[-1, "valid_loss"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("name", ["BertNLI", "DecomposableAttention", "ESIM"])
def test_learned_mixin_follows_the_formula(name, toy_bert, pairs, text_bias):
    (X, y), (b, gold) = pairs, text_bias
    gates = []

    class WatchGate(Callback):
        def on_train_begin(self, net, **kwargs):
            self.start = net.criterion_.gate.weight.detach().clone()

        def on_train_end(self, net, **kwargs):
            assert not torch.equal(self.start, net.criterion_.gate.weight)
            gates.append(net.criterion_.gate(net.forward(X)[1]).detach().numpy())

    main = toy_neural(name, toy_bert, callbacks=[WatchGate()])
    clf = LearnedMixinClassifier("precomputed", main, entropy=0.5, keep_prior=False)
    clf.fit(X, y, X_bias=b, X_val=X, y_val=y, X_bias_val=b)
    gated = np.logaddexp(0, gates[0]) * np.log(b)
    cross_entropy = -log_softmax(clf.predict_log_proba(X) + gated, axis=1)[gold]
    expected = np.mean(cross_entropy + 0.5 * entr(softmax(gated, axis=1)).sum(axis=1))
    assert clf.main_.history_[-1, "valid_loss"] == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("algorithm", "main", "message"),
    [
        (ReweightClassifier, KNeighborsClassifier(), "takes no sample_weight"),
        (ConfidenceRegularizedClassifier, LinearSVC(), "needs predict_proba"),
        (LearnedMixinClassifier, OffsetLogisticRegression(), "needs BertNLI"),
    ],
)
def test_an_unsuitable_main_model_is_refused_before_any_training(algorithm, main, message):
    with pytest.raises(ValueError, match=message):
        algorithm(NeverFitted(), main).fit(X, y)
