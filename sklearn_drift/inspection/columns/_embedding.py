"""A column of vectors, or a whole matrix of them, which is searched by its clusters."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csc_array

from ...bias import ColumnsOnly
from ._base import Column, Cues
from ._clusters import Clusters, Partition, cluster_numbers

_FEWEST_INFERRED = 8  # numbers in a vector; fewer may be a point on a map, or a box


class Embedding(Column):
    kind = "embedding"
    is_shown = False

    @classmethod
    def suits(cls, name: str, present: pd.Series) -> bool:
        if present.empty or not all(
            isinstance(cell, list | tuple | np.ndarray) for cell in present[:200]
        ):
            return False
        is_floats = all(isinstance(each, float | np.floating) for each in present.iloc[0])
        lengths = set(map(len, present[:200]))
        return is_floats and len(lengths) == 1 and lengths.pop() >= _FEWEST_INFERRED

    @classmethod
    def clusters_in(cls, cells: pd.Series, partition: Partition) -> pd.Series:
        return pd.Series(cluster_numbers(_stacked(cells), partition) if len(cells) else [])

    def clusters(self, gold: Any) -> Clusters | None:
        return Clusters.of(self.field, self._vectors, gold, {})

    def check(self) -> None:
        _ = self._vectors

    def trials(self) -> list[tuple[str, Any, Any]]:
        if self._unlabelled is None or not self._unlabelled.partitions:
            return []
        seen = pd.DataFrame(1.0 * self._unlabelled.members)
        return [(f"{self.name}: clusters", ColumnsOnly(list(seen)), seen)]

    def cues(self) -> Cues:
        found = self._unlabelled
        members = np.empty((len(self.cells), 0), bool) if found is None else found.members
        return [f"cluster {number}" for number in range(members.shape[1])], csc_array(members)

    @cached_property
    def _vectors(self) -> np.ndarray:
        return _stacked(self.cells)

    @cached_property
    def _unlabelled(self) -> Clusters | None:
        """The audit's. They are fitted with no labels, so its folds can share them."""
        return self.clusters(None)


def _stacked(cells: pd.Series) -> np.ndarray:
    shape = np.shape(cells.iloc[0])
    vectors = np.full((len(cells), *shape), np.nan, np.float32)
    for row, cell in enumerate(cells):
        try:
            if len(shape) == 1 and np.shape(cell) == shape != (0,):
                vectors[row] = cell
        except (TypeError, ValueError):
            break
    if (bad := ~np.isfinite(vectors).reshape(len(cells), -1).all(axis=1)).any() or not vectors.size:
        raise ValueError(
            f"Row {bad.argmax()} of X, column {cells.name!r}, holds "
            f"{cells.iloc[bad.argmax()]!r:.40}. An embedding is a vector of finite numbers, of "
            "one length in all rows."
        )
    return vectors
