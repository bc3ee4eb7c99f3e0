from collections import namedtuple

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sklearn_drift._text import as_pairs, as_texts

ROWS = [["A dog runs.", "n/a"], ["", "猫 🐈"]]
COLUMNS = {"id": [1, 2], "Hypothesis": ["n/a", "猫 🐈"], " PREMISE": ["A dog runs.", ""]}
Claim = namedtuple("Claim", "claim evidence")


@pytest.mark.parametrize(
    "X",
    [
        ROWS,
        tuple(map(tuple, ROWS)),
        np.array(ROWS),
        np.array(ROWS, dtype=object),
        pd.Series(map(tuple, ROWS), index=[7, 3]),
        pd.DataFrame(ROWS),
        pd.DataFrame(ROWS, columns=["sentence1", "sentence2"]),
        pd.DataFrame(COLUMNS, index=["b", "a"]),
        pd.DataFrame(COLUMNS).astype("category"),
        pd.DataFrame(COLUMNS).astype("string[pyarrow]"),
        pd.DataFrame(COLUMNS).to_dict("records"),
        pl.DataFrame(COLUMNS),
        pa.table(COLUMNS),
        datasets.Dataset.from_dict(COLUMNS),
        [Claim(claim=hypothesis, evidence=premise) for premise, hypothesis in ROWS],
    ],
    ids=lambda X: type(X).__name__,
)
def test_every_form_of_pairs_reads_the_same(X):
    texts = as_texts(X)
    assert texts.tolist() == ROWS
    assert texts.dtype == object


@pytest.mark.parametrize(
    "X",
    [
        ["a", "b"],
        np.array([["a"], ["b"]]),
        pd.Series(["a", "b"], index=[1, 0]),
        pl.Series(["a", "b"]),
        pd.DataFrame({"comment": ["a", "b"]}),
        pd.DataFrame({"label": ["x", "y"], "Text": ["a", "b"]}),
    ],
)
def test_every_form_of_single_texts_reads_the_same(X):
    assert as_texts(X).tolist() == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ("one text", "single string"),
        (("a premise", "a hypothesis"), r'\[\("a premise", "a hypothesis"\), ...\]'),
        ({"premise": ["a"], "hypothesis": ["b"]}, "dict"),
        ([("a", "b"), ("c", None)], "Row 1 of X, column 'hypothesis', is missing"),
        (pd.DataFrame({"evidence": ["a", None], "claim": ["b", "c"]}), "Row 1 .* 'evidence'"),
        ([("a", 7)], "Row 0 .* not text: it holds the int 7"),
        ([("a", "b"), "ab"], "Row 1 of X is not of the same form"),
        ([("a", "b", "c")], "3 values each"),
        ([("a", "x" * 1_000_001)], "1,000,001 characters"),
        (pd.DataFrame({"q": ["a"], "a": ["b"]}), r"columns \['q', 'a'\] .*premise/hypothesis"),
        (pd.DataFrame({"text": ["a"], "hypothesis": ["b"]}), "Cannot tell which"),
        (pd.DataFrame([["a", "b", "c"]], columns=["premise", "Premise", "hypothesis"]), "several"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_is_not_pairs_is_refused_with_the_cause(X, message):
    with pytest.raises(ValueError, match=message):
        as_pairs(X, "A model")


@pytest.mark.parametrize(
    "names", [["sentence", "label"], ["label", "input_ids"], ["idx", "review"]]
)
def test_the_remedy_does_not_guess_which_column_is_a_text(names):
    with pytest.raises(ValueError, match=r"named 'text'\. Rename") as info:
        as_texts(pd.DataFrame([["a", "b"]], columns=names))
    assert [str(info.value).count(repr(name)) for name in names] == [1, 1]  # only in the list


def test_transformers_own_form_of_a_pair_is_a_pair():
    assert as_texts([{"text_pair": "b", "text": "a", "id": 1}]).tolist() == [["a", "b"]]
    assert as_texts([{"text": "a", "id": 1}]).tolist() == [["a"]]
