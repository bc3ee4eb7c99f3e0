"""What holds for every format."""

import bz2
import gzip
import json
import lzma

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sklearn_drift.datasets import load_nli

from .files import HEADER, ROWS, json_lines, read, save, save_table

SUFFIXES = [".csv", ".tsv", ".jsonl", ".parquet", ".arrow", ".feather", ".xlsx"]
COMPRESSORS = {".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    return tmp_path / f"pairs{request.param}"


def labelled(*labels):
    return [HEADER, *[("p", "h", label) for label in labels]]


def test_result_holds_texts_labels_and_the_other_columns(path):
    header = (" GENRE", "Hypothesis ", "sentence1_parse", "Gold Label", "PREMISE")
    rows = [(f"g{n}", h, "(S)", f" {y.upper()} ", p) for n, (p, h, y) in enumerate(ROWS)]
    loaded = load_nli(save(path, [header, rows[0], ("g", "h", "(S)", "-", "p"), *rows[1:]]))
    expected = pd.DataFrame(ROWS, columns=HEADER).assign(genre=["g0", "g1", "g2"])
    pd.testing.assert_frame_equal(loaded.frame, expected)
    pd.testing.assert_frame_equal(loaded.data, expected[["premise", "hypothesis"]])
    assert loaded.target.dtype == object
    assert loaded.target.tolist() == ["entailment", "neutral", "contradiction"]
    assert loaded.n_dropped == 1


@pytest.mark.slow
@pytest.mark.parametrize("suffix", SUFFIXES)
@given(data=st.data())
def test_what_is_written_is_read_back(tmp_path_factory, suffix, data):
    letters = st.sampled_from('""\',;|\t\n\r \\a0é😀\u2028') | st.characters(codec="utf-8")
    if suffix == ".xlsx":  # XML holds no control characters, and "=" opens a formula
        letters = letters.filter(lambda letter: letter.isprintable() and letter != "=")
    texts = st.text(letters, max_size=12) | st.sampled_from(["n/a", "None", "007", "NaN", "1.10"])
    labels = data.draw(st.sampled_from([["yes", "no"], [0, 1, 2]]))
    rows = data.draw(st.lists(st.tuples(texts, texts, st.sampled_from(labels)), min_size=1))
    path = save(tmp_path_factory.mktemp("round") / f"pairs{suffix}", [HEADER, *rows])
    assert read(path, quoted=True if suffix == ".tsv" else None) == rows


@pytest.mark.parametrize("compression", COMPRESSORS)
@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".jsonl"])
def test_text_formats_may_be_compressed(tmp_path, write, suffix, compression):
    packed = COMPRESSORS[compression](save(tmp_path / f"a{suffix}", [HEADER, *ROWS]).read_bytes())
    assert read(write(f"b{suffix}{compression}".upper(), packed)) == ROWS
    for damaged in (packed[:-9], b"plain text"):
        with pytest.raises(ValueError, match=f"c{suffix}{compression}: it is cut short"):
            load_nli(write(f"c{suffix}{compression}", damaged))


@pytest.mark.parametrize("suffix", [".parquet", ".arrow", ".feather", ".xlsx"])
def test_binary_file_cut_short_is_named(tmp_path, write, suffix):
    whole = save(tmp_path / f"a{suffix}", [HEADER, *ROWS]).read_bytes()
    with pytest.raises(ValueError, match=f"b{suffix}: it is cut short"):
        load_nli(write(f"b{suffix}", whole[:-30]))


def test_columns_can_be_named(path):
    save(path, [("premise", "B", "answer", "a", "label"), ("old", "h", "yes", "p", "other")])
    frame = load_nli(path, premise="A", hypothesis="b", label="Answer").frame
    assert frame.to_dict("records") == [
        {"premise": "p", "hypothesis": "h", "label": "yes", "premise.1": "old", "label.1": "other"}
    ]
    with pytest.raises(ValueError, match="found no premise and hypothesis"):
        load_nli(path)
    with pytest.raises(ValueError, match=r"no column is named 'gold'.*'answer'"):
        load_nli(path, hypothesis="b", label="gold")
    with pytest.raises(ValueError, match="cannot also be the hypothesis"):
        load_nli(path, hypothesis="premise")


def test_evidence_is_the_premise_wherever_it_stands(path):
    assert read(save(path, [("claim", "evidence", "label"), ("c", "e", "y")])) == [("e", "c", "y")]


def test_two_columns_for_one_role_are_refused(path):
    with pytest.raises(ValueError, match="several columns are named 'label'"):
        load_nli(save(path, [(*HEADER, "Label"), ("p", "h", "a", "b")]))


@pytest.mark.parametrize("rows", [[HEADER[:2], ("p", "h"), ("p", "h")], labelled(-1, -1)])
def test_unlabelled_file_keeps_its_rows(path, rows):
    loaded = load_nli(save(path, rows))
    assert (len(loaded.data), loaded.target, loaded.n_dropped) == (2, None, 0)


