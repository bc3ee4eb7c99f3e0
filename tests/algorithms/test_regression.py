"""A continuous target: the regressor, the audit and the scorer."""

import pickle

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import mean_squared_error, r2_score
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBRegressor

from sklearn_drift import ColumnsOnly, ReweightRegressor
from sklearn_drift.inspection import audit_bias, compare_models
from sklearn_drift.metrics import debiasing_weights, make_debiased_scorer
from tests.toys import NeverFitted

SITE = ColumnsOnly(["site"])


def scans(n_rows, seed, shifted=False):
    """A scan shows the target, and its site's own error. In training, sites differ in target."""
    rng = np.random.default_rng(seed)
    y = rng.normal(size=n_rows)
    site = (0 if shifted else y) + rng.normal(size=n_rows) > 0
    scan = y + site + rng.normal(size=n_rows)
    return pd.DataFrame({"scan": scan, "site": site.astype(int)}), y


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_it_comes_within_4_percent_of_a_model_trained_on_shifted_rows(seed):
    train, test = scans(8000, seed), scans(20_000, 10, shifted=True)
    oracle, plain, ours = (
        mean_squared_error(test[1], model.predict(test[0]))
        for model in (
            Ridge().fit(*scans(8000, 20 + seed, shifted=True)),
            Ridge().fit(*train),
            ReweightRegressor(SITE, Ridge()).fit(*train),
        )
    )
    assert ours < 1.04 * oracle < plain / 1.2


@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
@pytest.mark.parametrize(("gamma", "cap"), [(1, np.inf), (2, 3), (0, 100)])
def test_the_weights_are_ratios_of_counts(gamma, cap):
    X, y = scans(1000, 0)
    counting = ColumnsOnly(["site"], DecisionTreeClassifier())
    model = ReweightRegressor(counting, Ridge(), n_bins=4, gamma=gamma, max_weight=cap, cv=None)
    bins = pd.qcut(y, 4, labels=False)
    within_site = pd.crosstab(X["site"], bins, normalize="index").to_numpy()[X["site"], bins]
    expected = np.minimum((0.25 / within_site) ** gamma, cap)
    assert_allclose(model.fit(X, y).weights_, expected / expected.mean(), rtol=1e-6)
    assert_allclose(model.main_.coef_, Ridge().fit(X, y, model.weights_).coef_)
    assert_array_equal(model.bin_edges_, np.sort(y)[[249, 499, 749]])


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.filterwarnings("ignore::sklearn_drift.exceptions.BiasModelWarning")
def test_equal_targets_share_a_bin_and_leave_the_others_to_the_rest(sign):
    X, y = scans(2000, 0)
    y = sign * np.maximum(y, 1.5)  # 93% of the rows have one value, at either end
    model = ReweightRegressor(SITE, Ridge()).fit(X, y)
    sizes = np.bincount(np.searchsorted(model.bin_edges_, y))[::sign]
    assert sizes[0] == np.sum(y == sign * 1.5)
    assert_allclose(sizes[1:], np.full(9, (2000 - sizes[0]) / 9), atol=1)


@pytest.mark.slow
@pytest.mark.parametrize(
    "main",
    [
        None,
        make_pipeline(StandardScaler(), Ridge()),
        TransformedTargetRegressor(Ridge(), transformer=StandardScaler()),
        VotingRegressor([("a", Ridge()), ("b", LinearRegression())]),
        XGBRegressor(n_estimators=20, max_depth=2),
        LGBMRegressor(n_estimators=30, verbose=-1),
    ],
    ids=lambda main: type(main).__name__,
)
def test_any_regressor_that_takes_weights_learns_the_sites_error(main, tmp_path):
    X, y = scans(4000, 0)
    model = ReweightRegressor(SITE, main, memory=str(tmp_path), random_state=0).fit(X, y)
    moved = model.predict(X.assign(site=1)) - model.predict(X.assign(site=0))
    assert moved.mean() == pytest.approx(-0.5, abs=0.2)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))
    assert_array_equal(model.predict(X[["site", "scan"]]), model.predict(X))
    again = clone(model).set_params(bias=ColumnsOnly([0]))
    assert_allclose(again.fit(X, y, X_bias=X[["site"]]).weights_, model.weights_)


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({"main": KNeighborsRegressor()}, None, "takes no sample_weight"),
        ({"main": LogisticRegression()}, None, "must be a regressor"),
        ({"main": FrozenEstimator(Ridge().fit([[0]], [0]))}, None, "frozen"),
        ({"bias": Ridge()}, None, "must be a classifier"),
        ({"n_bins": 1}, None, "n_bins"),
        ({"gamma": -1}, None, "gamma"),
        ({"max_weight": 0.5}, None, "max_weight"),
        ({}, [1.5] * 20, "1.5 in every row"),
        ({}, ["a", "b"] * 10, "must hold numbers"),
        ({}, [np.nan, *range(19)], "NaN"),
    ],
)
def test_bad_input_is_refused_before_any_fit(settings, y, message):
    X, fine = scans(20, 0)
    with pytest.raises(ValueError, match=message):
        ReweightRegressor(NeverFitted(), Ridge()).set_params(**settings).fit(X, y or fine)


