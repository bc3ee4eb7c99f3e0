"""Subtracting from bare probabilities, and subtracting a model's own lean."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax
from sklearn import clone, config_context
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning
from sklearn_drift.metrics import make_debiased_scorer
from tests.toys import NeverFitted, shortcut_data

X, y, S = shortcut_data(900)
BIAS = sd.ColumnsOnly([3, 4, 5])
TRAINED = LogisticRegression().fit(X.astype(float), y)
PROBA = TRAINED.predict_proba(X.astype(float))


@pytest.mark.slow
@pytest.mark.parametrize("lean_of", ["labels", "model"])
def test_probabilities_give_what_their_model_does(lean_of):
    given = {"sample_weight": 1 + np.arange(900) % 3, "groups": np.arange(900) // 3}
    clf = sd.SubtractBiasClassifier(BIAS, FrozenEstimator(TRAINED), lean_of=lean_of)
    expected = clf.fit(X, y, **given).predict_proba(X)
    frame = pd.DataFrame(PROBA, columns=TRAINED.classes_).iloc[:, ::-1]
    clf.set_params(main="precomputed").fit(frame, y, X_bias=X, **given)
    with pytest.raises(ValueError, match="Pass a frame"):
        clf.predict(frame.to_numpy(), X_bias=X)
    assert_allclose(clf.predict_proba(frame, X_bias=X), expected, atol=1e-4)
    clf.fit(frame.iloc[:, ::-1], y, X_bias=X, **given)
    for proba in (frame, PROBA, PROBA.tolist()):
        found = pickle.loads(pickle.dumps(clf)).predict_proba(proba, X_bias=X)
        assert_allclose(found, expected, atol=1e-4)
    assert_allclose(np.exp(clf.predict_log_proba(PROBA, X_bias=X)), found)
    with pytest.raises(ValueError, match="pass the rows as X_bias"):
        clf.predict(PROBA)


@pytest.mark.slow
def test_a_search_over_probabilities(tmp_path):
    clf = sd.SubtractBiasClassifier(BIAS, "precomputed", memory=str(tmp_path))
    grid = {"strength": [0, 1], "lean_of": ["labels", "model"]}
    with config_context(enable_metadata_routing=True):
        search = GridSearchCV(clf, grid, scoring=make_debiased_scorer(BIAS), cv=2)
        assert search.fit(PROBA, y, X_bias=X).best_params_["strength"] == 1


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (np.log(PROBA), r"For logits, pass scipy\.special\.softmax"),
        (PROBA / 2, "divide each row by its sum"),
        (TRAINED.predict(X), "hard labels"),
        (PROBA.argmax(axis=1), "cannot be matched"),
        (np.eye(3)[PROBA.argmax(axis=1)], "hard labels"),
        (pd.DataFrame(PROBA, columns=list("abc")), "Name them"),
    ],
)
def test_what_is_not_probabilities_is_refused_with_the_remedy(given, message):
    with pytest.raises(ValueError, match=message):
        sd.SubtractBiasClassifier(NeverFitted(), "precomputed").fit(given, y, X_bias=X)


def judged(lean, link, seed, n=2000):
    """A judge that adds ``lean`` times the log length, which goes with being right by ``link``."""
    rng = np.random.default_rng(seed)
    counts = rng.integers(2, 4, n)
    y = rng.integers(counts)
    right, real = y[:, None] == np.arange(3), np.arange(3) < counts[:, None]
    lengths = np.exp(4 + link * right + 0.6 * rng.normal(size=(n, 3))).astype(int)
    fair = np.where(real, 2 * (2 * right + rng.normal(size=(n, 3))), -np.inf)
    rows = [
        {"options": ["x" * each for each in row[:k]]}
        for row, k in zip(lengths, counts, strict=True)
    ]
    return softmax(fair + lean * np.log1p(lengths), axis=1), y, rows, fair.argmax(axis=1)


def subtracted(lean, link, lean_of="model"):
    """The accuracy on new rows of the judge, of its subtraction, and of a fair judge."""
    (proba, y, rows, _), test = judged(lean, link, 0), judged(lean, link, 1, 4000)
    clf = sd.SubtractBiasClassifier(sd.OptionStyle(), "precomputed", lean_of=lean_of)
    found = clf.fit(proba, y, X_bias=rows).predict(test[0], X_bias=test[2])
    assert clf.score(test[0], test[1], X_bias=test[2]) == np.mean(found == test[1])
    return [np.mean(each == test[1]) for each in (test[0].argmax(axis=1), found, test[3])]


@pytest.mark.slow
@pytest.mark.parametrize("lean", [2, 6, -3])
def test_a_judges_lean_on_length_is_won_back_where_the_labels_have_none(lean):
    leaning, repaired, fair = subtracted(lean, link=0)
    assert fair - leaning > 0.02
    assert repaired - leaning > 0.9 * (fair - leaning)


def test_the_warning_of_no_shortcut_points_to_the_models_own_lean():
    with pytest.warns(BiasModelWarning, match='lean_of="model"'):
        leaning, repaired, _ = subtracted(4, link=0, lean_of="labels")
    assert repaired == pytest.approx(leaning, abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("link", [0, 0.5, 1.5])
def test_a_fair_judge_is_left_alone_even_where_length_is_true(link):
    with pytest.warns(BiasModelWarning, match="does not lean"):
        plain, repaired, _ = subtracted(0, link)
    assert repaired == plain


@pytest.mark.parametrize("frozen", [False, True])
def test_each_labels_own_lean_is_found_in_log_odds(frozen):
    rng = np.random.default_rng(0)
    Y = (rng.random((3000, 3)) < [0.5, 0.2, 0.3]).astype(int)
    cue = (rng.random(3000) < 0.2 + 0.3 * Y[:, 1] + 0.3 * Y[:, 2])[:, None] * 1.0
    proba = expit(3 * Y - 2 + rng.normal(size=Y.shape) + cue * [2, -1, 0])
    bias = FrozenEstimator(sd.ColumnsOnly([0]).fit(cue, Y)) if frozen else sd.ColumnsOnly([0])
    clf = sd.SubtractBiasClassifier(bias, "precomputed", lean_of="model").fit(proba, Y, X_bias=cue)
    taken = -logit(clf.predict_proba(np.full((2, 3), 0.5), X_bias=[[0], [1]]))
    assert_allclose(np.diff(taken, axis=0)[0], [2, -1, 0], atol=0.15)


def test_bad_settings_are_refused_before_the_model_is_run():
    clf = sd.SubtractBiasClassifier(KNeighborsClassifier(), NeverFitted(), lean_of="model")
    with pytest.raises(ValueError, match="takes no sample_weight"):
        clf.fit(X, y)
    with pytest.raises(ValueError, match="lean_of must be"):
        clone(clf).set_params(lean_of="main").fit(X, y)
    with pytest.raises(ValueError, match="main must be a model"):
        sd.ResidualFitClassifier(BIAS, "precomputed").fit(PROBA, y, X_bias=X)
