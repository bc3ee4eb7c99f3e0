"""Folds, groups, several metrics and the moved threshold."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifierCV
from sklearn.metrics import accuracy_score, log_loss, r2_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    cross_val_predict,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_drift as sd
from sklearn_drift.inspection import compare_models, compare_predictions
from tests.toys import shortcut_data

X, y, S = shortcut_data(240)
SITE = np.arange(240) % 4
BIAS, PLAIN = sd.ColumnsOnly([3, 4, 5]), sd.OffsetLogisticRegression()
MODELS = {"plain": GaussianNB(), "DRiFt": sd.ResidualFitClassifier(BIAS, PLAIN, random_state=0)}
QUIET = {"seeds": [0], "verbose": 0}


@pytest.mark.slow
@pytest.mark.parametrize(("cv", "groups"), [(3, None), (LeaveOneGroupOut(), SITE)])
def test_the_pooled_scores_are_those_of_cross_val_predict(cv, groups):
    weight, scoring = 1 + np.arange(240) % 3, ["accuracy", "neg_log_loss"]
    given = {"cv": cv, "groups": groups}
    shared = {"slices": SITE, "scoring": scoring, "fit_params": {"sample_weight": weight}}
    found = compare_models(MODELS, X, y, {"t": (X, y)}, **given, **shared, **QUIET)
    assert found.summary.index.names == ["test", "model", "metric"]
    assert found.summary.index.unique("test").tolist() == ["cross-validated", "t"]
    pooled = {
        name: cross_val_predict(
            model, X, y, method="predict_proba", params=shared["fit_params"], **given
        )
        for name, model in MODELS.items()
    }
    for name, proba in pooled.items():
        expected = accuracy_score(y, np.unique(y)[proba.argmax(axis=1)]), -log_loss(y, proba)
        assert_allclose(found.summary.loc["cross-validated", name]["score"], expected)
    bare = compare_predictions(pooled, y, slices=SITE, groups=groups, scoring=scoring)
    assert_allclose(found.summary.loc["cross-validated"], bare.summary)
    assert_allclose(found.slices, bare.slices)


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
def test_a_fold_may_lack_a_class_and_a_target_may_be_a_number():
    rare, folds = np.where(np.arange(240) < 9, "asp", y), KFold(3)
    found = compare_models({"m": GaussianNB()}, X, rare, cv=folds, scoring="neg_log_loss", **QUIET)
    proba = cross_val_predict(GaussianNB(), X, rare, cv=folds, method="predict_proba")
    assert found.summary["score"].item() == pytest.approx(-log_loss(rare, proba))
    found = compare_models({"m": Ridge()}, X[:, 1:], X[:, 0], cv=4, groups=SITE, **QUIET)
    predicted = cross_val_predict(Ridge(), X[:, 1:], X[:, 0], cv=GroupKFold(4), groups=SITE)
    assert found.summary["score"].item() == pytest.approx(r2_score(X[:, 0], predicted))


def test_each_fold_gets_its_rows_of_x_bias():
    model, folds = (
        sd.SubtractBiasClassifier(LogisticRegression(), PLAIN, strength=1, random_state=0),
        KFold(2),
    )
    found = compare_models({"m": model}, X, y, cv=folds, fit_params={"X_bias": X[:, 3:]}, **QUIET)
    scores = [
        clone(model).fit(X[a], y[a], X_bias=X[a, 3:]).score(X[b], y[b], X_bias=X[b, 3:])
        for a, b in folds.split(X)
    ]
    assert found.summary["score"].item() == pytest.approx(np.mean(scores))


def test_folds_that_split_a_group_are_warned_of():
    with pytest.warns(UserWarning, match="one group on both sides"):
        found = compare_models({"m": GaussianNB()}, X, y, cv=KFold(2), groups=SITE, **QUIET)
    assert "one group on both sides" in found._repr_html_()


def test_several_metrics_are_those_of_one_at_a_time():
    flags = pd.DataFrame({"low": X[:, 0] < 0.5, "late": np.arange(240) > 50})
    given = MODELS, X, y, {"t": {"X": X, "y": y, "slices": flags, "groups": np.arange(240) // 3}}
    both = compare_models(*given, scoring=["accuracy", "f1_macro"], bias=BIAS, **QUIET)
    one = compare_models(*given, scoring="f1_macro", bias=BIAS, **QUIET)
    assert_frame_equal(both.summary.xs("f1_macro", level="metric"), one.summary)
    assert_frame_equal(both.slices.xs("f1_macro", level="metric"), one.slices)
    assert one.slices.loc["t", "plain"]["n"].to_dict() == flags.sum().to_dict()


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_the_moved_threshold_is_the_best_that_a_search_by_hand_finds(scoring):
    X_first, y_first, _ = shortcut_data(30, seed=1)
    X_hard, y_hard, _ = shortcut_data(30, rate=0, seed=2)
    y_hard = np.where(y_hard == "bee", "bee", "non-bee")
    tests = {"first": (X_first, y_first), "hard": (X_hard, y_hard)}
    models = {"plain": PLAIN, "worse": make_pipeline(StandardScaler(), sd.ColumnsOnly([0]))}
    found = compare_models(models, X, y, tests, moved_threshold=True, scoring=scoring, **QUIET)
    fitted, best = clone(PLAIN).fit(X, y), 0
    raw = np.log(fitted.predict_proba(np.r_[X_first, X_hard]))
    for column in range(3):
        for shift in np.r_[-99, raw[:, column] - np.delete(raw, column, 1).max(axis=1) + 1e-9]:
            codes = (raw - shift * (np.arange(3) == column)).argmax(axis=1)
            right = [
                codes[:30] == np.searchsorted(fitted.classes_, y_first),
                (codes[30:] == 1) == (y_hard == "bee"),
            ]
            first, hard = (
                each.mean()
                if scoring == "accuracy"
                else np.mean([each[gold == c].mean() for c in set(gold)])
                for each, gold in zip(right, (y_first, y_hard), strict=True)
            )
            if first >= found.summary.loc["first", "worse"]["score"] - 1e-9:
                best = max(best, hard)
    assert found.summary.loc["hard", "worse"]["moved_threshold"] == pytest.approx(best)
    assert best > found.summary.loc["hard", "plain"]["score"]


def test_groups_in_fit_params_reach_only_the_models_that_split_by_them():
    search = GridSearchCV(GaussianNB(), {"priors": [None]}, cv=GroupKFold(2))
    models = {
        "calibrated": CalibratedClassifierCV(GaussianNB(), cv=2),
        "ridge": RidgeClassifierCV(),
        "piped": make_pipeline(StandardScaler(), search),
    }
    found = compare_models(models, X, y, {"t": (X, y)}, fit_params={"groups": SITE}, **QUIET)
    assert (found.summary["score"] > 0.7).all()


class Column(LogisticRegression):
    def predict(self, X):
        return super().predict(X)[:, None]


def test_a_column_of_predictions_and_a_search_that_needs_x_bias_are_scored():
    subtract = sd.SubtractBiasClassifier(LogisticRegression(), PLAIN, strength=1, random_state=0)
    models = {"column": Column(), "search": GridSearchCV(subtract, {"strength": [1]}, cv=2)}
    tests = {"t": {"X": X, "y": y, "X_bias": S}}
    with config_context(enable_metadata_routing=True):
        found = compare_models(models, X, y, tests, fit_params={"X_bias": S}, **QUIET).summary
    expected = [Column().fit(X, y).score(X, y), subtract.fit(X, y, X_bias=S).score(X, y, X_bias=S)]
    assert_allclose(found["score"], expected)


def test_a_model_cannot_be_both_frozen_and_refitted_in_the_folds():
    fitted = clone(PLAIN).fit(X, y)
    subtracted = sd.SubtractBiasClassifier(sd.ColumnsOnly([3]), FrozenEstimator(fitted))
    with pytest.raises(ValueError, match="holds 'plain' frozen"):
        compare_models({"plain": fitted, "other": subtracted}, X, y, cv=2, verbose=0)
    with pytest.warns(UserWarning, match="'other' is not refitted in the folds"):
        compare_models({"plain": PLAIN, "other": subtracted}, X, y, cv=2, seeds=[0], verbose=0)


def test_a_frozen_model_is_scored_on_all_the_cross_validated_rows():
    fitted = GaussianNB().fit(X, y)
    found = compare_models({"m": FrozenEstimator(fitted)}, X, y, cv=2, verbose=0)
    assert found.summary["score"].item() == fitted.score(X, y)
