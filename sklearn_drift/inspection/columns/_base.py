"""The interface of a kind of column."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.sparse import hstack

from ._bins import one_hot
from ._conditions import Field

Cues = tuple[list[Any], Any]  # their names, and a sparse 0/1 matrix of the rows that hold each


class Column:
    """One column of ``X``. This class itself is a column that is not searched."""

    kind = "ignore"
    has_terms: ClassVar[bool] = False
    has_pictures: ClassVar[bool] = False
    encoder: Any = None  # for a kind whose cells must be embedded
    verbose = False

    def __init__(self, field: Field, cells: pd.Series, skipped: str = "") -> None:
        self.field, self.name = replace(field, column_kind=self.kind), field.where
        self.cells, self.skipped = self.read(cells.rename(field.where)), skipped

    @classmethod
    def suits(cls, name: str, present: pd.Series) -> bool:
        """Whether this kind is inferred for a column with these cells, of which none is missing."""
        return False

    @classmethod
    def read(cls, cells: pd.Series) -> pd.Series:
        """Convert the cells, whichever library held them, or refuse."""
        return cells

    @classmethod
    def measure(cls, cells: pd.Series, measure: str) -> pd.Series:
        """The values of one field, from cells that were read."""
        return cells

    @classmethod
    def clusters_in(cls, cells: pd.Series, partition: Any) -> pd.Series:
        """The cluster of each cell."""
        raise NotImplementedError

    def check(self) -> None:
        """Refuse a cell that ``read`` was too quick to look into, before any model runs."""

    def clusters(self, gold: Any) -> Any:
        """Any ``Clusters`` of the cells. ``gold`` is None, or the labels as scores."""
        return None

    def thumbnail(self, row: int) -> bytes:
        """With ``has_pictures``, a small JPEG of one cell."""
        raise NotImplementedError

    def refined(self, scores: np.ndarray, rows: np.ndarray) -> "Column":
        """Another kind, if a model's ``scores`` on these ``rows`` show the inferred one wrong."""
        return self

    def parts(self, least_rows: int) -> list[Any]:
        """The ``Bins`` and ``Vocabulary`` that give the search its features and suspects."""
        return []

    def trials(self) -> list[tuple[str, Any, Any]]:
        """For the audit: bias models, each with its name and what it is to see."""
        return []

    def cues(self) -> Cues:
        """For the audit: the words, values and ranges that are counted."""
        raise NotImplementedError

    @property
    def is_shown(self) -> bool:
        """Whether the page quotes its cells."""
        return type(self) is not Column or self.name == "prompt"

    @staticmethod
    def unless_lost(cells: pd.Series, read: pd.Series, wanted: str) -> pd.Series:
        """Return ``read``, or refuse if a cell was lost in it. A blank is a missing value."""
        for row, cell in cells[read.isna() & cells.notna()].items():
            if str(cell).strip():
                raise ValueError(
                    f"Row {row} of X, column {cells.name!r}, holds {cell!r:.40}, which is not "
                    f"{wanted}."
                )
        return read


def cues_of(*named: pd.Series) -> Cues:
    """Each series names one cue for each row, or is missing there."""
    coded = [pd.factorize(each.astype(object), sort=True) for each in named]
    matrices = [one_hot(codes, len(names)) for codes, names in coded]
    return [name for _, names in coded for name in names], hstack(matrices, format="csc")


def name_ranges(values: pd.Series, ranges: Any) -> dict[Any, str]:
    """Name each range by its ends, with as few digits as tell the ranges apart."""
    ends = values.groupby(ranges).agg(["min", "max"])
    for spec in (".3g", ".6g", "") if pd.api.types.is_float_dtype(values) else ("",):
        names = [f"{low:{spec}} to {high:{spec}}" for low, high in ends.itertuples(index=False)]
        if len(set(names)) == len(names):
            break
    return dict(zip(ends.index, names, strict=True))


def encodable(cell: Any) -> Any:
    """Replace half of a surrogate pair, which JSON can hold and pandas' strings cannot."""
    return cell.encode(errors="replace").decode() if isinstance(cell, str) else cell
