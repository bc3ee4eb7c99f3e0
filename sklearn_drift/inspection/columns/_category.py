"""A column of categories: any values that repeat."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_hashable

from ...bias import ColumnsOnly
from ._base import Column, Cues, cues_of, encodable
from ._bins import Bins

_FEWEST_ROWS, _COVERED = 5, 0.9
_TYPES = (str, bool, int, float, np.generic, list, tuple, dict, set, np.ndarray)


class Category(Column):
    kind = "category"

    @classmethod
    def suits(cls, name: str, present: pd.Series) -> bool:
        """Lists count if they repeat, as tags do and vectors don't."""
        if all(map(pd.api.types.is_scalar, sample := present[:200].tolist())):
            return not any(isinstance(cell, bytes) for cell in sample)
        is_plain = all(isinstance(cell, _TYPES) and getattr(cell, "ndim", 0) < 2 for cell in sample)
        return is_plain and len(set(map(str, sample))) <= len(sample) / 2

    @classmethod
    def read(cls, cells: pd.Series) -> pd.Series:
        if infer_dtype(cells) in ("datetime64", "datetime", "date"):
            return pd.to_datetime(cells, utc=True).dt.tz_localize(None)
        if cells.dtype != object:
            return cells
        plain = [encodable(cell if is_hashable(cell) else str(cell)) for cell in cells]
        return pd.Series(plain, dtype=object, name=cells.name).infer_objects()

    def parts(self, least_rows: int) -> list[Any]:
        counts = self.cells.dropna().astype(object).value_counts()
        if len(counts):  # among many small categories, as of stores, a smaller one counts too
            last = np.searchsorted(counts.cumsum(), _COVERED * counts.sum())
            least_rows = min(least_rows, max(counts.iloc[last], _FEWEST_ROWS))
        bins = Bins.of_values(self.field, self.cells, counts.index[counts >= least_rows].tolist())
        self._note_rare(np.mean(bins.codes == bins.size - 1))
        return [bins]

    def trials(self) -> list[tuple[str, Any, Any]]:
        self._note_rare(np.mean(self.cells.notna() & ~self.cells.duplicated(keep=False)))
        return [(self.name, ColumnsOnly([self.name]), self.cells.to_frame())]

    def cues(self) -> Cues:
        return cues_of(self.cells.astype(object).map(str).mask(self.cells.isna(), "(missing)"))

    def _note_rare(self, share: float) -> None:
        if share > 0.5:
            self.skipped = (
                f"{share:.0%} of its rows hold values too rare to test, as ids are. If it holds "
                "texts, numbers or dates, say so with kinds"
            )
