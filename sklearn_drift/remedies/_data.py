"""The rows of a search, and their folds."""

from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, check_cv, train_test_split

from .._bias_step import default_splitter
from .._rows import Rows
from .._splits import Splits
from .._validation import check_number, take_rows
from ..inspection.comparing import caught

N_BINS = 10  # of a continuous target, as in ReweightRegressor


@dataclass(frozen=True)
class Data:
    """``groups`` are numbers, or None."""

    rows: Rows
    X_bias: Any
    groups: Any

    @property
    def seen(self) -> Any:
        """What the bias model sees."""
        return self.rows.X if self.X_bias is None else self.X_bias

    def take(self, positions: np.ndarray) -> "Data":
        X_bias = None if self.X_bias is None else take_rows(self.X_bias, positions)
        groups = None if self.groups is None else self.groups[positions]
        return Data(self.rows.take(positions), X_bias, groups)

    def for_training(self, positions: np.ndarray) -> "Data":
        """The rows of a fold, whose target may lack a rare class."""
        fold = self.take(positions)
        return replace(fold, rows=replace(fold.rows, target=fold.rows.target.seen_in(fold.rows.y)))

    def strata(self) -> np.ndarray:
        rows = self.rows.binned(N_BINS)[0] if self.rows.target.is_continuous else self.rows
        return rows.target.strata(rows.y)

    def splits(self, cv: Any, seed: int) -> Splits:
        """Unlike the folds of a bias step, these need not test every row."""
        strata, positions = self.strata(), np.arange(len(self.rows.y))
        if isinstance(cv, Integral):
            cv = default_splitter(int(cv), strata, self.groups, seed)
        elif isinstance(cv, Real):
            check_number(cv, "cv", 0, 1, closed="neither")
            cv = _one_split(float(cv), strata, self.groups, seed)
        y = self.rows.y if self.rows.target.one_class_a_row else strata
        with caught():  # that a class is rare, or that a splitter ignores the groups
            folds = list(check_cv(cv).split(self.rows.X, y, self.groups))
        splits = [(positions[train], positions[test]) for train, test in folds if len(test)]
        if not splits or any(np.isin(test, train).any() for train, test in splits):
            raise ValueError("cv must test some rows, and never those that a fold trains on.")
        return splits

    def holds_groups_out(self, splits: Splits) -> bool:
        if self.groups is None:
            return False
        return not any(np.isin(self.groups[b], self.groups[a]).any() for a, b in splits)


def _one_split(share: float, strata: np.ndarray, groups: Any, seed: int) -> Any:
    if groups is not None:
        return GroupShuffleSplit(1, test_size=share, random_state=seed)
    if np.unique(strata, return_counts=True)[1].min() < 2:
        return ShuffleSplit(1, test_size=share, random_state=seed)
    positions = np.arange(len(strata))
    return [train_test_split(positions, test_size=share, stratify=strata, random_state=seed)]
