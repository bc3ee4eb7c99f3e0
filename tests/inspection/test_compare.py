import pickle
import threading

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.stats import bootstrap
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import sklearn_drift as sd
from sklearn_drift.inspection import compare_models
from sklearn_drift.metrics import make_debiased_scorer, worst_group_accuracy
from tests.toys import Log, shortcut_data

X, y, S = shortcut_data(500)
X_test, y_test, S_test = shortcut_data(300, seed=1)
TESTS = {
    "held out": (X_test, y_test, S_test.argmax(axis=1)),
    "shifted": shortcut_data(300, rate=0, seed=2)[:2],
}
ONE = {"t": (X_test, y_test)}
BIAS, PLAIN = sd.ColumnsOnly([3, 4, 5]), sd.OffsetLogisticRegression()
MODELS = {"plain": PLAIN, "DRiFt": sd.ResidualFitClassifier(BIAS, PLAIN)}


def compare(models=MODELS, tests=TESTS, y=y, **settings):
    return compare_models(models, X, y, tests, verbose=0, **settings)


class Logging(LogisticRegression):
    seeds = Log()

    def fit(self, X, y):
        Logging.seeds.append(self.random_state)
        return super().fit(X, y)


@pytest.fixture
def fits():
    Logging.seeds.clear()
    return Logging.seeds


@pytest.mark.parametrize("scoring", ["neg_log_loss", None])
def test_the_figures_are_those_of_fitting_each_seed_by_hand(scoring):
    forest = make_pipeline(RandomForestClassifier(5, min_samples_leaf=9, random_state=7))
    found = compare({"plain": PLAIN, "forest": forest}, scoring=scoring, seeds=(3, 4))
    scorer, baseline = get_scorer(scoring or "accuracy"), clone(PLAIN).fit(X, y)
    runs = [clone(forest).set_params(randomforestclassifier__random_state=s) for s in (3, 4)]
    for frame, key, rows in (
        (found.summary, ("held out", "forest"), slice(None)),
        (found.slices, ("held out", "forest", 2), S_test[:, 2] == 1),
    ):
        scores = [scorer(run.fit(X, y), X_test[rows], y_test[rows]) for run in runs]
        gain = np.mean(scores) - scorer(baseline, X_test[rows], y_test[rows])
        expected = [np.mean(scores), np.std(scores, ddof=1), gain]
        assert_allclose(frame.loc[key, ["score", "sd", "gain"]].astype(float), expected, atol=1e-6)
    assert found.summary.index.tolist() == [(t, m) for t in TESTS for m in ("plain", "forest")]
    assert not found.summary.loc[("shifted", "plain"), ["gain", "gain_low", "gain_high"]].any()


def test_with_no_spread_between_seeds_the_interval_is_scipys_paired_bootstrap():
    X_shifted, y_shifted = TESTS["shifted"]
    hits = [clone(model).fit(X, y).predict(X_shifted) == y_shifted for model in MODELS.values()]
    expected = bootstrap([hits[1] * 1.0 - hits[0]], np.mean, rng=0).confidence_interval
    found = compare(seeds=[0]).summary.loc[("shifted", "DRiFt"), ["gain_low", "gain_high"]]
    assert_allclose(found, expected, atol=0.007)


def test_the_debiased_rows_are_the_debiased_scorers():
    tests, scorer = {"held out": (X_test, y_test)}, make_debiased_scorer(BIAS, scoring="f1_macro")
    found = compare(tests=tests, bias=BIAS, scoring="f1_macro", seeds=[0]).summary
    expected = scorer(clone(PLAIN).fit(X, y), X_test, y_test)
    assert found.loc[("held out, debiased", "plain"), "score"] == pytest.approx(expected)
    direct = compare(tests=tests, scoring=scorer, seeds=[0]).summary
    assert_allclose(direct, found.loc["held out, debiased"])


