"""Score each row with a bias model: the step that every algorithm, audit and scorer shares."""

import copy
import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed
from sklearn.utils.validation import check_memory

from ._offset import check_before_fit, fit_inner, probability_labels, seeded_clone
from ._rows import Rows
from ._validation import check_count, column_names, encode_labels, n_rows, take_rows

# Low enough that a row which the bias model is sure of gives no gradient, even to Adam.
PROBABILITY_FLOOR = 1e-12

Splits = list[tuple[np.ndarray, np.ndarray]]


def as_bias_model(bias: Any) -> Any:
    """Return the classifier that the ``bias`` argument stands for."""
    from .bias import BiasModel, HypothesisOnly
    from .feature_extraction import BiasedFeatureExtractor

    if bias is None:
        return HypothesisOnly()
    if isinstance(bias, BiasedFeatureExtractor):
        return BiasModel(bias)
    if isinstance(bias, type) or not hasattr(bias, "predict_proba"):
        raise ValueError(
            f"The bias model must be a classifier with predict_proba or a BiasedFeatureExtractor, "
            f"such as HypothesisOnly(), and {bias!r} is neither."
        )
    return bias


def score_rows(
    bias: Any,
    rows: Rows,
    *,
    cv: Any = 5,
    groups: Any = None,
    seed: int = 0,
    refit: bool = True,
    memory: Any = None,
    n_jobs: int | None = None,
    verbose: int = 0,
) -> tuple[Any, np.ndarray]:
    """Return the bias model fitted on all rows, and each row's probabilities.

    Columns follow the sorted labels. Unless ``cv`` is None, a row is scored by a model that did not
    see it; the first value is then None with ``refit=False``. A frozen model is used as it is.
    """
    bias = as_bias_model(bias)
    classes = np.unique(rows.y)
    if isinstance(bias, FrozenEstimator):
        return bias, predict_aligned(bias, rows.X, classes, class_frequencies(rows, classes))
    bias = seeded_clone(bias, seed)
    check_before_fit(bias, rows)
    splits = None if cv is None else _make_splits(cv, rows, groups, seed)
    cached = check_memory(memory).cache(_fit_and_score, ignore=["n_jobs", "verbose"])
    return cached(bias, rows, splits, seed, refit, n_jobs, verbose)


def class_frequencies(rows: Rows, classes: np.ndarray) -> np.ndarray:
    totals = np.bincount(encode_labels(rows.y, classes), rows.weight, minlength=len(classes))
    return totals / totals.sum()


def predict_aligned(
    fitted: Any,
    X: Any,
    classes: np.ndarray,
    frequencies: np.ndarray,
    trained_on: np.ndarray | None = None,
) -> np.ndarray:
    """Return floored probabilities with a column for each of ``classes``, matched by label.

    A class that the model never saw gets its frequency. If the model knows all of ``classes`` and
    more, as a frozen one may, the others are left out.
    """
    labels = probability_labels(fitted, classes if trained_on is None else trained_on)
    wanted = np.ones(len(labels), dtype=bool)
    if set(classes.tolist()) < set(labels.tolist()):
        wanted = np.isin(labels, classes)
    known = encode_labels(labels[wanted], classes, "The bias model")
    proba = np.tile(frequencies, (n_rows(X), 1))
    if len(proba):
        predicted = check_probabilities(fitted.predict_proba(X), labels, "The bias model's output")
        proba[:, known] = floor(predicted[:, wanted]) * frequencies[known].sum()
    return floor(proba)


def check_probabilities(proba: Any, classes: np.ndarray, name: str) -> np.ndarray:
    """Return floored probabilities in the order of ``classes``.

    A frame's columns are matched by label, and an array's are taken to be in that order.
    """
    columns = column_names(proba)
    values = np.asarray(proba, dtype=np.float64)
    wanted = [str(label) for label in classes.tolist()]
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise ValueError(
            f"{name} has shape {values.shape}, but needs one column of probabilities for each of "
            f"the classes {classes.tolist()}."
        )
    if columns is not None:
        given = [str(column) for column in columns]
        if set(given) == set(wanted):
            values = values[:, [given.index(label) for label in wanted]]
        elif columns != list(range(len(classes))):
            raise ValueError(f"{name} has the columns {columns}. Name them {classes.tolist()}.")
    valid = (values >= 0).all(axis=1) & np.isclose(values.sum(axis=1), 1, atol=0.02)
    if not valid.all():
        raise ValueError(
            f"{name} must hold probabilities that sum to 1 in each row, but row {valid.argmin()} "
            f"is {values[valid.argmin()].tolist()}."
        )
    return floor(values)