@pytest.mark.slow
def test_the_scorer_estimates_the_score_on_shifted_rows():
    plain = LinearRegression().fit(*scans(4000, 0))
    held_out, (X, y) = scans(20_000, 1), scans(20_000, 2, shifted=True)
    shifted = r2_score(y, plain.predict(X))
    assert plain.score(*held_out) > shifted + 0.2
    assert make_debiased_scorer(SITE, n_bins=20)(plain, *held_out) == pytest.approx(
        shifted, abs=0.04
    )
    frozen = FrozenEstimator(clone(SITE).fit(X, y > 0))
    with pytest.raises(ValueError, match="unfitted one"):
        make_debiased_scorer(frozen)(plain, X, y)


@pytest.mark.slow
def test_a_search_and_a_comparison_prefer_the_weights(routing):
    X, y = scans(3000, 0)
    y = (10 * y).round()  # whole numbers are a regressor's target too
    model = ReweightRegressor(SITE, Ridge())
    scorer = make_debiased_scorer(SITE, scoring="neg_mean_absolute_error")
    search = GridSearchCV(model, {"gamma": [0, 1]}, scoring=scorer, cv=3, error_score="raise")
    assert search.fit(X, y, sample_weight=np.ones(3000)).best_params_ == {"gamma": 1}
    models, tests = {"plain": Ridge(), "weighted": model}, {"held out": (X[2000:], y[2000:])}
    given = {"seeds": [0], "bias": SITE, "fit_params": {"X_bias": X[:2000]}, "verbose": 0}
    gains = compare_models(models, X[:2000], y[:2000], tests, **given).summary["gain"]
    assert gains["held out", "weighted"] < 0 < gains["held out, debiased", "weighted"]


@pytest.mark.slow
def test_the_audit_is_that_of_the_bins():
    X, y = scans(2000, 0)
    audit, expected = audit_bias(X, y), audit_bias(X, pd.qcut(y, 10, labels=False))
    pd.testing.assert_frame_equal(audit.summary, expected.summary)
    assert audit.cues["label"].iloc[0] == f"{y.min():.3g} to {np.sort(y)[199]:.3g}"
    ages = audit_bias(X[["site"]], np.where(y > 0, 60, 20) + np.arange(2000) % 5, n_bins=2)
    assert ages.cues["cue"].tolist() == ["0", "1"]
    assert ages.cues["label"].iloc[0].startswith("20 to ")


def test_validation_rows_which_would_have_no_weights_are_refused():
    X, y = scans(20, 0)
    with pytest.raises(ValueError, match="reward the shortcut"):
        ReweightRegressor(NeverFitted()).fit(X, y, X_val=X, y_val=y)


@pytest.mark.parametrize("frozen", [False, True])
def test_a_few_whole_values_are_the_scorers_classes(frozen):
    X, y = scans(3000, 0)
    stars = np.clip(y.round(), -2, 2).astype(int)
    model, bias = Ridge().fit(X, stars), clone(SITE).fit(X, stars)
    weights = debiasing_weights(stars, bias.predict_proba(X))
    scorer = make_debiased_scorer(FrozenEstimator(bias) if frozen else SITE, scoring="r2", cv=None)
    assert scorer(model, X, stars) == pytest.approx(model.score(X, stars, weights))
