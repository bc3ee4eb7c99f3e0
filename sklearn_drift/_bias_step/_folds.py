"""Score each row with a bias model that did not see it."""

import copy
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.utils.parallel import Parallel, delayed

from .._cache import remembered
from .._inner import Adapter, Request, predict_aligned
from .._rows import Rows
from .._splits import ShuffledGroupFolds, Splits, partition, splits_of_copies
from .._targets import Discrete
from .._validation import check_count, draw_seed
from ._lean import rows_of_the_lean
from ._priors import is_clearly_better
from ._sources import is_precomputed


@dataclass(frozen=True)
class CrossFit:
    """A bias model with the settings of its folds. ``groups`` are numbers, or None."""

    bias: Any
    cv: Any
    random_state: Any = None
    memory: Any = None
    n_jobs: int | None = None
    verbose: int = 0

    @property
    def trains(self) -> bool:
        return not is_precomputed(self.bias) and Adapter.of(self.bias).trains

    def held_out(self, rows: Rows, groups: Any = None) -> np.ndarray:
        """Each row's probabilities, with no fit on all rows.

        The target may have more classes than the rows only if the bias model does not train.
        """
        seed = draw_seed(self.random_state) or 0
        return self._run(rows, self._splits(rows, groups, seed), seed, refit=False)[1]

    def fit(self, rows: Rows, groups: Any) -> tuple[Any, np.ndarray]:
        """The model fitted on all rows, and each row's held-out probabilities."""
        return self._fit(rows, rows, None, groups)

    def fit_to_lean(
        self, rows: Rows, groups: Any, proba: np.ndarray
    ) -> tuple[Any, np.ndarray, np.ndarray]:
        """As ``fit``, for the lean of a model that gave ``proba``. Also return its frequencies."""
        if not self.trains:
            return *self.fit(rows, groups), rows.frequencies()
        copies, source = rows_of_the_lean(rows, proba)
        fitted, held_out = self._fit(rows, copies, source, groups)
        first_copies = np.searchsorted(source, np.arange(len(proba)))
        return fitted, held_out[first_copies], copies.frequencies()

    def _fit(self, rows: Rows, copies: Rows, source: Any, groups: Any) -> tuple[Any, np.ndarray]:
        """The folds split ``rows``, and each of ``copies`` goes with its ``source`` among them."""
        seed = draw_seed(self.random_state) or 0

        def run(groups: Any, refit: bool) -> tuple[Any, np.ndarray]:
            splits: Any = self._splits(rows, groups, seed)
            if splits and source is not None:
                splits = splits_of_copies(splits, source)
            return self._run(copies, splits, seed, refit)

        fitted, proba = run(groups, refit=True)
        # Only an integer leaves it open whether the groups should be held out.
        is_open = self.trains and isinstance(self.cv, Integral) and groups is not None
        if is_open and 0 < groups.max() < len(groups) - 1:
            both = zip(copies.parts(run(None, refit=False)[1]), copies.parts(proba), strict=True)
            if any(is_clearly_better(*seen, unseen) for seen, (_, unseen) in both):
                raise ValueError(
                    "The bias model does clearly better on groups that it has seen, which has two "
                    f"readings, and cv={self.cv} does not say which. If the groups are the "
                    f"shortcut, as sites can be, pass cv=StratifiedKFold({self.cv}, shuffle=True). "
                    "If it only memorises them, as it may a patient's visits, pass "
                    f"cv=StratifiedGroupKFold({self.cv})."
                )
        return fitted, proba

    def _splits(self, rows: Rows, groups: Any, seed: int) -> Splits | None:
        if self.cv is None or not self.trains:
            return None
        cv, strata = self.cv, rows.target.strata(rows.y)
        if isinstance(cv, Integral):
            cv = default_splitter(int(cv), strata, groups, seed)
        elif getattr(cv, "shuffle", False) and getattr(cv, "random_state", seed) is None:
            cv = copy.copy(cv)
            cv.random_state = seed
        y = rows.y if rows.target.one_class_a_row else strata
        return partition(cv, rows.X, y, groups, "each has one bias score.", stratify=False)

    def _run(self, rows: Rows, splits: Any, seed: int, refit: bool) -> tuple[Any, np.ndarray]:
        if not is_precomputed(self.bias):
            adapter = Adapter.of(self.bias).cloned(seed)
            adapter.check(Request(rows))
        if not self.trains:
            return self.bias, bias_proba(self.bias, rows.X, rows.target, rows.frequencies())
        job = rows.at_full_weight(), splits, seed, refit
        compute = partial(_fit_and_score, adapter.model, *job, self.n_jobs, self.verbose)
        return remembered(self.memory, adapter.model, job, compute)


def bias_proba(bias: Any, X: Any, target: Discrete, frequencies: np.ndarray) -> np.ndarray:
    if is_precomputed(bias):
        return target.check_proba(X, "X_bias")
    return predict_aligned(bias, X, target, frequencies)


def default_splitter(n_splits: int, y: np.ndarray, groups: Any, seed: int) -> Any:
    """Shuffled folds that are stratified by ``y``, and keep each group whole."""
    check_count(n_splits, "cv", 2)
    largest_class = np.unique(y, return_counts=True)[1].max()
    if groups is not None and len(np.unique(groups)) > 1:
        n_splits = min(n_splits, len(np.unique(groups)), max(largest_class, 2))
        return ShuffledGroupFolds(n_splits, shuffle=True, random_state=seed)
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
    target, seen = held_out.target, fold.y[fold.weight_or_ones() > 0]
    baseline, learnable = target.baseline(frequencies, len(test)), target.learnable(seen)
    if not np.any(learnable):
        return baseline
    trained_on = fold.target.seen_in(fold.y).classes
    proba = predict_aligned(_fit(bias, fold, seed), held_out.X, target, frequencies, trained_on)
    return np.where(learnable, proba, baseline)
