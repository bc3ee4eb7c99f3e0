"""Columns that the file does not name: some of them, or all."""

import pandas as pd
import pytest

from sklearn_drift.datasets import load_nli, load_texts

from .files import HEADER, ROWS, delimited, read, save, unquoted

GRIDS = [".csv", ".tsv", ".xlsx"]


@pytest.mark.parametrize("suffix", GRIDS)
@pytest.mark.parametrize(
    "header",
    [
        ("label", "text", "", ""),
        ("label", "text", "", "id"),
        ("label", "text", "Unnamed: 2", "Unnamed: 3"),
    ],
)
def test_a_text_that_spills_into_a_column_with_no_name_is_refused(tmp_path, suffix, header):
    whole, spilt = ("ok", "At noon", " ", ""), ("junk", "Good news", " you won", " call now")
    path = save(tmp_path / f"a{suffix}", [header, whole, spilt, whole, spilt])
    with pytest.raises(ValueError, match=r" 3: .* no name \(rows like it: 2\)"):
        load_texts(path)
    assert load_texts(save(path, [header, whole])).data.tolist() == ["At noon"]


@pytest.mark.parametrize("suffix", [".jsonl", ".parquet"])
def test_an_empty_key_is_a_column_with_no_name(tmp_path, suffix):
    rows = [("label", "text", ""), (0, "a", None), (1, "b", "c")]
    with pytest.raises(ValueError, match=r" 2: .* no name"):
        load_texts(save(tmp_path / f"a{suffix}", rows))


def test_a_cell_right_of_a_sheets_header_is_refused_even_alone_in_its_row(tmp_path):
    rows = [HEADER, ROWS[0], (None, None, None, None, None, "lost")]
    with pytest.raises(ValueError, match=r"row 3: .* no name"):
        read(save(tmp_path / "a.xlsx", rows))


def test_an_index_that_was_saved_twice_is_read(tmp_path):
    path = tmp_path / "a.csv"
    pd.DataFrame(ROWS, columns=HEADER).rename_axis("Unnamed: 0").reset_index().to_csv(path)
    assert read(path) == ROWS


@pytest.mark.parametrize("suffix", GRIDS)
def test_a_file_with_no_header_is_read_only_with_names(tmp_path, suffix):
    path = save(tmp_path / f"a{suffix}", ROWS)
    assert read(path, names=HEADER) == ROWS
    assert read(path, names=pd.Index(["h", "p", "label"]), premise="p", hypothesis="h") == [
        (hypothesis, premise, label) for premise, hypothesis, label in ROWS
    ]
    with pytest.raises(ValueError, match=r"no header.*names="):
        load_nli(path)


@pytest.mark.parametrize("delimiter", ",;\t|")
def test_any_separator_with_no_header(write, delimiter):
    path = write("a.csv", "\ufeff\n" + delimited(ROWS, delimiter=delimiter))
    assert read(path, names=HEADER) == ROWS


def test_a_comma_in_the_first_text_is_not_taken_for_the_separator(write):
    path = write("a.csv", "ham;Fine, see you\nspam;Win\n")
    assert load_texts(path, names=["label", "text"]).data.tolist() == ["Fine, see you", "Win"]


def test_colas_layout(write):
    rows = [
        ("ab1", "1", "", '"Go, she said.'),
        ("ab1", "0", "*", "Went, she."),
        ("c", "1", "", 'A"'),
    ]
    names = ["source", "label", "mark", "sentence"]
    loaded = load_texts(write("train.tsv", unquoted(rows)), names=names)
    assert loaded.frame.to_numpy().tolist() == [[t, int(y), s, m] for s, y, m, t in rows]


def test_the_sms_corpus_layout(write):
    rows = [("ham", "Fine, see you"), ("spam", '"Win now'), ("ham", "Call, text, or write")]
    path = write("SMSSpamCollection", unquoted([*rows, rows[0]]))
    X, y = load_texts(path, names=["label", "text"], return_X_y=True)
    assert list(zip(y, X, strict=True)) == [*rows, rows[0]]
    with pytest.raises(ValueError, match=r"Line 3 was taken for the header.*names="):
        load_texts(path)


@pytest.mark.parametrize(
    ("name", "text", "names", "message"),
    [
        ("a.tsv", "1\ta\tb\n", ["label", "text"], "line 1: the row has 3 cells, and names= has 2"),
        ("a.csv", "1,a\n0,b,c\n", ["label", "text"], "line 2: the row has 3 cells"),
        ("a.csv", "text,label\na,b\n", ["label", "text"], "line 1: this is a header"),
        ("a.csv", "Messages,\nham,a\n", ["label", "text"], "line 1: this is a header or title"),
        ("a.csv", "a;b,c\nd;e,f\n", ["label", "text"], "',' or ';' could be the separator"),
        ("a.csv", "Yes, sir\n", ["text"], "line 1: the row has 2 cells"),
        ("a.csv", "1,a\n", ["label", "review"], r"found no text .*\['label', 'review'\]"),
        ("a.csv", "1,a\n", "text", "names must be a list"),
        ("a.csv", "1,a\n", {"label", "text"}, "names must be a list"),
        ("a.csv", "1,a\n", [0, 1], "names must be a list"),
        ("a.csv", "", ["text"], "it has no rows"),
        ("a.jsonl", '{"text": "a"}\n', ["text"], "names= is only for"),
    ],
)
def test_names_that_do_not_fit_are_refused(write, name, text, names, message):
    with pytest.raises(ValueError, match=message):
        load_texts(write(name, text), names=names)
