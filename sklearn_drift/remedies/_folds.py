"""The folds of a search. Unlike those of a bias step, they need not test every row."""

from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit, ShuffleSplit, check_cv, train_test_split

from .._bias_step import default_splitter
from .._splits import Splits
from .._validation import check_number
from ..inspection.comparing import caught
from ._data import Data

_BIAS_FOLDS = 5  # where cv gives no number


@dataclass(frozen=True)
class Folds:
    splits: Splits
    groups: Any  # if the folds keep each of them whole
    n_bias_folds: int
    seed: int

    @classmethod
    def of(cls, cv: Any, data: Data, seed: int) -> Self:
        strata, groups, positions = data.strata(), data.groups, np.arange(len(data.rows.y))
        n_bias_folds = int(cv) if isinstance(cv, Integral) else _BIAS_FOLDS
        if isinstance(cv, Integral):
            cv = default_splitter(int(cv), strata, groups, seed)
        elif isinstance(cv, Real):
            check_number(cv, "cv", 0, 1, closed="neither")
            cv = _one_split(float(cv), strata, groups, seed)
        y = data.rows.y if data.rows.target.one_class_a_row else strata
        with caught():  # that a class is rare, or that a splitter ignores the groups
            folds = list(check_cv(cv).split(data.rows.X, y, groups))
        splits = [(positions[train], positions[test]) for train, test in folds if len(test)]
        if not splits or any(np.isin(test, train).any() for train, test in splits):
            raise ValueError("cv must test some rows, and never those that a fold trains on.")
        if groups is not None and any(np.isin(groups[b], groups[a]).any() for a, b in splits):
            groups = None
        return cls(splits, groups, n_bias_folds, seed)

    @property
    def tested(self) -> np.ndarray:
        return np.concatenate([test for _, test in self.splits])

    @property
    def units(self) -> np.ndarray:
        """A number for each tested row, which those of one group, or its repeats, share."""
        return pd.factorize(self.tested if self.groups is None else self.groups[self.tested])[0]

    def for_bias_step(self, data: Data) -> Any:
        """Its ``cv`` on some of the rows, which treats the groups as these folds do."""
        if data.groups is None:
            return self.n_bias_folds
        groups = None if self.groups is None else data.groups
        return default_splitter(self.n_bias_folds, data.strata(), groups, self.seed)


def _one_split(share: float, strata: np.ndarray, groups: Any, seed: int) -> Any:
    if groups is not None:
        return GroupShuffleSplit(1, test_size=share, random_state=seed)
    if np.unique(strata, return_counts=True)[1].min() < 2:
        return ShuffleSplit(1, test_size=share, random_state=seed)
    positions = np.arange(len(strata))
    return [train_test_split(positions, test_size=share, stratify=strata, random_state=seed)]
