import pickle

import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score, log_loss, make_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline

from sklearn_drift import OffsetLogisticRegression, ResidualFitClassifier
from sklearn_drift.metrics import debiasing_weights, make_debiased_scorer
from tests.toys import Log

SITE = [3, 4, 5]


def make_table(n_samples, rate, seed=0):
    """Three informative columns, then a one-hot site that gives the label at ``rate``."""
    rng = np.random.default_rng(seed)
    y = rng.integers(3, size=n_samples)
    site = np.where(rng.random(n_samples) < rate, y, rng.integers(3, size=n_samples))
    return np.c_[1.8 * np.eye(3)[y] + rng.normal(size=(n_samples, 3)), np.eye(3)[site]], y


def site_only(classifier=LogisticRegression):
    return make_pipeline(make_column_transformer(("passthrough", SITE)), classifier())


class CountedFits(LogisticRegression):
    fits = Log()

    def fit(self, X, y, sample_weight=None):
        CountedFits.fits.append(len(y))
        return super().fit(X, y, sample_weight)


@pytest.fixture(scope="module")
def fitted():
    return LogisticRegression().fit(*make_table(600, 0.9, seed=1))


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
def test_a_search_on_biased_rows_finds_what_suits_shifted_rows(routing):
    X, y = make_table(6000, 0.9)
    search = GridSearchCV(
        ResidualFitClassifier(site_only(), OffsetLogisticRegression()),
        {"strength": [0, 0.5, 1, 2]},
        scoring={"debiased": make_debiased_scorer(site_only()), "plain": "accuracy"},
        refit="debiased",
        cv=3,
        n_jobs=2,
    )
    with config_context(enable_metadata_routing=routing):
        search.fit(X, y)
    assert search.best_params_ == {"strength": 1}
    assert search.cv_results_["mean_test_plain"].argmax() == 0
    shifted = search.best_estimator_.score(*make_table(6000, 0, seed=1))
    assert search.best_score_ == pytest.approx(shifted, abs=0.04)


@pytest.mark.parametrize(
    ("scoring", "metric", "method"),
    [
        ("accuracy", accuracy_score, "predict"),
        ("neg_log_loss", lambda *a, **k: -log_loss(*a, **k), "predict_proba"),
        ("roc_auc_ovr", lambda *a, **k: roc_auc_score(*a, multi_class="ovr", **k), "predict_proba"),
        (
            make_scorer(f1_score, average="macro"),
            lambda *a, **k: f1_score(*a, average="macro", **k),
            "predict",
        ),
        (
            lambda model, X, y, sample_weight: model.score(X, y, sample_weight),
            accuracy_score,
            "predict",
        ),
    ],
)
def test_the_score_is_the_metric_under_cross_fitted_weights(fitted, scoring, metric, method):
    X, y = make_table(300, 0.9)
    proba = cross_val_predict(site_only(), X, y, cv=KFold(3), method="predict_proba")
    settings = {"keep_prior": False, "max_weight": 5}
    weights = debiasing_weights(y, proba, **settings)
    scorer = make_debiased_scorer(site_only(), scoring=scoring, cv=KFold(3), **settings)
    expected = metric(y, getattr(fitted, method)(X), sample_weight=weights)
    assert scorer(fitted, X, y) == pytest.approx(expected)


