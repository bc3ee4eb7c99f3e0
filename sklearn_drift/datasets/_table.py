"""Where every format's reader puts its rows, and where they become the result."""

import re
import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd
from sklearn.utils import Bunch

from .._text import MAX_CHARACTERS
from ._columns import ColumnFinder, Columns, check_column_count, fold
from ._labels import Label, LabelNames, as_renaming, clean_label, make_target, marks_of_no_label
from ._source import Source

_NEVER_LABELS = re.compile(r".*id\d?|index|idx|genre|unnamed.*")


class Table:
    """Checked cells, held by column so that a row costs little more than its text."""

    def __init__(self, source: Source, finder: ColumnFinder, label_names: LabelNames | None):
        self.source = source
        self.finder = finder
        self.renaming = None if label_names is None else as_renaming(label_names)
        self.n_skipped = 0
        self.stray_lines: list[int] = []  # of the rows with a cell in a column that has no name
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
            elif name in columns.texts:
                cause = "is missing" if cell is None else f"is not text: it holds {cell!r:.40}"
                raise self._bad_cell(line, columns.names[position], cause)
            if name == "label":
                cell = self._label(line, cell)
            self._column(name, line).append(cell)
        self._n_rows += 1
        if any(row[at] is not None and str(row[at]).strip() for at in columns.unnamed):
            self.stray_lines.append(line)

    def to_bunch(self, needs_labels: bool) -> Bunch:
        if not self._n_rows:
            raise self.source.error(None, "it has no rows.")
        if self.stray_lines:
            cause = (
                f"a cell is in a column with no name (rows like it: {len(set(self.stray_lines))}). "
                "If a text spilled into it, join the two cells. Otherwise name the column."
            )
            raise self.source.error(self.stray_lines[0], cause)
        others = [name for name in self._cells if name not in self.finder.roles]
        if self.finder.label is not None and "label" not in self._cells:
            cause = f"no column is named {self.finder.label!r}. Beside the texts it has {others}."
            raise self.source.error(None, cause)
        may_hold_labels = "label" not in self._cells and any(
            not _NEVER_LABELS.fullmatch(fold(name)) for name in others
        )

        labels = self._column("label")
        del self._cells["label"]
        frame = pd.DataFrame({name: self._column(name) for name in self._cells})
        target = None
        marks = marks_of_no_label(set(self.label_lines), self.renaming, self.source)
        lines = {label: line for label, line in self.label_lines.items() if label not in marks}
        # Test sets come with a label column that holds nothing but -1, and are kept whole.
        if lines:
            frame = frame[[label not in marks for label in labels]].reset_index(drop=True)
            gold = [label for label in labels if label not in marks]
            target = make_target(gold, lines, self.renaming, self.source)
            frame.insert(len(self.finder.texts), "label", target)
        elif needs_labels or may_hold_labels:
            hint = f" If one of {others!r:.300} holds them, name it with label=." * bool(others)
            message = f"Found no labels in {self.source.path}, so y is None.{hint}"
            warnings.warn(message, stacklevel=4)
        texts = list(self.finder.texts)
        return Bunch(
            data=frame[texts if len(texts) == 2 else texts[0]].copy(),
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
