"""How often a comparison's 95% interval holds the true gain, in simulations. It needs no data."""

import functools
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.model_selection import LeaveOneGroupOut

from sklearn_drift.inspection import compare_models, compare_predictions

from ..common.runs import Cell, Study, grid

# The number of groups, their least and most rows, and the share of variance that a group has in
# common. That share holds for the labels too.
DESIGNS = {
    **{f"{n} rows": (n, 1, 1, 0) for n in (5, 20, 50, 150, 500)},
    "4 groups of 1-20": (4, 1, 20, 0.3),
    "4 groups of 125": (4, 125, 125, 0.05),
    "30 groups of 20 copies": (30, 20, 20, 1),
    "50 groups of 1-20": (50, 1, 20, 0.8),
}
# How far apart each model puts the classes, in standard deviations, and how alike their noise is.
PAIRS = {"far apart": (0.8, 2.5, 0.3), "alike": (2, 2.2, 0.95), "seldom wrong": (3.2, 4, 0.7)}
_SHARES = {"balanced": 0.5, "rare": 0.05}
_OF_CLASSES = {
    "accuracy": lambda y, p: metrics.accuracy_score(y, p > 0.5),
    "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p > 0.5),
    "f1": lambda y, p: metrics.f1_score(y, p > 0.5),
    "roc_auc": metrics.roc_auc_score,
    "neg_log_loss": lambda y, p: -metrics.log_loss(y, p),
    "neg_brier_score": lambda y, p: -metrics.brier_score_loss(y, p),
    "callable": lambda y, p: metrics.f1_score(y, p > 0.5),
}
_OF_NUMBERS = {
    "r2": metrics.r2_score,
    "neg_mean_absolute_error": lambda y, found: -metrics.mean_absolute_error(y, found),
    "neg_mean_squared_error": lambda y, found: -metrics.mean_squared_error(y, found),
}
_HEADINGS = {
    "balanced_accuracy": "balanced accuracy",
    "f1": "F1",
    "roc_auc": "AUC",
    "neg_log_loss": "log loss",
    "neg_brier_score": "Brier",
    "r2": "R2",
    "neg_mean_absolute_error": "MAE",
    "neg_mean_squared_error": "MSE",
}
_NAMED = [name for name in _OF_CLASSES if name != "callable"]
_CASES = [
    *((target, pair, _NAMED) for target in _SHARES for pair in ("far apart", "seldom wrong")),
    ("balanced", "alike", ["accuracy"]),
    ("balanced", "alike", ["callable"]),
    ("number", "far apart", list(_OF_NUMBERS)),
]


def plan(study: Study) -> list[Cell]:
    designs = study.choose(["150 rows"], list(DESIGNS))
    return grid(design=designs) + grid(design="4 sites left out in turn")


def run(study: Study, design: str) -> dict[str, Any]:
    """A figure's name has its metric, target and pair of models."""
    n_samples, figures = study.choose(4, 300), dict[str, Any]()
    if design not in DESIGNS:
        found = {("accuracy", "balanced", "fitted"): _left_out(n_samples)}
    else:
        found, population = {}, study.choose(5000, 200_000)
        for target, pair, names in study.choose([("balanced", "alike", ["f1", "roc_auc"])], _CASES):
            count = n_samples // 4 if names == ["callable"] else n_samples  # the bootstrap is slow
            if target == "number":  # skewed errors are the hardest case, so measure them closely
                count *= 10
            rows = simulate(design, target, pair, names, count, population)
            found |= {(name, target, pair): row for name, row in rows.items()}
    for key, row in found.items():
        figures |= {"|".join([*key, part]): value for part, value in row.items()}
    return figures | {"settings": {"n_samples": n_samples}}