def floor(proba: np.ndarray) -> np.ndarray:
    return np.maximum(proba / proba.sum(axis=1, keepdims=True), PROBABILITY_FLOOR)


def without_prior(proba: np.ndarray, mean: np.ndarray) -> np.ndarray:
    """Divide out a bias model's mean prediction, leaving what the shortcut itself says."""
    return floor(proba / mean)


def _make_splits(cv: Any, rows: Rows, groups: Any, seed: int) -> Splits:
    n_samples = len(rows.y)
    if isinstance(cv, Integral):
        cv = _default_splitter(int(cv), rows.y, groups, seed)
    elif getattr(cv, "shuffle", False) and getattr(cv, "random_state", seed) is None:
        cv = copy.copy(cv)
        cv.random_state = seed
    with warnings.catch_warnings():
        # A fold may lack a rare class: it then gets its overall frequency.
        warnings.filterwarnings("ignore", "The least populated class")
        splits = list(check_cv(cv).split(rows.X, rows.y, groups))
    positions = np.arange(n_samples)
    splits = [(positions[train], positions[test]) for train, test in splits if len(test)]
    tested = np.concatenate([test for _, test in splits] or [positions[:0]])
    if not np.array_equal(np.sort(tested), positions):
        raise ValueError(
            "cv must test each row exactly once, as KFold does, so that each has one bias score."
        )
    return splits


def _default_splitter(n_splits: int, y: np.ndarray, groups: Any, seed: int) -> Any:
    check_count(n_splits, "cv", 2)
    largest_class = np.unique(y, return_counts=True)[1].max()
    if groups is not None:
        n_groups = len(np.unique(groups))
        if n_groups < 2:
            raise ValueError("groups holds one group, so no row can be scored out of its group.")
        n_splits = min(n_splits, n_groups, max(largest_class, 2))
        return StratifiedGroupKFold(n_splits, shuffle=True, random_state=seed)
    splitter = StratifiedKFold if largest_class >= n_splits else KFold
    return splitter(min(n_splits, len(y)), shuffle=True, random_state=seed)


def _fit_and_score(
    bias: Any,
    rows: Rows,
    splits: Splits | None,
    seed: int,
    refit: bool,
    n_jobs: int | None,
    verbose: int,
) -> tuple[Any, np.ndarray]:
    classes = np.unique(rows.y)
    frequencies = class_frequencies(rows, classes)
    if splits is None:
        fitted = _fit(bias, rows, seed)
        return fitted, predict_aligned(fitted, rows.X, classes, frequencies)

    jobs = [delayed(_score_fold)(bias, rows, *split, frequencies, seed) for split in splits]
    if refit:
        jobs.append(delayed(_fit)(bias, rows, seed))
    results = Parallel(n_jobs=n_jobs, verbose=verbose)(jobs)
    fitted = results.pop() if refit else None
    proba = np.empty((len(rows.y), len(classes)))
    for (_, test), fold_proba in zip(splits, results, strict=True):
        proba[test] = fold_proba
    return fitted, proba


def _fit(bias: Any, rows: Rows, seed: int) -> Any:
    return fit_inner(seeded_clone(bias, seed), rows, seed=seed)


def _score_fold(
    bias: Any, rows: Rows, train: np.ndarray, test: np.ndarray, frequencies: np.ndarray, seed: int
) -> np.ndarray:
    fold = rows.take(train)
    if len(np.unique(fold.y[fold.weight_or_ones() > 0])) < 2:
        return floor(np.tile(frequencies, (len(test), 1)))
    fitted = _fit(bias, fold, seed)
    X_test = take_rows(rows.X, test)
    return predict_aligned(fitted, X_test, np.unique(rows.y), frequencies, np.unique(fold.y))