def test_a_two_class_set_scores_a_three_class_model():
    two_way = np.where(y_test == "bee", "bee", "non-bee")
    trained = LogisticRegression().fit(X, y)
    models = {"frozen": FrozenEstimator(trained), "boosted": XGBClassifier(n_estimators=3)}
    bias = FrozenEstimator(clone(BIAS).fit(X, y))
    found = {
        scoring: compare(models, {"two": (X_test, two_way)}, scoring=scoring, bias=bias).summary
        for scoring in ("accuracy", "roc_auc")
    }
    right = (trained.predict(X_test) == "bee") == (y_test == "bee")
    assert found["accuracy"].loc[("two", "frozen"), "score"] == pytest.approx(right.mean())
    auc = roc_auc_score(y_test == "bee", trained.predict_proba(X_test)[:, 1])
    assert found["roc_auc"].loc[("two", "frozen"), "score"] == pytest.approx(auc)
    assert found["accuracy"].loc[("two", "boosted"), "score"] > 0.8
    assert found["accuracy"].loc[("two, debiased", "frozen"), "score"] < right.mean()


def test_frozen_models_need_no_training_rows():
    trained = LogisticRegression().fit(X, y)
    found = compare_models({"a": FrozenEstimator(trained)}, None, None, TESTS, verbose=0)
    assert found.summary["score"].iloc[0] == trained.score(X_test, y_test)


def test_regressors_and_a_scorer_that_reads_x():
    def worst_error_on_high_rows(model, X, y):
        return -abs(model.predict(X) - y)[X[:, 1] > 0].mean()

    models, tests = {"mean": DummyRegressor(), "ridge": Ridge()}, {"t": (X_test, X_test[:, 0] / 3)}
    found = compare(models, tests, X[:, 0] / 3, scoring=worst_error_on_high_rows).summary
    expected = worst_error_on_high_rows(DummyRegressor().fit(X, X[:, 0] / 3), *tests["t"])
    assert found.loc[("t", "mean"), "score"] == pytest.approx(expected)
    assert found.loc[("t", "ridge"), "gain_low"] > 0.2
    assert compare(models, tests, X[:, 0] / 3).summary["score"].iloc[1] > 0.99  # R squared


def test_a_slice_on_which_the_score_is_undefined_is_nan():
    tests = {"t": (X_test, y_test == "ant", np.where(y_test == "bee", "no ants", "mixed"))}
    found = compare(tests=tests, y=y == "ant", scoring="roc_auc", seeds=[0]).slices["score"]
    assert found.loc["t", "plain"].isna().to_dict() == {"no ants": True, "mixed": False}