def test_integer_labels_stay_integers_until_named(path):
    loaded = load_nli(save(path, labelled(2, -1, 0, None)))
    assert (loaded.target.dtype, loaded.target.tolist(), loaded.n_dropped) == (np.int64, [2, 0], 2)
    for names in (["A", "b", " c"], np.array(["a", "b", "c"]), {2: "c", "0": "a"}):
        assert load_nli(path, label_names=names).target.tolist() == ["c", "a"]
    with pytest.raises(ValueError, match=r"(line|row) [12]: the label 2 has no name"):
        load_nli(path, label_names=["a", "b"])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ([1.0, "2.0", "0.0", "1.000e+00", "\uff12", float("nan"), "-1.0", " "], [1, 2, 0, 1, 2]),
        (["n/a", "None"], ["n/a", "none"]),
        (["007", "120"], ["007", "120"]),
        ([True, "FALSE"], ["true", "false"]),
        (["ni\u00e9", "nie\u0301", "\uff4e\uff49\u00e9"], ["ni\u00e9"] * 3),
        (["a", "a+", "a-"], ["a", "a+", "a-"]),
    ],
)
def test_label_spellings(write, written, expected):
    assert load_nli(write("a.jsonl", json_lines(labelled(*written)))).target.tolist() == expected


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        (["neutral", 1], "mix names and numbers"),
        ([1, 0.5], "a score"),
        (["1", "3,5"], "decimal comma"),
        ([1, 10**30], "an id"),
        (["a", ["a"]], "several labels"),
        (["a", {"a": 1}], "neither a name nor an integer"),
        (["neutral", "Neutral."], "another spelling of 'neutral'"),
        (["not_entailment", "not entailment"], "another spelling"),
    ],
)
def test_doubtful_labels_are_refused(write, written, cause):
    with pytest.raises(ValueError, match=f"a.jsonl, line 2: .*{cause}"):
        load_nli(write("a.jsonl", json_lines(labelled(*written))))


def test_label_names_can_mend_names(write):
    path = write("a.jsonl", json_lines(labelled("neutral", "neutral.", "N", 1)))
    mended = load_nli(path, label_names=dict.fromkeys(["neutral.", "n", 1], "neutral"))
    assert mended.target.tolist() == ["neutral"] * 4


@pytest.mark.parametrize("suffix", [".parquet", ".arrow"])
def test_hugging_face_metadata_names_the_labels(tmp_path, suffix):
    features = {"label": {"names": ["Entailment", "Neutral"], "_type": "ClassLabel"}}
    table = pa.table(
        {"premise": ["p"] * 3, "hypothesis": ["h"] * 3, "label": [1, -1, 0]},
        metadata={"huggingface": json.dumps({"info": {"features": features}})},
    )
    path = save_table(tmp_path / f"a{suffix}", table)
    assert load_nli(path).target.tolist() == ["neutral", "entailment"]
    assert load_nli(path, label_names=["x", "y"]).target.tolist() == ["y", "x"]


def test_categorical_frames_saved_by_pandas_and_polars(tmp_path):
    frame = pd.DataFrame(ROWS * 100, columns=HEADER).astype({"premise": "category"})
    frame.astype("category").to_parquet(tmp_path / "a.parquet")
    frame.to_feather(tmp_path / "b.feather")
    pl.from_pandas(frame).write_parquet(tmp_path / "c.parquet")
    pl.from_pandas(frame).write_ipc(tmp_path / "d.arrow")
    assert [read(path) for path in tmp_path.iterdir()] == [ROWS * 100] * 4


@pytest.mark.parametrize(("name", "place"), [("a.jsonl", "line"), ("a.parquet", "row")])
@pytest.mark.parametrize(("cell", "cause"), [(None, "is missing"), (7, "is not text")])
def test_cell_without_text_is_named(tmp_path, name, place, cell, cause):
    path = save(tmp_path / name, [("sentence1", "sentence2"), ("p", cell)])
    with pytest.raises(ValueError, match=f"{name}, {place} 1: .*'sentence2' {cause}"):
        load_nli(path)


def test_json_rows_may_differ_in_their_keys(write):
    text = (
        '{"premise": "p", "hypothesis": "h", "label": "a"}\n \r\n'
        '{"genre": "g", "label": "b", "hypothesis": "i", "premise": "q"}\r'
        '{"premise": "r", "hypothesis": "j"}\n'
        '{"sentence1": "s", "sentence2": "k", "gold_label": "c"}'
    )
    loaded = load_nli(write("a.jsonl", text))
    assert loaded.frame.fillna("").values.tolist() == [
        ["p", "h", "a", ""],
        ["q", "i", "b", "g"],
        ["s", "k", "c", ""],
    ]
    assert (loaded.n_dropped, loaded.n_skipped) == (1, 1)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"premise": "p", "hypoth', "not valid JSON"),
        ('[{"premise": "p", "hypothesis": "h"}]', "one whole JSON object"),
        ('{"premise": "p"}', "found no premise and hypothesis"),
        ('{"premise": "p", "hypothesis": "h", "premise": "q"}', "occurs more than once"),
        ('{"premise": "\\ud83d", "hypothesis": "h"}', "half of a character"),
    ],
)
def test_broken_json_line_is_named(write, line, cause):
    with pytest.raises(ValueError, match=f"a.jsonl, line 4: .*{cause}"):
        load_nli(write("a.jsonl", json_lines([HEADER, *ROWS]) + line))


def test_paths_that_hold_no_pairs(tmp_path, write):
    with pytest.raises(FileNotFoundError, match=r"absent\.csv"):
        load_nli(tmp_path / "absent.csv")
    for path, cause in [
        (tmp_path, "not a file"),
        (write("a.xls", "x"), "no format"),
        (write("a.parquet.gz", "x"), "no format"),
        (write("a.csv", "\n"), "is empty"),
        (write("b.csv", "premise,hypothesis\n"), "no rows"),
        (write("a.jsonl", ""), "no rows"),
    ]:
        with pytest.raises(ValueError, match=cause):
            load_nli(path)


@pytest.mark.parametrize(
    "option",
    [
        {"premise": 0},
        {"label_names": "abc"},
        {"label_names": [1]},
        {"quoted": "no"},
        {"max_bytes": 0},
    ],
)
def test_bad_options_are_named(write, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        load_nli(write("a.jsonl", json_lines([HEADER, *ROWS])), **option)
