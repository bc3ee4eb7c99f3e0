"""Score each row with a bias model that did not see it."""

import copy
import warnings
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedGroupKFold, StratifiedKFold, check_cv
from sklearn.utils.parallel import Parallel, delayed

from .._inner import Adapter, Request, predict_aligned
from .._rows import Rows
from .._targets import Classes, Labels
from .._validation import check_count

Splits = list[tuple[np.ndarray, np.ndarray]]


def make_splits(cv: Any, rows: Rows, groups: Any, seed: int) -> Splits:
    n_samples, strata = len(rows.y), rows.target.strata(rows.y)
    y = rows.y if type(rows.target) is Classes else strata  # a stratifying splitter needs classes
    if isinstance(cv, Integral):
        cv = _default_splitter(int(cv), strata, groups, seed)
    elif getattr(cv, "shuffle", False) and getattr(cv, "random_state", seed) is None:
        cv = copy.copy(cv)
        cv.random_state = seed
    with warnings.catch_warnings():
        # A fold may lack a rare class: it then gets its overall frequency.
        warnings.filterwarnings("ignore", "The least populated class")
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # the user's choice
        splits = list(check_cv(cv).split(rows.X, y, groups))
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
    if groups is not None and len(np.unique(groups)) > 1:
        n_splits = min(n_splits, len(np.unique(groups)), max(largest_class, 2))
        return StratifiedGroupKFold(n_splits, shuffle=True, random_state=seed)
    splitter = StratifiedKFold if largest_class >= n_splits else KFold
    return splitter(min(n_splits, len(y)), shuffle=True, random_state=seed)


def fit_and_score(
    bias: Any,
    rows: Rows,
    splits: Splits | None,
    seed: int,
    refit: bool,
    n_jobs: int | None,
    verbose: int,
) -> tuple[Any, np.ndarray]:
    """Return the model fitted on all rows, if ``refit``, and each row's probabilities."""
    frequencies = rows.frequencies()
    if splits is None:
        fitted = _fit(bias, rows, seed)
        return fitted, predict_aligned(fitted, rows.X, rows.target, frequencies)

    jobs = [delayed(_score_fold)(bias, rows, *split, frequencies, seed) for split in splits]
    if refit:
        jobs.append(delayed(_fit)(bias, rows, seed))
    results = Parallel(n_jobs=n_jobs, verbose=verbose)(jobs)
    fitted = results.pop() if refit else None
    proba = np.zeros((len(rows.y), len(frequencies)))
    for (_, test), fold_proba in zip(splits, results, strict=True):
        proba[test, : fold_proba.shape[1]] = fold_proba  # a fold may have fewer options
    return fitted, proba


def _fit(bias: Any, rows: Rows, seed: int) -> Any:
    return Adapter.of(bias).cloned(seed).fit(Request(rows, seed=seed))


def _score_fold(
    bias: Any, rows: Rows, train: np.ndarray, test: np.ndarray, frequencies: np.ndarray, seed: int
) -> np.ndarray:
    fold, held_out = rows.take(train), rows.take(test)
    baseline, seen = (
        held_out.target.baseline(frequencies, len(test)),
        fold.y[fold.weight_or_ones() > 0],
    )
    if not len(seen) or (type(rows.target) is Classes and len(np.unique(seen)) < 2):
        return baseline
    trained_on = np.unique(fold.y) if type(rows.target) is Classes else None
    proba = predict_aligned(
        _fit(bias, fold, seed), held_out.X, held_out.target, frequencies, trained_on
    )
    if isinstance(
        rows.target, Labels
    ):  # like a class, a label that the fold lacks gets its frequency
        return np.where(np.ptp(seen, axis=0), proba, baseline)
    return proba
