"""What CSV, TSV and sheets share: rows of cells around a header, not all of them data."""

import re
from collections.abc import Iterable, Sequence

from ._columns import Columns, fold
from ._table import Table

MAX_TITLE_LINES = 1_000
NO_HEADER = "If the file has no header, name all its columns with names=[...]."

_ANNOTATOR = re.compile(r"label[1-5]")
_TOTAL = re.compile(r"(grand |sub)?totals?:?", re.IGNORECASE)


class Header:
    """A header row, and the widths that the rows under it may have. Line 0 is ``names=``."""

    def __init__(self, table: Table, line: int, names: Sequence[str]):
        self.line = line
        self.columns: Columns = table.finder.find(names, table.source, line or None)
        self._folded = [fold(name) for name in names]
        self.width = self._narrowest = self._widest = len(names)
        # The official files leave out the annotators that a pair did not have.
        while not (last := self._folded[self._narrowest - 1]) or _ANNOTATOR.fullmatch(last):
            self._narrowest -= 1
        # GLUE names one annotator, yet puts up to five before the gold label.
        if self._folded[-2:] == ["label1", "goldlabel"] and self.columns.parse_trees:
            self._widest += 4

    def fits(self, n_cells: int) -> bool:
        return self._narrowest <= n_cells <= self._widest

    def align(self, row: list[str]) -> list[str]:
        """Give a row that fits exactly one cell for each column."""
        if len(row) > self.width:
            return [*row[: self.width - 1], row[-1]]
        return row + [""] * (self.width - len(row))

    def is_repeated_in(self, row: list[str]) -> bool:
        """Whether ``row`` is the header again, as in files that were joined end to end."""
        return all(fold(cell) == name for cell, name in zip(row, self._folded, strict=True))


def read_grid(
    table: Table,
    header: Header,
    above: Iterable[tuple[int, list[str]]],
    below: Iterable[tuple[int, list[str]]],
) -> None:
    """Add the numbered rows ``below`` the header to ``table``, and count all the others."""
    roles = header.columns.roles
    texts = [roles[text] for text in header.columns.texts]
    for line, row in below:
        if not any(cell.strip() for cell in row):
            table.n_skipped += 1
        elif not header.fits(len(row)):
            raise table.source.error(line, _misfit(len(row), header))
        elif header.is_repeated_in(row := header.align(row)):
            table.n_skipped += 1
        elif line == 1 and (table.finder.is_header(row) or not any(row[at] for at in texts)):
            raise table.source.error(line, "this is a header or title. With names=, delete it.")
        elif row == ["```"]:  # in a file of one column, it would pass for a text
            raise table.source.error(line, "this is the end of a Markdown code block. Delete it.")
        elif _is_total(row, roles, texts, table):
            raise table.source.error(line, "this is a row of totals, not of data. Delete it.")
        else:
            table.add(line, header.columns, row)

    labels = set(map(str, table.label_lines))
    for line, row in above:
        table.n_skipped += 1
        cells = {role: row[at].strip().lower() for role, at in roles.items() if at < len(row)}
        if len(cells) == len(roles) and all(cells.values()) and cells.get("label") in labels:
            raise table.source.error(
                line,
                f"this is a row of data, yet it is above the header ({table.source.unit} "
                f"{header.line}). Move the header to the top.",
            )


def _is_total(row: list[str], roles: dict[str, int], texts: list[int], table: Table) -> bool:
    if len(texts) == 1 and _TOTAL.fullmatch(row[texts[0]].strip()):
        label = row[roles["label"]].strip() if "label" in roles else "-"
        return not label or (label.isdigit() and int(label) not in {0, 1, *table.label_lines})
    return not all(row[at] for at in texts) and any(_TOTAL.fullmatch(cell.strip()) for cell in row)


def _misfit(n_cells: int, header: Header) -> str:
    hint = "A cell may be missing, or a text broken over two lines without quotes."
    if n_cells > header.width:
        hint = "A text that holds the separator must be in quotes, and every column needs a name."
    if header.line > 1:
        hint += f" Line {header.line} was taken for the header. {NO_HEADER}"
    named_by = "the header" if header.line else "names="
    return f"the row has {n_cells} cells, and {named_by} has {header.width}. {hint}"
