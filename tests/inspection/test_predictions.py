"""One reader of a model or its predictions: what one tool accepts, all accept."""

import pickle
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_matrix
from scipy.special import expit
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import f1_score
from sklearn.multiclass import OneVsRestClassifier

import sklearn_drift as sd
from sklearn_drift.inspection import compare_models, compare_predictions, shortcut_reliance
from tests.inspection.test_find import find

RNG = np.random.default_rng(0)
HATE = RNG.random(600) < 0.4
X = pd.DataFrame({"site": HATE ^ (RNG.random(600) < 0.25), "signal": HATE + RNG.normal(size=600)})
y = np.where(HATE, "hate", "none")
MODEL = LogisticRegression().fit(X, y)


def both(X):
    return MODEL.predict_proba(X)


FUNCTIONS = {
    "an array": both,
    "the second class": lambda X: both(X)[:, 1],
    "a frame in another order": lambda X: pd.DataFrame(both(X)[:, ::-1], columns=["none", "hate"]),
    "a frame in capitals": lambda X: pd.DataFrame(both(X), columns=["HATE", "NONE"]),
    "one named column": lambda X: pd.DataFrame({"hate": both(X)[:, 0]}),
    "a named series": lambda X: pd.Series(both(X)[:, 0], name="hate"),
    "an object": SimpleNamespace(predict_proba=both),
    "an estimator in capitals": FrozenEstimator(LogisticRegression().fit(X, np.char.upper(y))),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_form_gives_what_the_estimator_does(name):
    model, bias = FUNCTIONS[name], sd.ColumnsOnly("site")
    given = [model, model(X)] if callable(model) else [model]
    for each in given:
        left_out = [] if callable(each) else ["effect"]  # it needs new predictions
        summaries = (find(one, X, y).summary.drop(columns=left_out) for one in (each, MODEL))
        pd.testing.assert_frame_equal(*summaries)
    models, scoring = {"fitted": MODEL, name: model}, ["accuracy", "neg_log_loss"]
    found = compare_models(models, X, y, {"t": (X, y)}, scoring=scoring, seeds=[0], verbose=0)
    assert_allclose(found.summary["gain"], 0, atol=1e-6)
    expected = sd.SubtractBiasClassifier(bias, MODEL).fit(X, y).predict_proba(X)
    found = sd.SubtractBiasClassifier(bias, model).fit(X, y).predict_proba(X)
    assert_allclose(found, expected, atol=1e-6)
    moved = (shortcut_reliance(each, X)["mean_shift"] for each in (model, MODEL))
    assert_allclose(*moved, atol=1e-6)
    if callable(model):
        assert compare_predictions({"m": model(X)}, y).summary["score"].item() == MODEL.score(X, y)
        clf = sd.SubtractBiasClassifier(bias, "precomputed").fit(model(X), y, X_bias=X)
        assert_allclose(clf.predict_proba(model(X), X_bias=X), expected, atol=1e-6)


def test_a_subtraction_from_a_function_pickles_and_one_from_labels_is_refused():
    clf = sd.SubtractBiasClassifier(sd.ColumnsOnly("site"), both).fit(X, y)
    assert_allclose(pickle.loads(pickle.dumps(clf)).predict_proba(X), clf.predict_proba(X))
    with pytest.raises(ValueError, match="hard labels"):
        clf.set_params(main=MODEL.predict).fit(X, y)


def test_a_regressor_says_that_whole_numbers_are_no_classes():
    ages = (40 + 9 * X["site"] + 3 * X["signal"]).round()
    assert find(LinearRegression().fit(X, ages), X, ages).summary["toward"][0] in (
        "higher",
        "lower",
    )


def test_the_users_threshold_decides_the_errors_of_a_rare_class():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"portable": rng.random(4000) < 0.2, "reading": rng.uniform(-2, 2, 4000)})
    p = expit(-5 + 2.5 * rows["portable"] + 0.7 * rows["reading"]).to_numpy()
    ill = 1 * (rng.random(4000) < p)
    blind = find(p, rows, ill)
    assert (blind.summary["harmful"].any(), "pass the threshold" in repr(blind)) == (False, True)
    several = np.c_[np.full(4000, 0.3), p], rows, np.c_[ill, ill]
    for found in (find(p, rows, ill, threshold=0.04), find(*several, threshold=[1, 0.04])):
        (first,) = found.summary.index[found.summary["where"] == "portable"]
        errors = np.flatnonzero(rows["portable"] & (p >= 0.04) & (ill == 0))
        assert sorted(found.examples(first).index) == errors.tolist()
        assert found.summary["harmful"][first]
        assert found.summary["extra_errors"][first] <= len(errors)


@pytest.mark.parametrize(
    ("given", "gold", "message"),
    [
        (MODEL.predict(X), y, "needs probabilities"),
        (np.full((600, 3), 1 / 3), np.arange(600) % 3, "two classes"),
        (X["signal"], X["signal"], "not a continuous target"),
    ],
)
def test_a_threshold_that_cannot_apply_is_refused(given, gold, message):
    with pytest.raises(ValueError, match=message):
        find(given, X, gold, threshold=0.2)


def test_a_missing_verdict_is_named_by_its_row():
    with pytest.raises(ValueError, match="missing or NaN in row 2"):
        find([0, 1, None, 1], [{"options": ["a", "b"]}] * 4)


class TestSeveralLabels:
    Y = pd.DataFrame(1 * (RNG.random((300, 3)) < 0.4))
    X = 3 * Y.to_numpy() + RNG.normal(size=Y.shape)

    def test_numbers_as_names_win_over_positions(self):
        clf, moved = sd.OffsetLogisticRegression().fit(self.X, self.Y), self.Y[[2, 0, 1]]
        assert clf.score(self.X, moved) == clf.score(self.X, self.Y) > 0.7
        assert clf.fit(self.X, moved).score(self.X, moved.to_numpy()) > 0.7

    def test_lists_of_labels_get_their_remedy(self):
        with pytest.raises(ValueError, match="MultiLabelBinarizer"):
            sd.OffsetLogisticRegression().fit(self.X[:3], [[1], [0, 2], [2]])

    def test_sparse_predictions_are_scored(self):
        model = OneVsRestClassifier(LogisticRegression()).fit(self.X, csr_matrix(self.Y))
        tests = {"t": (self.X, self.Y)}
        found = compare_models(
            {"m": FrozenEstimator(model)}, None, None, tests, scoring="f1_macro", verbose=0
        )
        expected = f1_score(self.Y, model.predict(self.X), average="macro")
        assert found.summary["score"].item() == pytest.approx(expected)
