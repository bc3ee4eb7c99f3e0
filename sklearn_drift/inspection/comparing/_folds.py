"""The training rows as a test set, in which each is predicted by a model that did not see it."""

import warnings
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold, check_cv

from ..._rows import Rows
from ..._targets import Classes
from ..._validation import check_count, check_groups
from ._test_sets import TestSet

CROSS_VALIDATED = "cross-validated"


def cross_validated(train: Rows, cv: Any, groups: Any, slices: Any, X_bias: Any) -> TestSet:
    test = TestSet.checked(CROSS_VALIDATED, train, slices, X_bias, groups)
    has_classes, everything = type(train.target) is Classes, np.arange(len(train.y))
    if groups is not None:
        groups = check_groups(groups, len(train.y), "groups", "X")
    if isinstance(cv, Integral):
        check_count(cv, "cv", 2)
        if groups is not None:
            cv = (StratifiedGroupKFold if has_classes else GroupKFold)(int(cv))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The groups parameter is ignored")  # see shared_groups
        splitter = check_cv(cv, train.y, classifier=hasattr(train.target, "classes"))
        splits = splitter.split(train.X, train.y, groups)
        folds = [
            (everything[seen], everything[held_out]) for seen, held_out in splits if len(held_out)
        ]
    tested = np.concatenate([held_out for _, held_out in folds] or [everything[:0]])
    if not np.array_equal(np.sort(tested), everything):
        raise ValueError(
            "cv must test each row exactly once, as KFold and LeaveOneGroupOut do, so that the "
            "predictions can be pooled. Give any other split as a test set."
        )
    for number, (seen, held_out) in enumerate(folds):
        if np.isin(held_out, seen).any():
            raise ValueError(f"Fold {number} of cv trains on some of the rows that it tests.")
        if not len(seen) or (has_classes and (train.y[seen] == train.y[seen[0]]).all()):
            raise ValueError(f"Fold {number} of cv leaves one class or none to train on.")
    return replace(test, folds=folds)


def shared_groups(test: TestSet) -> list[str]:
    """A warning if the folds do not hold the groups out."""
    groups, folds = test.groups, test.folds or []
    if groups is None or not any(np.isin(groups[out], groups[seen]).any() for seen, out in folds):
        return []
    return [
        "The folds put rows of one group on both sides, so the scores are for groups that the "
        "models have seen. To score new groups, use GroupKFold or LeaveOneGroupOut as cv."
    ]