def test_whole_weights_act_as_repeated_rows(fitted):
    X, y = make_table(300, 0.9)
    repeats = np.random.default_rng(0).integers(3, size=300) + 2 * (y == 0)
    scorer = make_debiased_scorer(site_only(), cv=None)
    repeated = scorer(fitted, X.repeat(repeats, axis=0), y.repeat(repeats))
    assert scorer(fitted, X, y, sample_weight=repeats) == pytest.approx(repeated, abs=1e-6)
    assert scorer(fitted, X, y) != pytest.approx(repeated, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("several", [False, True])
def test_a_search_hands_over_the_users_weights(routing, several):
    X, y = make_table(600, 0.9)
    weights = np.random.default_rng(0).exponential(size=600)
    train, test = np.arange(300), np.arange(300, 600)
    scorer = make_debiased_scorer(site_only())
    model = ResidualFitClassifier(site_only(), OffsetLogisticRegression())
    scoring = {"score": scorer, "other": scorer} if several else scorer
    search = GridSearchCV(model, {}, scoring=scoring, cv=[(train, test)], refit=False)
    with config_context(enable_metadata_routing=routing):
        search.fit(X, y, sample_weight=weights)
    expected = scorer(
        model.fit(X[train], y[train], weights[train]), X[test], y[test], weights[test]
    )
    assert search.cv_results_["mean_test_score"] == pytest.approx([expected])


def test_routing_brings_x_bias_to_the_scorer():
    X, y = make_table(600, 0.9)
    model = ResidualFitClassifier(site_only(), OffsetLogisticRegression())
    expected = cross_validate(model, X, y, scoring=make_debiased_scorer(site_only()), cv=2)
    with config_context(enable_metadata_routing=True):
        routed = cross_validate(
            model.set_params(bias=LogisticRegression()),
            X,
            y,
            scoring=make_debiased_scorer(LogisticRegression()),
            params={"X_bias": X[:, SITE]},
            cv=2,
        )
    assert routed["test_score"] == pytest.approx(expected["test_score"])


def test_losing_x_bias_on_the_way_is_refused():
    X, y = make_table(300, 0.9)
    model = ResidualFitClassifier(LogisticRegression(), OffsetLogisticRegression())
    model.fit(X, y, X_bias=X[:, SITE])
    with pytest.raises(ValueError, match="enable_metadata_routing"):
        make_debiased_scorer(LogisticRegression())(model, X, y)


def test_frozen_and_precomputed_biases_score_rows_that_lack_a_class(fitted):
    bias = site_only().fit(*make_table(300, 0.9, seed=2))
    X, y = make_table(300, 0.9)
    X, y = X[y != 1], y[y != 1]
    proba = bias.predict_proba(X)
    expected = fitted.score(X, y, debiasing_weights(y, proba, labels=[0, 1, 2]))
    assert make_debiased_scorer(FrozenEstimator(bias))(fitted, X, y) == pytest.approx(expected)
    precomputed = make_debiased_scorer("precomputed")
    assert precomputed(fitted, X, y, X_bias=proba) == pytest.approx(expected)
    with pytest.raises(ValueError, match="pass the probabilities as X_bias"):
        precomputed(fitted, X, y)


def test_the_bias_model_is_fitted_once_for_all_candidates_and_copies(monkeypatch):
    monkeypatch.setattr(CountedFits, "fits", Log())
    scorer = make_debiased_scorer(site_only(CountedFits), cv=3)
    for copy in (scorer, pickle.loads(pickle.dumps(scorer))):
        search = GridSearchCV(LogisticRegression(), {"C": [0.1, 1, 10]}, scoring=copy, cv=2)
        search.fit(*make_table(300, 0.9))
    assert len(CountedFits.fits) == 2 * 3


def test_rows_changed_in_place_are_weighted_afresh(fitted):
    X, y = make_table(300, 0.9)
    scorer = make_debiased_scorer(site_only())
    scorer(fitted, X, y)
    X[:, SITE] = X[::-1, SITE]
    assert scorer(fitted, X, y) == make_debiased_scorer(site_only())(fitted, X, y)


def test_a_fitted_search_pickles_with_public_paths_only():
    X, y = make_table(300, 0.9)
    model = ResidualFitClassifier(site_only(), OffsetLogisticRegression())
    search = GridSearchCV(model, {}, scoring=make_debiased_scorer(site_only()), cv=2).fit(X, y)
    stored = pickle.dumps(search)
    assert b"sklearn_drift.metrics:DebiasedScorer" in stored
    assert b"sklearn_drift._" not in stored
    assert b"sklearn_drift.metrics._" not in stored
    assert pickle.loads(stored).score(X[:200], y[:200]) == search.score(X[:200], y[:200])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"scoring": "adjusted_rand_score"}, "takes no sample_weight"),
        ({"scoring": lambda model, X, y: 0}, "takes no sample_weight"),
        ({"scoring": make_scorer(lambda gold, predicted: 0)}, "takes no sample_weight"),
        ({"scoring": accuracy_score}, "make_scorer"),
        ({"scoring": "acuracy"}, "acuracy"),
        ({"scoring": ["accuracy", "f1"]}, "a debiased scorer for each"),
        ({"bias": "site"}, "predict_proba"),
        ({"cv": 1}, "cv"),
        ({"max_weight": -1}, "max_weight"),
    ],
)
def test_bad_settings_are_refused_before_a_search_starts(settings, message):
    with pytest.raises(ValueError, match=message):
        make_debiased_scorer(**{"bias": site_only(), **settings})
