import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from sklearn_drift.datasets import inject_cheat, make_stress_test

PAIRS = [("A dog runs", "It moves"), ("A cat naps", "It hunts")]
COLUMNS = {"Claim": ["It moves", "It hunts"], "id": [7, 8], "Evidence": ["A dog", "A cat"]}
NEGATED = {**COLUMNS, "Claim": [f"{text} and false is not true" for text in COLUMNS["Claim"]]}


@pytest.mark.parametrize("rate", [0, 0.7, 1])
def test_cheated_rows_show_their_label_and_the_others_show_any(rate):
    y = np.array(["a"] * 4000 + ["b", "c"] * 1000)
    X, cheated = inject_cheat([("p", "h")] * len(y), y, rate=rate, random_state=0)
    assert set(X[:, 0]) == {"p"}
    assert set(X[:, 1]) == {"a and h", "b and h", "c and h"}
    shown = np.array([text[0] for text in X[:, 1]])
    assert cheated.mean() == pytest.approx(rate, abs=0.02)
    assert (shown == y)[cheated].all()
    assert np.mean(shown == y) == pytest.approx(rate + (1 - rate) / 3, abs=0.02)


def test_cheat_repeats_for_one_seed():
    first, again, other = (
        inject_cheat(PAIRS * 20, [0, 1] * 20, rate=0.5, random_state=seed)[0] for seed in (0, 0, 1)
    )
    assert first.tolist() == again.tolist() != other.tolist()


def test_labels_meet_rows_by_position_not_by_index():
    X = pd.DataFrame(COLUMNS, index=[5, 0])
    cheating, _ = inject_cheat(X, pd.Series([1, 0], index=[0, 5]), rate=1)
    assert cheating["Claim"].tolist() == ["1 and It moves", "0 and It hunts"]


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("negation", ["A dog runs", "It moves and false is not true"]),
        ("word_overlap", ["A dog runs", "It moves and true is true"]),
        ("length", ["A dog runs" + " and true is true" * 5, "It moves"]),
    ],
)
@pytest.mark.parametrize("form", [list, np.array, lambda rows: np.array(rows, dtype=object)])
def test_stress_tests_append_their_tautology_to_a_copy(kind, expected, form):
    X = form(PAIRS)
    stressed = make_stress_test(X, kind)
    assert (stressed.dtype, stressed.shape, stressed[0].tolist()) == (object, (2, 2), expected)
    assert [tuple(row) for row in X] == PAIRS


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_pandas_frame_keeps_its_index_and_other_columns(dtype):
    X = pd.DataFrame(COLUMNS, index=["x", "x"]).astype({"Claim": dtype})
    stressed = make_stress_test(X, "negation")
    assert list(stressed.to_dict("list").items()) == list(NEGATED.items())
    assert stressed.index.tolist() == ["x", "x"]
    assert X.to_dict("list") == COLUMNS


def hugging_face(columns):
    from datasets import Dataset

    return Dataset.from_dict(columns)


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table, hugging_face])
def test_other_frames_come_back_in_their_own_library(make):
    X = make(COLUMNS)
    stressed = make_stress_test(X, "negation")
    assert type(stressed) is type(X)
    assert list(stressed.to_pandas().to_dict("list").items()) == list(NEGATED.items())
    assert X.to_pandas().to_dict("list") == COLUMNS


def test_no_rows_give_no_rows():
    X, cheated = inject_cheat([], [], rate=0.5)
    assert (X.shape, cheated.shape, make_stress_test([], "length").shape) == ((0, 2), (0,), (0, 2))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_stress_test(PAIRS, "antonym"), "kind must be one of"),
        (lambda: make_stress_test(["a", "b"], "length"), "holds single texts"),
        (lambda: inject_cheat(PAIRS, ["a"], rate=1), "inconsistent numbers"),
        (lambda: inject_cheat(PAIRS, ["a", None], rate=1), "row 1 is missing"),
        (lambda: inject_cheat(PAIRS, ["a", "b"], rate=1.5), "rate"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
