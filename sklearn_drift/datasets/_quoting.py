"""Whether a TSV file's quotes wrap cells, as spreadsheets write it, or belong to the text."""

import re
from contextlib import closing
from itertools import islice

from ._grid import Header
from ._source import Source

_WRAPPED = re.compile(r'"(?:[^"]++|"")*+"')
_UNCLEAR = (
    "a cell is in quotes, and the file does not show whether they belong to the text. "
    "Pass quoted=False to keep them, or quoted=True to remove them."
)


def tsv_is_quoted(source: Source, header: Header) -> bool:
    """Split the file as if it had no quoting, and weigh what that shows.

    One answer holds for the whole file, since ``"Stop."`` alone can be read both ways.
    """
    official = bool(header.columns.parse_trees)
    never_open_with_a_quote = {*header.columns.parse_trees, header.columns.roles.get("label")}
    seen: dict[str, int] = {}  # the first line of each kind of cell
    after_a_quote = False
    with closing(source.lines()) as lines:
        if header.line and '"' in next(islice(lines, header.line - 1, None)):
            return True
        for line, text in enumerate(lines, header.line + 1):
            if text.isspace():
                continue
            has_quote = '"' in text
            if not header.fits(text.count("\t") + 1):
                # Either quotes hide a tab or a line break here, or reading stops at this line.
                return has_quote or after_a_quote
            after_a_quote = has_quote
            if has_quote or ("," in text and "bare comma" not in seen):
                for position, cell in enumerate(text.rstrip("\r\n").split("\t")):
                    if position in never_open_with_a_quote and cell.startswith('"'):
                        return True
                    seen.setdefault(_kind(cell), line)
                    if cell.startswith('"') and cell.count('"') % 2:
                        seen.setdefault("open quote", line)

    if header.width == 1 and "open quote" in seen:  # no tab shows where such a row ends
        raise source.error(seen["open quote"], _UNCLEAR)
    if "loose quote" in seen and (official or "doubled quote" not in seen):
        return False
    if "doubled quote" in seen and "loose quote" not in seen:
        return True
    wrapped = [seen[kind] for kind in ("doubled quote", "wrapped", "wrapped comma") if kind in seen]
    if not wrapped or official:
        return False
    if seen.keys() <= {"plain", "wrapped comma"}:
        return True  # Excel wraps exactly the cells that hold a comma
    raise source.error(min(wrapped), _UNCLEAR)


def _kind(cell: str) -> str:
    if '"' not in cell:
        return "bare comma" if "," in cell else "plain"
    if not _WRAPPED.fullmatch(cell):
        return "loose quote"
    if '"' in cell[1:-1]:
        return "doubled quote"
    return "wrapped comma" if "," in cell else "wrapped"
