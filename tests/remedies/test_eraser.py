import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

import sklearn_drift as sd
from sklearn_drift.inspection import find_shortcuts

TABLE = {"age": [30, 50, 41, 90], "site": ["a", "b", "b", None], "scan": [0.1, 0.2, 0.3, 0.4]}
COLUMNS = sd.ColumnsOnly(["site", "age"])


def erased(bias, X):
    return sd.ShortcutEraser(bias).fit_transform(X)


@pytest.mark.parametrize(
    ("text", "left"),
    [
        ("A Horror film", "A film"),
        ("Horror films", "films"),
        ("Pure horror.", "Pure."),
        ("(horror film)", "(film)"),
        ("zombies and horrors", "and horrors"),
        ("new new york york city", "city"),
        ("horror", ""),
    ],
)
def test_terms_go_with_one_space(text, left):
    assert erased(sd.TermsOnly(["horror", "zombie*", "new york"]), [text]) == [left]


def test_texts_pairs_and_choices_keep_their_form():
    bias = sd.TermsOnly(["not"])
    assert erased(bias, [("not hot", "is not")]) == [["hot", "is"]]
    assert erased(bias, pd.Series(["not hot"], [7])).to_dict() == {7: "hot"}
    frame = pl.DataFrame({"id": ["not"], "text": ["not hot"]})
    assert erased(bias, frame).rows() == [("not", "hot")]
    choices = [{"prompt": "why not", "options": ["not so", "so"]}]
    chooser = sd.LinearChoice(sd.feature_extraction.TermsExtractor(["not"]))
    assert erased(chooser, choices) == [{"prompt": "why not", "options": ["so", "so"]}]


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame])
def test_columns_become_constants_of_their_type_and_may_be_absent(make):
    X, eraser = make(TABLE), sd.ShortcutEraser(COLUMNS)
    whole = eraser.fit_transform(X)
    assert eraser.constants_ == {"site": "b", "age": 41}
    assert (list(whole["age"]), list(whole["site"])) == ([41] * 4, ["b"] * 4)
    assert (list(whole.dtypes), list(X["age"])) == (list(X.dtypes), TABLE["age"])
    assert eraser.transform(X[["scan"]]).equals(whole)
    for other in (pd.DataFrame, pl.DataFrame):
        assert eraser.transform(other({"scan": [0.5]})).to_numpy().tolist() == [[41, "b", 0.5]]
    with pytest.raises(ValueError, match="did not see: \\['Site'\\]"):
        eraser.transform(make({"scan": [0.5], "Site": ["a"]}))


def test_categories_and_the_index_stay():
    X = pd.DataFrame(TABLE, [9, 3, 3, 1]).astype({"site": "category"})
    found = sd.ShortcutEraser(COLUMNS).fit(X).transform(X[["scan"]])
    assert found["site"].dtype == X["site"].dtype
    assert found["site"].to_dict() == {9: "b", 3: "b", 1: "b"}


def test_arrays_go_by_position_and_a_sparse_one_stays_sparse():
    X, bias = np.arange(9.0).reshape(3, 3), sd.ColumnsOnly(-1)
    assert_array_equal(erased(bias, X), np.c_[X[:, :2], [5] * 3])
    assert_array_equal(erased(bias, csr_array(X)).toarray(), X * [1, 1, 0])
    assert X[0, 2] == 2
    with pytest.raises(ValueError, match="Only a column that has a name may be absent"):
        sd.ShortcutEraser(bias).fit(X).transform(X[:, :2])


def test_a_suspects_words_go_only_from_the_text_where_they_were_found():
    rng = np.random.default_rng(0)
    words = rng.choice(["not", "so"], (300, 2))
    X = pd.DataFrame({"premise": "it is " + words[:, 0], "hypothesis": words[:, 1] + " very hot"})
    X["site"] = rng.choice(["a", "b"], 300)
    risk = 0.1 + 0.5 * (words[:, 1] == "not") + 0.3 * (X["site"] == "a")
    found = find_shortcuts(risk.to_numpy(), X, encoder=None, verbose=0)
    left = erased(found.bias(0, 1), X)
    assert left["premise"].tolist() == X["premise"].tolist()
    assert "very hot" in set(left["hypothesis"])
    assert left["site"].nunique() == 1


def test_a_bias_model_that_names_nothing_is_refused_and_a_product_is_erased_in_part():
    with pytest.raises(ValueError, match="cannot erase the hypothesis alone"):
        erased(sd.HypothesisOnly(), [("a", "b")])
    both = sd.BiasProduct([("a", sd.WordOverlap()), ("b", sd.TermsOnly(["not"]))])
    assert erased(both, [("not a", "b")]) == [["a", "b"]]
