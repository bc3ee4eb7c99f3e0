import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_drift.datasets import load_nli

from .files import HEADER, ROWS, delimited, read, save, unquoted

TABLE = [HEADER, *ROWS]


@pytest.mark.parametrize("delimiter", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
def test_any_separator_line_end_and_quoting(write, delimiter, end, quoting):
    text = delimited(TABLE, delimiter=delimiter, lineterminator=end, quoting=quoting)
    assert read(write("a.csv", text)) == ROWS
    assert read(write("b.txt", "\ufeff" + text.removesuffix(end)), encoding="utf-8") == ROWS


def test_space_after_each_comma_is_not_text(write):
    path = write("a.csv", 'premise, hypothesis, label\nA dog., "Yes, a dog.", yes\n')
    assert read(path) == [("A dog.", "Yes, a dog.", "yes")]


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx"])
class TestRowsAroundTheData:
    def test_titles_gaps_index_and_repeated_header_are_counted(self, tmp_path, suffix):
        header, *rows = [("", *HEADER, ""), *[(n, *row, "") for n, row in enumerate(ROWS)]]
        title = [('"Premise and hypothesis',), ("Made", "on", "a", "Monday"), ()]
        table = [*title, header, rows[0], ("", " ", ""), header, *rows[1:]]
        path = save(tmp_path / f"a{suffix}", table)
        loaded = load_nli(path)
        assert read(path) == ROWS
        assert (list(loaded.frame), loaded.n_skipped, loaded.n_dropped) == (list(HEADER), 5, 0)

    def test_header_sorted_into_the_data_is_refused(self, tmp_path, suffix):
        with pytest.raises(ValueError, match=r" 1: this is a row of data, yet it is above"):
            load_nli(save(tmp_path / f"a{suffix}", [ROWS[0], *TABLE]))

    def test_totals_row_is_not_read_as_a_pair(self, tmp_path, suffix):
        with pytest.raises(ValueError, match=r" 3: this is a row of totals"):
            load_nli(save(tmp_path / f"a{suffix}", [HEADER, ("p", "h", 2), ("Total", "", 2)]))


@pytest.mark.parametrize(
    "rows",
    [
        ROWS,
        [('"Opens here', "h", "a"), ("between", "h", "b"), ('closes here"', "h", "c")],
        [('"Stop."', "h", "a"), ('A 5" nail', "h", "b")],
        [('"Stop," she said, "now"', '"', "a")],
    ],
)
def test_quotes_in_an_unquoted_tsv_stay_in_the_text(write, rows):
    assert read(write("a.tsv", unquoted([HEADER, *rows]))) == rows


@pytest.mark.parametrize(
    "text", ['"Stop."', "a, b", "a\tb", "two\nlines", "gap\n\nbetween", "\n", 'a "b"\r\nc']
)
@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0)])
def test_spreadsheet_quoting_in_a_tsv_is_removed(write, text, order):
    needs_quotes = '"' + text.replace('"', '""') + '"'
    table = [HEADER, (needs_quotes, "h", "a"), ("p", "h", "b")]
    path = write("a.tsv", unquoted([[row[at] for at in order] for row in table]))
    assert read(path) == [(text, "h", "a"), ("p", "h", "b")]


def test_tsv_that_reads_both_ways_needs_to_be_told(write):
    path = write("a.tsv", unquoted([HEADER, ("p", "h", "a"), ('"Stop."', "h", "b")]))
    with pytest.raises(ValueError, match=r"a\.tsv, line 3: .*quoted=False"):
        load_nli(path)
    assert read(path, quoted=False)[1][0] == '"Stop."'
    assert read(path, quoted=True)[1][0] == "Stop."


@given(st.lists(st.tuples(*[st.text('ab,; "', max_size=6)] * 2, st.just("y")), min_size=1))
def test_tsv_with_a_loose_quote_or_a_quoted_one_is_read_back(tmp_path_factory, rows):
    rows = [('A 5" nail', "h", "y"), *rows]
    path = save(tmp_path_factory.mktemp("tsv") / "a.tsv", [HEADER, *rows])
    assert read(path) == rows
    official = [(*HEADER, "sentence1_parse"), *[(*row, "(S)") for row in rows]]
    path.write_text(unquoted(official))
    assert read(path) == rows


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("Yes, he did,h,a\n", "has 4 cells, and the header has 3"),
        ("p,h\n", "has 2 cells, and the header has 3"),
        ('"Stop,h,a\np,h,a\n', "opens with a quote"),
        ('"Stop" he said,h,a\n', "quoted=False"),
    ],
)
def test_broken_row_is_named_by_its_first_line(write, row, cause):
    path = write("a.csv", f'Title\npremise,hypothesis,label\n"two\nlines",h,a\n{row}')
    with pytest.raises(ValueError, match=f"a.csv, line 5: .*{cause}"):
        load_nli(path)


def test_file_without_a_header_shows_its_first_line(write):
    with pytest.raises(ValueError, match=r"line 1: .*'A dog,An animal,yes'.*no header.*names="):
        load_nli(write("a.csv", "A dog,An animal,yes\n"))


@pytest.mark.parametrize(("encoding", "line"), [("cp1252", 2), ("utf-16", 1)])
def test_another_encoding_is_one_argument(write, encoding, line):
    path = write("a.csv", delimited(TABLE).encode(encoding))
    with pytest.raises(ValueError, match=f"a.csv, line {line}: .*encoding='{encoding}'"):
        load_nli(path)
    assert read(path, encoding=encoding) == ROWS
