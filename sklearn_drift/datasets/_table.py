"""Where every format's reader puts its rows, and where they become the result."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from .._text import MAX_CHARACTERS
from ._columns import ROLES, ColumnFinder, Columns, check_column_count
from ._labels import Label, LabelNames, as_renaming, clean_label, make_target
from ._source import Source


class Table:
    """Checked cells, held by column so that a row costs little more than its text."""

    def __init__(self, source: Source, finder: ColumnFinder, label_names: LabelNames | None):
        self.source = source
        self.finder = finder
        self.renaming = None if label_names is None else as_renaming(label_names)
        self.n_skipped = 0
        self.label_lines: dict[Label, int] = {}  # where each label is first seen
        self._cells: dict[str, list[Any]] = {}
        self._n_rows = 0

    def add(self, line: int, columns: Columns, row: Sequence[Any]) -> None:
        for name, position in columns.positions.items():
            cell = row[position]
            if isinstance(cell, str):
                if len(cell) > MAX_CHARACTERS:
                    cause = f"has {len(cell):,} characters, and the limit is {MAX_CHARACTERS:,}"
                    raise self._bad_cell(line, columns.names[position], cause)
            elif name in ("premise", "hypothesis"):
                cause = "is missing" if cell is None else f"is not text: it holds {cell!r:.40}"
                raise self._bad_cell(line, columns.names[position], cause)
            if name == "label":
                cell = self._label(line, cell)
            self._column(name, line).append(cell)
        self._n_rows += 1

    def to_bunch(self) -> Bunch:
        if not self._n_rows:
            raise self.source.error(None, "it has no rows.")
        if self.finder.label is not None and "label" not in self._cells:
            others = [name for name in self._cells if name not in ROLES]
            cause = f"no column is named {self.finder.label!r}. Beside the texts it has {others}."
            raise self.source.error(None, cause)

        labels = self._column("label")
        del self._cells["label"]
        frame = pd.DataFrame({name: self._column(name) for name in self._cells})
        target = None
        # Test sets come with a label column that holds nothing but -1, and are kept whole.
        if self.label_lines:
            frame = frame[[label is not None for label in labels]].reset_index(drop=True)
            gold = [label for label in labels if label is not None]
            target = make_target(gold, self.label_lines, self.renaming, self.source)
            frame.insert(2, "label", target)
        return Bunch(
            data=frame[["premise", "hypothesis"]].copy(),
            target=target,
            frame=frame,
            n_dropped=self._n_rows - len(frame),
            n_skipped=self.n_skipped,
        )

    def _column(self, name: str, line: int | None = None) -> list[Any]:
        """The cells of a column so far, with None for the rows that lacked it."""
        cells = self._cells.get(name)
        if cells is None:
            cells = self._cells[name] = []
            if name != "label":
                check_column_count(len(self._cells), self.source, line)
        if len(cells) < self._n_rows:
            cells += [None] * (self._n_rows - len(cells))
        return cells

    def _label(self, line: int, cell: Any) -> Label | None:
        try:
            label = clean_label(cell)
        except ValueError as error:
            raise self.source.error(line, str(error)) from None
        if label is not None:
            self.label_lines.setdefault(label, line)
        return label

    def _bad_cell(self, line: int, column: str, cause: str) -> ValueError:
        return self.source.error(line, f"the cell in column {column!r} {cause}.")
