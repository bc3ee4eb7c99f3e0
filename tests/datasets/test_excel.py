import datetime
import re
import sys
from zipfile import ZipFile

import pytest

from sklearn_drift.datasets import load_nli

from .files import HEADER, ROWS, read, workbook


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.xlsx"


def edit_sheet(path, pattern, replacement):
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = "xl/worksheets/sheet1.xml"
    members[name], count = re.subn(pattern, replacement, members[name])
    assert count
    with ZipFile(path, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def test_the_sheet_with_pairs_is_found_and_two_must_be_told_apart(path):
    book = workbook([HEADER, *ROWS])
    book.create_sheet("Notes", 0).append(["Read me"])
    other = book.create_sheet("Test")
    for row in (HEADER, ROWS[0]):
        other.append(row)
    book.save(path)
    with pytest.raises(ValueError, match=r"\['Sheet', 'Test'\] all hold data.*sheet="):
        load_nli(path)
    assert read(path, sheet="Test") == ROWS[:1]
    with pytest.raises(ValueError, match="no sheet is named 'Dev'"):
        load_nli(path, sheet="Dev")
    other.sheet_state = "hidden"
    book.save(path)
    assert read(path) == ROWS


def test_plain_numbers_blanks_and_line_breaks_read_as_shown(path):
    workbook([HEADER, (42, None, 1), ("a_x000D_\nb", 1.5, 0)]).save(path)
    assert read(path) == [("42", "", 1), ("a\r\nb", "1.5", 0)]


@pytest.mark.parametrize(
    ("value", "number_format", "cause"),
    [
        (7, "000", "formatted number"),
        (datetime.date(2024, 1, 2), "d-mmm", "a date"),
        ("#NAME?", "General", "an error"),
        ("=A1", "General", "formula with no stored value"),
    ],
)
def test_cell_that_would_read_differently_than_it_shows_is_refused(
    path, value, number_format, cause
):
    book = workbook([HEADER, ("p", value, "a")])
    book.active["B2"].number_format = number_format
    book.save(path)
    with pytest.raises(ValueError, match=f"a.xlsx, row 2: .*B2.*{cause}"):
        load_nli(path)


def test_formula_gives_its_stored_value(path):
    workbook([HEADER, ("p", "=A2", "a")]).save(path)
    edit_sheet(path, rb'<c r="B2">.*?</c>', b'<c r="B2" t="str"><f>A2</f><v>p</v></c>')
    assert read(path) == [("p", "p", "a")]


def test_merged_title_is_fine_but_a_merged_premise_is_refused(path):
    book = workbook([("Title",), HEADER, *ROWS])
    book.active.merge_cells("A1:C1")
    book.save(path)
    assert read(path) == ROWS
    book.active.merge_cells("A3:A5")
    book.save(path)
    with pytest.raises(ValueError, match="row 3: A3:A5 is one merged cell"):
        load_nli(path)


def test_wrong_stored_size_hides_no_rows(path):
    workbook([HEADER, *ROWS]).save(path)
    edit_sheet(path, rb'ref="A1:C4"', b'ref="A1:B2"')
    assert read(path) == ROWS


def test_damage_inside_a_sheet_names_the_file(path):
    workbook([HEADER, ("p", "h", 1)]).save(path)
    edit_sheet(path, rb"<v>1</v>", b"<v>one</v>")
    with pytest.raises(ValueError, match=r"a\.xlsx: it is cut short, damaged"):
        load_nli(path)


def test_missing_extra_is_named(path, monkeypatch):
    workbook([HEADER, *ROWS]).save(path)
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"'excel' extra"):
        load_nli(path)
