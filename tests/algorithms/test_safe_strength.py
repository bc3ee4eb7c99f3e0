"""strength="auto", against leans that were planted at a known size."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit, softmax
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from xgboost import XGBClassifier

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning
from tests.algorithms.test_choices import choices
from tests.toys import Log, shortcut_data

CUE = sd.ColumnsOnly([0, 1, 2])


def planted(share, n=3000):
    """A model that has learned ``share`` of the shortcut's true log-odds."""
    _, names, S = shortcut_data(n, rate=0.7)
    y = np.unique(names, return_inverse=True)[1]
    noise = np.random.default_rng(1).normal(size=(n, 3))
    return softmax(2 * np.eye(3)[y] + noise + share * np.log(0.1 + 0.7 * S), axis=1), y, S


@pytest.mark.parametrize("share", [0.2, 0.6, 1.8])
def test_it_is_the_share_of_the_shortcut_that_the_model_has_learned_up_to_1(share):
    proba, y, S = planted(share)
    clf = sd.SubtractBiasClassifier(CUE, "precomputed").fit(proba, y, X_bias=S)
    assert clf.strength_ == pytest.approx(min(share, 1), abs=0.04)
    expected = softmax(np.log(proba) - clf.strength_ * clf.offsets_.transform(S), axis=1)
    assert_allclose(pickle.loads(pickle.dumps(clf)).predict_proba(proba, X_bias=S), expected)


def test_a_model_that_leans_the_other_way_is_left_alone():
    proba, y, S = planted(-0.3)
    with pytest.warns(BiasModelWarning, match="nothing is subtracted"):
        clf = sd.SubtractBiasClassifier(CUE, "precomputed").fit(proba, y, X_bias=S)
    assert_allclose(clf.predict_proba(proba, X_bias=S), proba)


def test_rows_of_no_weight_are_not_measured():
    (weak, y, S), strong = planted(0.2), planted(1)[0]
    counted = np.arange(len(y)) % 2
    proba = np.where(counted[:, None], weak, strong)
    clf = sd.SubtractBiasClassifier(CUE, "precomputed").fit(proba, y, counted, X_bias=S)
    assert clf.strength_ == pytest.approx(0.2, abs=0.05)


def test_each_label_has_its_own():
    rng = np.random.default_rng(0)
    cue = 1.0 * (rng.random((4000, 1)) < 0.4)
    Y = 1 * (rng.random((4000, 3)) < expit(2 * cue - 1))
    proba = expit(3 * Y - 2 + rng.normal(size=Y.shape) + 2 * cue * [0.25, 0.7, -1])
    clf = sd.SubtractBiasClassifier(sd.ColumnsOnly([0]), "precomputed").fit(proba, Y, X_bias=cue)
    assert_allclose(clf.strength_, [0.25, 0.7, 0], atol=0.06)


def test_a_frozen_booster_of_several_labels_is_taken():
    X = np.random.default_rng(0).normal(size=(200, 3))
    Y = 1 * (X + X[:, :1] > 0)
    theirs = XGBClassifier(n_estimators=3, n_jobs=1).fit(X, Y)
    clf = sd.SubtractBiasClassifier(sd.ColumnsOnly([0]), FrozenEstimator(theirs), strength=0)
    assert_allclose(clf.fit(X, Y).predict_proba(X), theirs.predict_proba(X), atol=1e-6)


def test_a_reward_model_that_leans_less_than_its_labels_is_not_reversed():
    rng = np.random.default_rng(0)
    lengths = rng.integers(30, 600, size=(1500, 3))
    rows = [{"options": ["a" * each for each in row]} for row in lengths]
    y = (2.2 * np.log1p(lengths) + rng.gumbel(size=lengths.shape)).argmax(axis=1)
    merit = 0.3 * np.eye(3)[y] + rng.normal(0, 0.2, lengths.shape)
    proba = softmax(merit + np.log1p(lengths), axis=1)
    clf = sd.SubtractBiasClassifier(sd.OptionStyle(), "precomputed").fit(proba, y, X_bias=rows)
    assert clf.strength_ * clf.bias_.coef_[0] == pytest.approx(1, abs=0.03)
    assert clf.score(proba, y, X_bias=rows) == pytest.approx(
        np.mean(merit.argmax(1) == y), abs=0.01
    )


