"""CSV and TSV."""

import csv
import threading
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

from .._text import MAX_CHARACTERS
from ._grid import MAX_TITLE_LINES, NO_HEADER, Header, read_grid
from ._quoting import tsv_is_quoted
from ._source import Source
from ._table import Table

_DELIMITERS = "\t,;|"
_FIELD_LIMIT_LOCK = threading.Lock()


def read_delimited(table: Table, quoted: bool | None) -> None:
    source = table.source
    source.check_text()
    with _field_limit(MAX_CHARACTERS), closing(source.lines()) as lines:
        header, dialect, titles = _find_header(table, lines)
        above = [(line, _split(title, **dialect)) for line, title in enumerate(titles, 1)]
        if quoted is None:
            quoted = dialect["delimiter"] != "\t" or tsv_is_quoted(source, header)
        dialect["quoting"] = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
        read_grid(table, header, above, _rows(source, lines, header.line, dialect))


@contextmanager
def _field_limit(limit: int) -> Iterator[None]:
    """The csv module's limit is global, so threads take turns and each puts it back."""
    with _FIELD_LIMIT_LOCK:
        previous = csv.field_size_limit(limit)
        try:
            yield
        finally:
            csv.field_size_limit(previous)


def _find_header(table: Table, lines: Iterable[str]) -> tuple[Header, dict[str, Any], list[str]]:
    """The header is the first line that names the texts, and it shows the separator."""
    titles: list[str] = []
    # A header of one column shows no separator, so the suffix's own is tried first.
    delimiters = "," * (table.source.suffix == ".csv") + _DELIMITERS
    if table.finder.names is not None:
        header = Header(table, 0, table.finder.names)
        return header, {"delimiter": _separator(table.source, header, delimiters)}, titles
    for text in islice(lines, MAX_TITLE_LINES + 1):
        for delimiter in delimiters:
            # Typed files put a space after each comma, and it is no part of the text.
            spaced = delimiter != "\t" and text.count(delimiter + " ") == text.count(delimiter) > 0
            dialect = {"delimiter": delimiter, "skipinitialspace": spaced}
            names = _split(text, **dialect)
            if table.finder.is_header(names):
                return Header(table, len(titles) + 1, names), dialect, titles
        titles.append(text[:10_000])
    for line, text in enumerate(titles, 1):
        if text.lstrip("[ ").startswith('{"'):
            raise table.source.error(line, "this is JSON. Rename the file to end in .jsonl.")
        if text.strip():
            cause = table.finder.not_found(f"{text.strip()!r:.200} or the lines after it")
            raise table.source.error(line, f"{cause} {NO_HEADER} If not UTF-8, pass encoding=.")
    raise table.source.error(None, "it is empty.")


def _separator(source: Source, header: Header, delimiters: str) -> str:
    """With no header to show it, the separator is the one that the first rows fit best."""
    with closing(source.lines()) as lines:
        head = list(islice(lines, 100 if header.width > 1 else 0))
    fits = {d: sum(len(_split(text, delimiter=d)) == header.width for text in head) for d in ",;|"}
    fits["\t"] = sum(text.count("\t") + 1 == header.width for text in head)  # quotes may not close
    best, *tied = (d for d in dict.fromkeys(delimiters) if fits[d] == max(fits.values()))
    if tied and fits[best] and best != "\t":
        raise source.error(None, f"{best!r} or {tied[0]!r} could be the separator. Add a header.")
    return best


def _split(text: str, **dialect: Any) -> list[str]:
    return next(csv.reader([text[:MAX_CHARACTERS]], **dialect))


def _rows(
    source: Source, lines: Iterable[str], header_line: int, dialect: dict[str, Any]
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row with the line on which it starts."""
    reader = csv.reader(lines, strict=True, **dialect)
    line = header_line + 1
    try:
        for row in reader:
            yield line, row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            cause = f"a cell is over the limit of {MAX_CHARACTERS:,} characters"
            if header_line + reader.line_num > line:
                cause += ", or opens a quote that never closes"
            raise source.error(line, f"{cause}.") from None
        raise source.error(
            line,
            f"a cell opens with a quote and does not end with one ({error}). Double the quotes "
            "inside a quoted cell, or pass quoted=False if every quote is part of the text.",
        ) from None
