"""Folds that test each row exactly once."""

import warnings
from typing import Any

import numpy as np
from sklearn.model_selection import check_cv

Splits = list[tuple[np.ndarray, np.ndarray]]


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
