"""The training rows as a test set, in which each is predicted by a model that did not see it."""

from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, StratifiedGroupKFold

from ..._rows import Rows
from ..._splits import partition
from ..._validation import check_count, check_groups
from ._test_sets import TestSet

CROSS_VALIDATED = "cross-validated"


def cross_validated(train: Rows, cv: Any, groups: Any, slices: Any, X_bias: Any) -> TestSet:
    test = TestSet.checked(CROSS_VALIDATED, train, slices, X_bias, groups)
    has_classes = train.target.one_class_a_row
    if groups is not None:
        groups = check_groups(groups, len(train.y))
    if isinstance(cv, Integral):
        check_count(cv, "cv", 2)
        if groups is not None:
            cv = (StratifiedGroupKFold if has_classes else GroupKFold)(int(cv))
    why = "the predictions can be pooled. Give any other split as a test set."
    folds = partition(cv, train.X, train.y, groups, why, not train.target.is_continuous)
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
