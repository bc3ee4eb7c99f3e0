"""The common metrics in closed form, with each unit (a row or a group) left out in turn.

Each takes the classes as 0, 1, 2, ..., and returns a score for each unit that is left out. One more
score comes last: that of all the rows. A score that is undefined is NaN.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

_MOST_CLASSES = 20  # the counts take memory for each unit and class


@dataclass(frozen=True)
class Units:
    of_row: np.ndarray
    count: int
    weight: np.ndarray

    def sums(self, values: Any = 1.0) -> np.ndarray:
        """The weighted sum of ``values`` without each unit, and then with all."""
        own = np.bincount(self.of_row, self.weight * values, self.count + 1)
        return own.sum() - own

    def means(self, values: np.ndarray) -> np.ndarray:
        return self.sums(values) / self.sums()


Formula = Callable[[np.ndarray, np.ndarray, Units], np.ndarray]


def formula_for(name: str, classes: Any) -> tuple[str, Formula] | None:
    """The prediction method that scikit-learn's scorer of this name reads, and its formula."""
    if classes is None:
        return ("predict", _OF_NUMBERS[name]) if name in _OF_NUMBERS else None
    if name in _OF_ANY_CLASSES:
        return _OF_ANY_CLASSES[name]
    if name == "roc_auc" and len(classes) == 2:
        return "decision_function", _auc
    measure, _, average = name.replace("balanced_accuracy", "recall_present").partition("_")
    if measure not in ("precision", "recall", "f1") or len(classes) > _MOST_CLASSES:
        return None
    if average in ("macro", "present"):
        return "predict", partial(_of_counts, measure, average, range(len(classes)))
    if not average and len(classes) == 2 and 1 in list(classes):
        return "predict", partial(_of_counts, measure, "binary", [list(classes).index(1)])
    return None


def _accuracy(y: np.ndarray, predicted: np.ndarray, units: Units) -> np.ndarray:
    return units.means((y == predicted).reshape(len(y), -1).all(axis=1))


def _log_likelihood(y: np.ndarray, proba: np.ndarray, units: Units) -> np.ndarray:
    least = np.finfo(proba.dtype if proba.dtype.kind == "f" else float).eps
    return units.means(np.log(proba[np.arange(len(y)), y].astype(float).clip(least, 1 - least)))


def _brier(y: np.ndarray, proba: np.ndarray, units: Units) -> np.ndarray:
    errors = (proba - (y[:, None] == np.arange(proba.shape[1]))) ** 2
    return -units.means(errors.sum(axis=1) / (2 if proba.shape[1] == 2 else 1))


def _of_counts(
    measure: str, average: str, classes: Any, y: np.ndarray, predicted: np.ndarray, units: Units
) -> np.ndarray:
    total, n_counted = np.zeros((2, units.count + 1))
    for each in classes:
        true, chosen = units.sums(y == each), units.sums(predicted == each)
        out_of = {"recall": true, "precision": chosen, "f1": (true + chosen) / 2}[measure]
        share = units.sums((y == each) & (predicted == each)) / out_of
        counts = {"binary": True, "present": true > 0, "macro": true + chosen > 0}[average]
        total += share if average == "binary" else np.nan_to_num(share)  # as zero_division=0
        n_counted += counts
    return total / n_counted


def _auc(y: np.ndarray, scores: np.ndarray, units: Units) -> np.ndarray:
    """The Mann-Whitney statistic, less each unit's pairs. Those within it were taken twice."""
    ranks = np.unique(scores[:, 1] if scores.ndim == 2 else scores, return_inverse=True)[1]
    positive, negative = units.weight * (y == 1), units.weight * (y == 0)
    won = positive * _below(ranks, negative)
    lost = negative * (positive.sum() - _below(ranks, positive))
    pairs = won + lost
    if 1 < units.count < len(y):
        keys = np.unique(units.of_row * len(y) + ranks, return_inverse=True)[1]
        of_unit = np.bincount(units.of_row, negative)
        pairs -= positive * (_below(keys, negative) - (of_unit.cumsum() - of_unit)[units.of_row])
    left = won.sum() - np.append(np.bincount(units.of_row, pairs)[: units.count], 0)
    possible = units.sums(y == 1) * units.sums(y == 0)
    return np.where(possible > 0, left / possible, np.nan)


def _below(ranks: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """For each row, the weight of the rows of lower rank, and half that of its ties."""
    at_rank = np.bincount(ranks, weight)
    return (at_rank.cumsum() - at_rank / 2)[ranks]


def _r2(y: np.ndarray, predicted: np.ndarray, units: Units) -> np.ndarray:
    variance = units.means((y - y.mean()) ** 2) - units.means(y - y.mean()) ** 2
    error = units.means((y - predicted) ** 2)
    return np.where(variance > 1e-12 * y.var(), 1 - error / variance, np.nan)


_OF_ANY_CLASSES: dict[str, tuple[str, Formula]] = {
    "accuracy": ("predict", _accuracy),
    "neg_log_loss": ("predict_proba", _log_likelihood),
    "neg_brier_score": ("predict_proba", _brier),
}
_OF_NUMBERS: dict[str, Formula] = {
    "r2": _r2,
    "neg_mean_absolute_error": lambda y, found, units: -units.means(abs(y - found)),
    "neg_mean_squared_error": lambda y, found, units: -units.means((y - found) ** 2),
    "neg_root_mean_squared_error": lambda y, found, units: -(units.means((y - found) ** 2) ** 0.5),
}
