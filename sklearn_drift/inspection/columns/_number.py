"""A column of numbers, which are searched in ranges."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from ..._binning import quantile_edges
from ...bias import ColumnsOnly
from ._base import Column, Cues, cues_of, name_ranges
from ._bins import Bins
from ._category import Category

_MOST_UNORDERED = 10  # a number with so few values may be a code, so its order is ignored
_N_RANGES = 5
_NUMBERS = ("integer", "floating", "mixed-integer-float", "decimal")


class Number(Category):
    kind = "number"

    @classmethod
    def suits(cls, name: str, present: pd.Series) -> bool:
        """Texts count if they hold fractions. Whole ones may be codes with leading zeros."""
        if infer_dtype(present) == "string":
            is_numeric = present.str.fullmatch(r"\s*([-+]?\d*\.?\d+(e[-+]?\d+)?)?\s*").all()
            return is_numeric and present.str.contains(".", regex=False).any()
        return infer_dtype(present) in _NUMBERS

    @classmethod
    def read(cls, cells: pd.Series) -> pd.Series:
        if cells.dtype.kind in "iuf":
            return cells
        numbers = pd.to_numeric(cells.astype(object), errors="coerce")
        return cls.unless_lost(cells, 1 * numbers, "a number")

    def refined(self, scores: np.ndarray, rows: np.ndarray) -> Column:
        """Whole numbers are ids if their values explain far more than their ranges do."""
        if not (self._has_order() and self._is_whole()):
            return self
        values = pd.factorize(self.cells, use_na_sentinel=False)[0][rows]
        if values.max() > len(rows) / 5:
            return self
        centred = scores[rows] - scores[rows].mean()
        ranges = Bins.of_ranges(self.field, self.cells).codes[rows]
        by_value, by_range = (_explained(centred, codes) for codes in (values, ranges))
        least = max(3 * by_range, 0.02 * rows.sum(), 5 * np.sqrt(2 * values.max()))
        return Category(self.field, self.cells) if by_value > least else self

    def parts(self, least_rows: int) -> list[Any]:
        if self._has_order():
            return [Bins.of_ranges(self.field, self.cells)]
        return super().parts(least_rows)

    def trials(self) -> list[tuple[str, Any, Any]]:
        seen = self.as_numbers(self.cells).to_frame("value")
        if self._has_order():  # so that a band of values shows, as it does in the search
            seen["range"] = pd.Categorical(Bins.of_ranges(self.field, self.cells).codes)
        return [(self.name, ColumnsOnly(list(seen)), seen)]

    def cues(self) -> Cues:
        present = self.cells.dropna()
        named = [self.cells.isna().map({True: "(missing)"})]
        if self._has_order():
            ranges = np.searchsorted(quantile_edges(present.to_numpy(), _N_RANGES), present)
            named.append(pd.Series(ranges, present.index).map(name_ranges(present, ranges)))
        if self._is_whole():  # they are often ids, which pandas holds as floats if some are missing
            named.append(present.map(lambda cell: str(int(cell))))
        elif not self._has_order():
            named.append(present.astype(object).map(str))
        return cues_of(*(each.reindex(self.cells.index) for each in named))

    @staticmethod
    def as_numbers(cells: pd.Series) -> pd.Series:
        """The cells as a ``ColumnsExtractor`` scales them."""
        return cells / pd.Timedelta(days=1) if cells.dtype.kind == "m" else cells

    def _has_order(self) -> bool:
        return any(each.nunique() > _MOST_UNORDERED for each in (self.cells[:100], self.cells))

    def _is_whole(self) -> bool:
        return self.cells.dtype.kind in "iuf" and bool((self.cells.dropna() % 1 == 0).all())


def _explained(centred: np.ndarray, codes: np.ndarray) -> float:
    """The sum of squares between the codes in units of the variance, less what chance gives."""
    counts = np.bincount(codes)
    between = (np.bincount(codes, centred) ** 2 / counts.clip(1)).sum()
    return between / (centred.var() or 1) - np.count_nonzero(counts)
