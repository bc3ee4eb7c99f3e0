"""Folds that test each row exactly once."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import StratifiedGroupKFold, check_cv
from sklearn.utils import check_random_state

Splits = list[tuple[np.ndarray, np.ndarray]]


class ShuffledGroupFolds(StratifiedGroupKFold):
    """The folds of scikit-learn 1.8 and later, also under 1.7, whose shuffle loses the strata."""

    def split(self, X: Any, y: Any, groups: Any = None) -> Any:
        names, codes = np.unique(groups, return_inverse=True)
        order = check_random_state(self.random_state).permutation(len(names))
        return StratifiedGroupKFold(self.n_splits).split(X, y, order.argsort()[codes])


def partition(cv: Any, X: Any, y: np.ndarray, groups: Any, why: str, stratify: bool) -> Splits:
    """Return the training and test positions of each fold. ``why`` ends the error."""
    positions = np.arange(len(y))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")  # a fold may lack it
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # the user's choice
        folds = check_cv(cv, y, classifier=stratify).split(X, y, groups)
        splits = [(positions[train], positions[test]) for train, test in folds if len(test)]
    tested = np.concatenate([test for _, test in splits] or [positions[:0]])
    if not np.array_equal(np.sort(tested), positions):
        raise ValueError(f"cv must test each row exactly once, as KFold does, so that {why}")
    return splits


def splits_of_copies(splits: Splits, source: np.ndarray) -> Splits:
    """The same folds for copies of the rows. Each copy goes where its ``source`` row does."""
    return [
        (np.flatnonzero(np.isin(source, train)), np.flatnonzero(np.isin(source, test)))
        for train, test in splits
    ]