class Counting(LogisticRegression):
    n_rows = Log()

    def predict_proba(self, X):
        self.n_rows.append(len(X))
        return super().predict_proba(X)


def test_it_runs_the_model_on_4000_rows_at_most_and_needs_its_own_fit():
    X, y, _ = shortcut_data(5000)
    clf = sd.SubtractBiasClassifier(sd.ColumnsOnly([3, 4, 5]), Counting(), cv=2).fit(X, y)
    assert max(Counting.n_rows) == 4000
    assert clf.set_params(strength=0.3).strength_ == 0.3
    with pytest.raises(NotFittedError, match="measured in fit"):
        clf.fit(X, y).set_params(strength="auto").predict(X)
    with pytest.raises(ValueError, match='"auto" or a number'):
        clf.set_params(strength="full").fit(X, y)
    assert not hasattr(clf, "decision_function")


@pytest.mark.slow
def test_among_many_classes_a_models_own_lean_is_found_in_linear_memory():
    rng, peaks = np.random.default_rng(0), []
    for n_classes in (12, 48):
        y, cue = np.arange(1200) % n_classes, pd.DataFrame({"cue": rng.random(1200) < 0.3})
        eye, noise = np.eye(n_classes), rng.normal(size=(1200, n_classes))
        proba = softmax(3 * eye[y] + 2 * cue.to_numpy() * eye[0] + noise, axis=1)
        clf = sd.SubtractBiasClassifier(sd.ColumnsOnly("cue"), "precomputed", lean_of="model", cv=2)
        tracemalloc.start()
        clf.fit(proba, y, X_bias=cue)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        taken = clf.strength_ * clf.offsets_.transform(pd.DataFrame({"cue": [False, True]}))
        lean = np.diff(taken, axis=0)[0]
        assert 1.2 < lean[0] - lean[1:].mean() < 2.1  # the draws cost some of it
    assert peaks[1] < 6 * peaks[0]


@pytest.mark.parametrize("lean_of", ["labels", "model"])
def test_one_answers_score_is_the_main_models_less_a_length_penalty(lean_of):
    X, y = choices(600)
    main = sd.LinearChoice(CountVectorizer())
    clf = sd.SubtractBiasClassifier(sd.OptionStyle(), main, lean_of=lean_of).fit(X, y)
    assert_allclose(softmax(clf.decision_function(X), axis=1), clf.predict_proba(X), atol=1e-9)
    one, penalty = [{"options": ["good very very"]}], clf.strength_ * clf.bias_.coef_[0]
    assert penalty > 0.3
    assert_allclose(
        clf.decision_function(one), clf.main_.decision_function(one) - penalty * np.log(15)
    )


@pytest.mark.parametrize("algorithm", [None, sd.ResidualFitClassifier, sd.SubtractBiasClassifier])
@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
class TestChoices:
    def model(self, algorithm):
        return algorithm(sd.OptionStyle(), sd.LinearChoice()) if algorithm else sd.LinearChoice()

    def test_tied_options_get_the_credit_of_a_random_pick(self, algorithm):
        clf = self.model(algorithm).fit(*choices(60))
        words = [[f"{tree}{n:03}" for tree in ("oak", "elm", "ash", "fir")] for n in range(300)]
        X, backward = ([{"options": row[::step]} for row in words] for step in (1, -1))
        assert clf.score(X, [0] * 300) == pytest.approx(0.25)
        assert_array_equal(clf.predict(X), 3 - clf.predict(backward))
        scores = cross_val_score(FrozenEstimator(clf), X, [0] * 300, scoring="accuracy", cv=2)
        assert scores.mean() == pytest.approx(0.25, abs=0.06)

    def test_folds_that_lack_the_widest_row_are_pooled(self, algorithm):
        X, y = choices(60, most=2)
        X = [{"options": list(row)} for row in pd.DataFrame(X)["options"]]
        X[0]["options"].append("maybe")
        proba = cross_val_predict(self.model(algorithm), X, y, method="predict_proba")
        assert_array_equal(proba[:, 2] > 0, np.arange(60) == 0)
