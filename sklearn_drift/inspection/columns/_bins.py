"""A field cut into bins, and the best range or set of values among them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.sparse import csc_array, hstack

from ..._binning import quantile_edges
from ._conditions import Condition, Field

_MOST_BINS, _MOST_VALUES, _MOST_IN_A_SET = 20, 1000, 8
_COARSE_RANGES, _COARSE_VALUES = 5, 20
# A penalty is the number of rows at which a coefficient is shrunk by half. Words make a text
# longer, so length must not be the cheaper way to explain their pull.
PENALTY, _LENGTH_PENALTY = 2.0, 30.0
_TWO_SIDED = 0.95  # a range with two ends must be this much better than one with a single end


@dataclass(frozen=True, eq=False)
class Bins:
    """After the bins of ``levels`` come one for gaps, and one for values too rare to list."""

    field: Field
    codes: np.ndarray
    levels: list[Any]  # each bin's value, the commonest first; or its upper end, and then None
    ordered: bool
    trend: np.ndarray | None = None  # a further feature, for a slope that no bins can follow

    @classmethod
    def of_ranges(
        cls, field: Field, cells: pd.Series, trend: Any = None, rows_a_bin: int = 100
    ) -> "Bins":
        present = cells.dropna()
        edges = _edges(present, int(np.clip(len(cells) // rows_a_bin, 4, _MOST_BINS)))
        codes = np.full(len(cells), len(edges) + 1)
        codes[cells.notna().to_numpy()] = edges.searchsorted(present.to_numpy())
        return cls(field, codes, [*edges.tolist(), None], True, trend)

    @classmethod
    def of_values(cls, field: Field, cells: pd.Series, levels: list[Any]) -> "Bins":
        levels = levels[:_MOST_VALUES]
        found = pd.Index(levels, dtype=object).get_indexer(pd.Index(cells, dtype=object))
        codes = np.where(cells.isna(), len(levels), np.where(found < 0, len(levels) + 1, found))
        return cls(field, codes, levels, False)

    def features(self) -> tuple[Any, np.ndarray]:
        """The surrogate's features, and the penalty of each."""
        matrix = one_hot(self.codes, self.size)
        if self.trend is not None:
            matrix = hstack([matrix, csc_array(self.trend[:, None])])
        penalty = _LENGTH_PENALTY if self.field.measure == "length" else PENALTY
        return matrix, np.full(matrix.shape[1], penalty)

    @property
    def size(self) -> int:
        return len(self.levels) + 2

    def totals(self, rows: np.ndarray, values: np.ndarray | None = None) -> np.ndarray:
        """Each bin's number of these rows, or the sum of their ``values``."""
        return np.bincount(self.codes[rows], values, self.size)

    def coarse(self) -> np.ndarray:
        """A few regions, each a row of booleans over the bins, for trying against other fields'."""
        n_levels = len(self.levels)
        if self.ordered:
            return self._ranges(np.unique(np.linspace(0, n_levels, _COARSE_RANGES + 1).round()))
        return np.arange(self.size) == np.r_[: min(n_levels, _COARSE_VALUES), n_levels][:, None]

    def best(
        self, sums: np.ndarray, counts: np.ndarray, power: float, least_rows: int
    ) -> tuple[np.ndarray, float]:
        """The region with the largest ``sum / count ** power``, and that score."""
        n_levels = len(self.levels)
        if self.ordered:
            regions = self._ranges(np.arange(n_levels + 1))
            handicap = np.where(regions[:, [0, n_levels - 1, n_levels]].any(axis=1), 1, _TWO_SIDED)
        else:
            ranks = np.full(self.size, np.inf)
            ranks[np.argsort(-(sums / (counts + least_rows))[:n_levels])] = np.arange(n_levels)
            sets = (ranks <= np.arange(min(n_levels, _MOST_IN_A_SET))[:, None]) & (counts > 0)
            regions = np.vstack([sets, np.arange(self.size) == n_levels])
            handicap = 0.99 ** regions.sum(axis=1)
        sizes = regions @ counts
        scores = handicap * (regions @ sums) / np.maximum(sizes, 1) ** power
        scores[(sizes < least_rows) | (sizes == counts.sum())] = 0
        return regions[scores.argmax()], scores.max()

    def condition(self, region: np.ndarray) -> Condition:
        chosen = np.flatnonzero(region[: len(self.levels)])
        if not len(chosen):
            return Condition.on(self.field)
        if not self.ordered:
            return Condition.on(self.field, values=tuple(self.levels[each] for each in chosen))
        low = self.levels[chosen[0] - 1] if chosen[0] else None
        return Condition.on(self.field, low=low, high=self.levels[chosen[-1]])

    def _ranges(self, cuts: np.ndarray) -> np.ndarray:
        """The bins between any two cuts but the outermost; and the gaps."""
        starts, stops = (cuts[each] for each in np.triu_indices(len(cuts), 1))
        partial, bins = stops - starts < len(self.levels), np.arange(self.size)
        ranges = (starts[partial, None] <= bins) & (bins < stops[partial, None])
        return np.vstack([ranges, bins == len(self.levels)])


def one_hot(codes: np.ndarray, size: int) -> csc_array:
    """A negative code is in no column."""
    rows = np.flatnonzero(codes >= 0)
    return csc_array((np.ones(len(rows), bool), (rows, codes[rows])), (len(codes), size))


def _edges(present: pd.Series, n_bins: int) -> pd.Index:
    """Quantiles, rounded for reading. A value that fills a bin by itself gets one."""
    if types.is_numeric_dtype(present):
        present = present[np.isfinite(present.to_numpy(dtype=float))]
    values = present.to_numpy()
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) <= 1.5 * n_bins:
        return _shortened(distinct[:-1], distinct)
    is_common = counts[1:] > len(values) / n_bins
    edges = np.union1d(quantile_edges(values, n_bins, round_up=True), distinct[:-1][is_common])
    if values.dtype.kind == "f" and len(edges) > 1 and not is_common.any():
        digits = 1 - int(np.floor(np.log10(np.diff(edges).min())))
        edges = np.unique(edges.astype(float).round(digits))
        return pd.Index(edges[edges < distinct[-1]])
    return _shortened(edges[edges < distinct[-1]], distinct)


def _shortened(edges: np.ndarray, distinct: np.ndarray) -> pd.Index:
    """Round each edge up to the fewest decimals that keep it below the next value."""
    if edges.dtype.kind != "f":
        return pd.Index(edges)
    exact, above = edges.astype(float), distinct[np.searchsorted(distinct, edges, "right")]
    shown = exact
    for digits in range(8, 1, -1):
        rounded = np.ceil(exact * 10**digits - 1e-6) / 10**digits
        shown = np.where((exact <= rounded) & (rounded.astype(edges.dtype) < above), rounded, shown)
    return pd.Index(shown)
