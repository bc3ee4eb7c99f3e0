"""Excel workbooks."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from typing import Any
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

from ._grid import MAX_TITLE_LINES, NO_HEADER, Header, read_grid
from ._source import Source
from ._table import Table

_EXCEL_ROWS = 2**20
# What openpyxl lets through from a damaged workbook.
_DAMAGE = (BadZipFile, EOFError, LookupError, OSError, SyntaxError, TypeError, zlib.error)


def read_excel(table: Table, sheet_name: str | None) -> None:
    try:
        from openpyxl import load_workbook
    except ImportError as error:
        raise ImportError(
            "Reading .xlsx files needs the 'excel' extra of sklearn-drift: pip install openpyxl"
        ) from error

    source = table.source
    with source.path.open("rb") as file, warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would lose on saving.
        warnings.filterwarnings("ignore", category=UserWarning, module="openpyxl")
        try:
            archive = ZipFile(file)
            _check_size(source, archive)
            with closing(load_workbook(file, read_only=True, data_only=True)) as workbook:
                sheet, header = _choose_sheet(table, workbook.worksheets, sheet_name)
                _check_for_false_blanks(source, archive, sheet.title, header)
                rows = _rows(table, sheet, header)
                read_grid(table, header, list(islice(rows, header.line))[:-1], rows)
        except (ValueError, *_DAMAGE) as error:
            if str(error).startswith(str(source.path)):  # one of ours, which names its cause
                raise
            raise source.damaged("an unencrypted .xlsx workbook", error) from error


def _check_size(source: Source, archive: ZipFile) -> None:
    source.check_size(sum(member.file_size for member in archive.infolist()))
    for member in archive.infolist():
        if member.filename.endswith(".xml"):
            with archive.open(member) as stream:
                source.check_stream(stream, b"<")


def _choose_sheet(table: Table, sheets: list[Any], name: str | None) -> tuple[Any, Header]:
    """The sheet that the user named, or else the one visible sheet that has a header."""
    candidates = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    if name is not None and not (candidates := [sheet for sheet in sheets if sheet.title == name]):
        titles = [sheet.title for sheet in sheets]
        raise table.source.error(None, f"no sheet is named {name!r}. It has {titles}.")

    found = []
    for sheet in candidates:
        sheet.reset_dimensions()  # some programs store a wrong size, which would hide rows
        for line, values in enumerate(islice(sheet.values, MAX_TITLE_LINES + 1), 1):
            names = ["" if value is None else str(value) for value in values]
            if table.finder.names is not None and any(names):
                found.append((sheet, Header(table, 0, table.finder.names)))
                break
            if table.finder.is_header(names):
                while not names[-1]:
                    names.pop()
                found.append((sheet, Header(table, line, names)))
                break
    if not found:
        cause = table.finder.not_found(f"a header on the sheets {[s.title for s in candidates]}")
        raise table.source.error(None, f"{cause} {NO_HEADER}")
    if len(found) > 1:
        titles = [sheet.title for sheet, _ in found]
        cause = f"the sheets {titles} all hold data. Choose one, as in sheet={titles[0]!r}."
        raise table.source.error(None, cause)
    return found[0]


def _rows(table: Table, sheet: Any, header: Header) -> Iterator[tuple[int, list[str]]]:
    source, roles = table.source, header.columns.roles
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if line > _EXCEL_ROWS:
            raise source.error(line, f"a sheet cannot have more than {_EXCEL_ROWS:,} rows.")
        row = [_text(cell.value) for cell in cells]
        if line > header.line and "".join(row[header.width :]).strip():
            table.stray_lines.append(line)
        for role, position in roles.items() if line > header.line else ():
            if position < len(cells) and not _reads_as_shown(cells[position], role):
                raise source.error(
                    line,
                    f"the {role} in {cells[position].coordinate} is stored as a date, a formatted "
                    f"number or an error ({row[position]}). Format the cell as text and retype it.",
                )
        yield line, header.align(row[: header.width])


def _text(value: Any) -> str:
    # Excel writes a carriage return as an escape, which openpyxl leaves in place.
    return "" if value is None else str(value).replace("_x000D_", "\r")


def _reads_as_shown(cell: Any, role: str) -> bool:
    if cell.value is None or cell.data_type in ("s", "b"):
        return True
    return cell.data_type == "n" and (role == "label" or cell.number_format in ("General", "@"))


def _check_for_false_blanks(source: Source, archive: ZipFile, title: str, header: Header) -> None:
    """Refuse merged cells and uncalculated formulas, which openpyxl streams as empty cells."""
    from openpyxl.utils import range_boundaries

    def refuse_among_the_pairs(reference: str, cause: str, min_rows: int = 1) -> None:
        left, top, right, bottom = range_boundaries(reference)
        in_use = any(left <= position + 1 <= right for position in header.columns.roles.values())
        if in_use and top > header.line and bottom - top + 1 >= min_rows:
            raise source.error(top, f"{reference} {cause}")

    with archive.open(_sheet_member(archive, title)) as stream:
        for _, element in ElementTree.iterparse(stream):
            tag = element.tag.rpartition("}")[2]
            if tag == "mergeCell":
                cause = "is one merged cell. Unmerge it, and give each row its own value."
                refuse_among_the_pairs(element.attrib["ref"], cause, min_rows=2)
            elif tag == "c" and _is_uncalculated(element):
                cause = "is a formula with no stored value. Open and save the workbook in Excel."
                refuse_among_the_pairs(element.attrib["r"], cause)
            elif tag == "row":
                element.clear()


def _is_uncalculated(cell: ElementTree.Element) -> bool:
    return cell.find("{*}f") is not None and not cell.findtext("{*}v") and cell.get("t") != "str"


def _sheet_member(archive: ZipFile, title: str) -> str:
    """The archive member that holds a sheet, which openpyxl keeps private."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).findall("{*}sheets/*")
    attributes = {sheet.get("name"): sheet.attrib for sheet in sheets}[title]
    link = [value for name, value in attributes.items() if name.endswith("}id")].pop()
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = {entry.get("Id"): entry.attrib["Target"] for entry in links}[link]
    return target[1:] if target.startswith("/") else f"xl/{target}"