def simulate(
    design: str, target: str, pair: str, names: list[str], n_samples: int, population: int
) -> dict[str, dict[str, float]]:
    """A sample is a slice of one test set. The truth is scikit-learn's on ``population`` rows."""
    n_groups, least, most, shared = DESIGNS[design]
    rng = np.random.default_rng(list(DESIGNS).index(design))
    sizes = rng.integers(least, most + 1, n_samples * n_groups)
    groups, y, predictions = _draw(rng, sizes, shared, target, pair)
    scoring = {name: _f1 if name == "callable" else name for name in names}
    given = {"slices": groups // n_groups, "groups": groups if most > 1 else None}
    found = {}
    for name, scorer in scoring.items():
        rows = _by_slice(predictions, y, scorer, **given)
        found[name] = _tally(rows, _truth(target, pair, name, population))
    return found


def _by_slice(predictions: Any, y: np.ndarray, scorer: Any, **given: Any) -> pd.DataFrame:
    return compare_predictions(predictions, y, scoring=scorer, **given).slices.xs(1, level="model")


def _tally(rows: pd.DataFrame, truth: Any) -> dict[str, float]:
    """``width`` is the median interval over that of one which knew the gain's true spread."""
    error, given = rows["gain"] - truth, rows["gain_low"].notna()
    covered = (rows["gain_low"] <= truth) & (truth <= rows["gain_high"])
    found: dict[str, float] = {
        "given": int(given.sum()),
        "covered": int(covered.sum()),
        "of": len(rows),
    }
    if error[given].std() > 0:
        width = (rows["gain_high"] - rows["gain_low"]).median()
        found["width"] = round(width / (2 * 1.96 * error[given].std()), 3)
    return found


def _draw(rng: Any, sizes: np.ndarray, shared: float, target: str, pair: str) -> tuple[Any, ...]:
    groups, (*apart, alike) = np.repeat(np.arange(len(sizes)), sizes), PAIRS[pair]
    z = shared**0.5 * rng.normal(size=(len(sizes), 4))[groups]
    z += (1 - shared) ** 0.5 * rng.normal(size=z.shape)
    noise = alike**0.5 * z[:, [1]] + (1 - alike) ** 0.5 * z[:, 2:]
    if target == "number":  # with skewed errors
        y = z[:, 0]
        return groups, y, dict(enumerate((y[:, None] + np.expm1(noise / 2) * 2 / apart).T))
    share = _SHARES[target]
    y = (z[:, 0] < norm.ppf(share)).astype(int)
    log_odds = (np.outer(y - 0.5, apart) + noise) * apart + 0.7 * np.log(share / (1 - share))
    return groups, y, dict(enumerate(expit(log_odds).T))


@functools.cache
def _truth(target: str, pair: str, name: str, size: int) -> float:
    _, y, predictions = _draw(np.random.default_rng(99), np.ones(size, int), 0, target, pair)
    metric = (_OF_CLASSES | _OF_NUMBERS)[name]
    return metric(y, predictions[1]) - metric(y, predictions[0])


def _f1(model: Any, X: Any, y: np.ndarray) -> float:
    """A callable, so that the comparison must use the bootstrap."""
    predicted = model.predict(X)
    return 2 * int(predicted @ y) / int(predicted.sum() + y.sum())


def _left_out(n_samples: int) -> dict[str, float]:
    """The truth is the mean gain, on new sites, of the models that the four folds fitted."""
    rng, rows, truths = np.random.default_rng(0), [], []

    def draw(n_sites: int, size: int) -> tuple[np.ndarray, ...]:
        site = np.repeat(np.arange(n_sites), size)
        y = (rng.random(len(site)) < rng.beta(4, 4, n_sites)[site]).astype(int)
        shifts = rng.normal(size=(n_sites, 2))[site] * [0.2, 0.7]
        return y[:, None] + shifts + rng.normal(size=shifts.shape), y, site

    (X_new, y_new, _), models = draw(20_000, 1), {0: _Midpoint(1), 1: _Midpoint(2)}
    for _ in range(n_samples):
        X, y, site = draw(4, 100)
        given: Any = {"cv": LeaveOneGroupOut(), "groups": site, "seeds": [0], "verbose": 0}
        rows.append(compare_models(models, X, y, **given).summary.iloc[1])
        fits = ([_Midpoint(n).fit(X[site != s], y[site != s]) for n in (1, 2)] for s in range(4))
        right = [[np.mean(model.predict(X_new) == y_new) for model in fit] for fit in fits]
        truths.append(np.diff(right).mean())
    return _tally(pd.DataFrame(rows).reset_index(drop=True), pd.Series(truths))


class _Midpoint(ClassifierMixin, BaseEstimator):
    """Cuts the sum of the first few columns halfway between the classes' means."""

    def __init__(self, n_columns: int) -> None:
        self.n_columns = n_columns

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        sums, self.classes_ = X[:, : self.n_columns].sum(axis=1), np.arange(2)
        self.cut_ = (sums[y == 0].mean() + sums[y == 1].mean()) / 2
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return (X[:, : self.n_columns].sum(axis=1) > self.cut_).astype(int)


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    rows = {
        (design, *column.split("|")): value
        for (design,), run in runs.iterrows()
        for column, value in run.dropna().items()
    }
    found = pd.Series(rows).rename_axis(["design", "metric", "target", "pair", "part"])
    return found.unstack("part").reindex(found.index.droplevel("part").unique())


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """The lowest coverage in percent, of the cases in which a quarter of the samples have one."""
    full = table_in_full(runs)
    judged = full[full["given"] >= full["of"] / 4]
    lowest = (100 * judged["covered"] / judged["given"]).groupby(["design", "metric"]).min()
    cells = lowest.map("{:.0f}".format).reindex(
        full.index.droplevel([2, 3]).unique(), fill_value="none"
    )
    found = cells.unstack("metric", fill_value="").loc[full.index.unique("design")]
    found = found[full.index.unique("metric")].rename(columns=_HEADINGS)
    return found.assign(width=judged["width"].groupby("design").median().round(1))