@pytest.mark.slow
def test_fit_parameters_reach_the_models_that_take_them(routing):
    weight, bias = 1 + np.arange(len(y)) % 3, LogisticRegression()
    search = GridSearchCV(sd.ResidualFitClassifier(bias, PLAIN), {"strength": [1]}, cv=2)
    models = {"plain": make_pipeline(StandardScaler(), LogisticRegression()), "search": search}
    models["subtract"] = sd.SubtractBiasClassifier(bias, PLAIN)
    given = {"X_bias": S, "subtract": {"groups": np.arange(len(y)) // 2, "sample_weight": weight}}
    with pytest.raises(ValueError, match=r"'subtract'.*\(X, y, slices, X_bias\)"):
        compare(models, fit_params=given)
    found = compare(models, {"t": (X_test, y_test, None, S_test)}, fit_params=given, seeds=[0])
    by_hand = clone(models["subtract"]).fit(X, y, X_bias=S, **given["subtract"])
    expected = by_hand.score(X_test, y_test, X_bias=S_test)
    assert found.summary.loc[("t", "subtract"), "score"] == pytest.approx(expected)


def test_memory_goes_on_from_where_it_stopped_and_changes_nothing(fits, tmp_path):
    models, memory = {"a": Logging(), "b": Logging(C=0.001)}, str(tmp_path)
    compare(models, {"shifted": TESTS["shifted"]}, seeds=[0, 1], memory=memory, scoring="f1_macro")
    fits.clear()
    resumed = compare(models, memory=memory)
    assert fits == [2, 2]
    assert_frame_equal(resumed.summary, compare(models).summary)
    changed = compare(models | {"b": Logging(C=9)}, memory=memory)
    assert not changed.summary.equals(resumed.summary)


@pytest.mark.slow
def test_jobs_change_nothing_and_progress_is_shown(capsys):
    parallel = compare_models(MODELS, X, y, TESTS, n_jobs=2)
    assert "fitting" in capsys.readouterr().err
    assert_frame_equal(pickle.loads(pickle.dumps(parallel)).slices, compare().slices)


class TakesNothing(ClassifierMixin, BaseEstimator):
    def fit(self, X, y): ...

    def predict(self, X): ...


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"tests": {"t": (X_test, y_test[:9])}}, "In the test set 't'.*inconsistent"),
        ({"tests": {"t": (X_test, np.char.upper(y_test))}}, "'t' has the labels"),
        ({"tests": {"t": (X_test, y_test, [None] * 300)}}, "Row 0 of slices is missing"),
        ({"tests": [X_test, y_test]}, "tests must name"),
        ({"seeds": [0, 0]}, "different integers"),
        ({"scoring": "acuracy"}, "scoring"),
        ({"scoring": ["accuracy"] * 2}, "different names"),
        ({"scoring": "f1"}, "cannot be scored by 'f1'"),
        ({"scoring": "neg_log_loss", "second": LinearSVC()}, "'second'.*no predict_proba"),
        ({"scoring": lambda model, X, y: model.coef_.sum()}, "no coef_"),
        ({"scoring": lambda model, X, y: model.score(X[:9], y[:9])}, "on the X that it is given"),
        (
            {"scoring": make_scorer(worst_group_accuracy, groups=np.arange(300) % 9), "tests": ONE},
            "order",
        ),
        ({"tests": {"t": {"X": X_test, "y": y_test, "group": y_test}}}, "or a dict with"),
        ({"tests": {"t": (X_test[:, :3], y_test)}}, "'t': X has 3 features"),
        ({"tests": {"t": (X_test * np.nan, y_test)}}, "'t': X has missing values"),
        ({"tests": {"cross-validated": (X_test, y_test)}, "cv": 2}, "different names"),
        ({"tests": None}, "Or give cv"),
        ({"groups": np.arange(500)}, "rows that cv splits"),
        ({"cv": ShuffleSplit(2)}, "exactly once"),
        ({"cv": LeaveOneGroupOut(), "groups": y == "ant"}, "one class or none"),
        ({"moved_threshold": True, "first": TakesNothing()}, "baseline with predict_proba"),
        ({"fit_params": {"second": {"epochs": 2}}}, "'second'.*takes no epochs"),
        ({"second": MODELS["DRiFt"], "fit_params": {"X_bias": S[:9]}}, "inconsistent"),
        ({"second": make_pipeline(StandardScaler(), LogisticRegression(tol=-1))}, "'second'.*tol"),
        ({"second": Ridge()}, "all be classifiers"),
        ({"second": sd.ResidualFitClassifier(BIAS, TakesNothing())}, "'second'.*takes no offset"),
    ],
)
def test_bad_input_is_refused_before_any_training(fits, changes, message):
    changes = dict(changes)
    models = {"first": changes.pop("first", Logging()), "second": changes.pop("second", PLAIN)}
    with pytest.raises(ValueError, match=message):
        compare(models, **changes)
    assert not fits


def test_neural_models_are_seeded_and_a_checkpoint_is_run_once(bert, pairs, tmp_path):
    clone(bert).fit(*pairs).save_pretrained(tmp_path)
    models = {"as it is": sd.BertNLI(tmp_path, max_epochs=0), "trained": bert}
    found = compare_models(models, *pairs, {"t": pairs}, scoring="neg_log_loss", verbose=0)
    assert (found.summary["sd"] > 0).tolist() == [False, True]


@pytest.mark.filterwarnings("ignore:memory is not used")
def test_fit_parameters_that_cannot_be_pickled_never_get_a_stale_result(tmp_path):
    X, y = np.zeros((20, 1)), np.arange(20) % 4 == 0
    scores = []
    for answer in (False, True):
        given = {"fit_params": {"told": (answer, threading.Lock())}, "memory": str(tmp_path)}
        found = compare_models({"m": Told()}, X, y, {"t": (X, y)}, seeds=[0], verbose=0, **given)
        scores.append(found.summary["score"].item())
    assert scores == [0.75, 0.25]


class Told(ClassifierMixin, BaseEstimator):
    def fit(self, X, y, told):
        self.classes_, self.answer_ = np.unique(y), told[0]
        return self

    def predict(self, X):
        return np.full(len(X), self.answer_)
