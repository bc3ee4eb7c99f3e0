"""The layouts in which the public data sets are distributed."""

import json

import pyarrow as pa
import pytest

from sklearn_drift.datasets import load_nli

from .files import delimited, read, unquoted

TREES = ["sentence1_binary_parse", "sentence2_binary_parse", "sentence1_parse", "sentence2_parse"]
PAIR = [*TREES, "sentence1", "sentence2"]
ANNOTATORS = [f"label{n}" for n in range(1, 6)]


def pair(premise, hypothesis):
    return ["( a , b )"] * 4 + [premise, hypothesis]


OFFICIAL = [
    ["gold_label", *PAIR, "pairID", *ANNOTATORS],
    ["neutral", *pair('"Wait', "n/a"), "1n", "neutral"],
    ["-", *pair("p", "h"), "2n", "neutral", "neutral", "entailment", "entailment", "contradiction"],
    ["entailment", *pair('"Go."', "It ends in a space "), "3e", "entailment", "", "", "", ""],
]
EXPECTED = [('"Wait', "n/a", "neutral"), ('"Go."', "It ends in a space ", "entailment")]


def test_official_rows_vary_in_width_and_use_no_quoting(write):
    path = write("snli.txt", unquoted(OFFICIAL))
    loaded = load_nli(path)
    assert read(path) == EXPECTED
    assert list(loaded.frame) == ["premise", "hypothesis", "label", "pairID", *ANNOTATORS]
    assert loaded.n_dropped == 1
    assert read(write("one.txt", unquoted([OFFICIAL[0], OFFICIAL[3]]))) == EXPECTED[1:]


def test_official_file_saved_again_by_a_spreadsheet(write):
    assert read(write("snli.txt", delimited(OFFICIAL, delimiter="\t"))) == EXPECTED


def test_glue_gold_label_is_the_last_cell(write):
    rows = [
        ["index", *PAIR, "label1", "gold_label"],
        ["0", *pair("p", "h"), "neutral", "neutral"],
        ["1", *pair("q", "i"), "neutral", "neutral", *["entailment"] * 4],
    ]
    assert read(write("a.tsv", unquoted(rows))) == [("p", "h", "neutral"), ("q", "i", "entailment")]


def read_naively(path):
    if path.suffix == ".arrow":
        names = ["entailment", "neutral", "contradiction"]
        with pa.ipc.open_stream(path.read_bytes()) as stream:
            rows = stream.read_all().to_pylist()
        return [(row["premise"], row["hypothesis"], names[row["label"]]) for row in rows]
    lines = path.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    if path.suffix == ".jsonl":
        rows = [json.loads(line) for line in lines]
    else:
        header, *cells = [line.split("\t") for line in lines]
        rows = [dict(zip(header, row, strict=False)) | {header[-1]: row[-1]} for row in cells]
    if "premise" in rows[0]:
        return [(row["premise"], row["hypothesis"], row["label"]) for row in rows]
    return [(row["sentence1"], row["sentence2"], row.get("gold_label")) for row in rows]


def test_every_real_layout_gives_exactly_its_rows(shared_data):
    paths = [path for path in (shared_data / "layouts").rglob("*") if path.is_file()]
    assert len(paths) >= 22
    for path in paths:
        rows = read_naively(path)
        kept = [row for row in rows if row[2] not in ("-", -1)]
        loaded = load_nli(path)
        labels = [None] * len(kept) if loaded.target is None else loaded.target.tolist()
        assert list(zip(*loaded.data.values.T, labels, strict=True)) == kept, path
        assert loaded.n_dropped == len(rows) - len(kept), path
        assert not set(TREES) & set(loaded.frame), path


@pytest.mark.parametrize(("name", "n_rows"), [("snli_dev", 9842), ("mnli_dev_matched", 9815)])
def test_real_dev_sets_are_whole(shared_data, name, n_rows):
    X, y = load_nli(shared_data / f"{name}.jsonl.gz", return_X_y=True)
    assert (len(X), set(y)) == (n_rows, {"contradiction", "entailment", "neutral"})
