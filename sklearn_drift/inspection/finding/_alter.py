"""Copies of ``X``, in its own form, with one column shuffled or some terms changed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..._frames import shuffled, with_cells
from ..._tables import as_table, column_list, name_of, select_columns
from ..._targets import holds_choices
from ..._text import Terms, rewritten
from ..._validation import n_rows
from ..columns import Category, Table


def swapped_columns(
    X: Any, table: Table | None, columns: Any, generator: Any
) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Yield each column's name, ``X`` with it shuffled, and the rows that differ.

    Columns are read one at a time, so that a sparse matrix is never made dense.
    """
    whole, are_choices = as_table(X), holds_choices(X)
    if columns is None:
        columns = list(range(X.shape[1])) if table is None else table.swappable()
        if not columns:
            raise ValueError("X has no columns to swap. For texts, pass terms.")
    order = generator.permutation(n_rows(X))
    for column in column_list(columns):
        cells = Category.read(select_columns(whole, [column])[column])
        name = column if name_of(whole, column) is None else name_of(whole, column)
        if are_choices and name == "options":
            raise ValueError("A choice means nothing with another row's options. Pass terms.")
        values = pd.factorize(cells)[0]
        yield name, shuffled(X, name, order), np.flatnonzero(values != values[order])


class TermChanger:
    """Swaps or deletes the listed terms in every column of texts or options."""

    def __init__(
        self, X: Any, table: Table | None, listed: list[str], how: str, generator: Any
    ) -> None:
        self.X, self.listed, self.how = X, listed, how
        self.columns = {} if table is None else table.with_terms()
        if not self.columns:
            raise ValueError("X has no column of texts to change terms in. Name one with kinds.")
        finder = Terms(listed)
        self.spans = {
            key: [list(map(finder.spans, texts)) for texts in column.texts()]
            for key, column in self.columns.items()
        }
        # One step for a whole row, so that a term gets one substitute in all of the row's texts.
        self.steps = generator.randint(1, max(len(listed), 2), n_rows(X))

    def holding(self, number: int, rows: np.ndarray) -> np.ndarray:
        """Whether each option of these rows holds one term."""
        spans = (each for row in rows for each in self.spans["options"][row])
        return np.array([any(found == number for found, _, _ in each) for each in spans])

    def changed(self, only: int | None) -> tuple[Any, np.ndarray]:
        """``X`` with one term changed, or with None all, and the rows that differ."""
        altered, differs = self.X, np.zeros(len(self.steps), bool)
        for key, column in self.columns.items():
            before = column.texts()
            after = [
                [self._changed(*each, step, only) for each in zip(texts, spans, strict=True)]
                for texts, spans, step in zip(before, self.spans[key], self.steps, strict=True)
            ]
            if any(changes := [old != new for old, new in zip(before, after, strict=True)]):
                altered = with_cells(altered, key, list(map(column.cell_of, after)))
                differs |= changes
        return altered, np.flatnonzero(differs)

    def _changed(self, text: str, spans: list[Any], step: int, only: int | None) -> str:
        substitutes = {
            number: None
            if self.how == "delete"
            else self.listed[(number + step) % len(self.listed)]
            for number, _, _ in spans
            if only in (None, number)
        }
        return rewritten(text, spans, self.listed, substitutes)
