import tracemalloc
from types import SimpleNamespace

import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array, random_array
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.svm import LinearSVC

from sklearn_drift import BiasProduct, ColumnsOnly, HypothesisOnly, LinearChoice, TermsOnly
from sklearn_drift.feature_extraction import TermsExtractor
from sklearn_drift.inspection import BiasDisplay, audit_bias, shortcut_reliance

TABLE = pd.DataFrame({"site": [0, 1] * 200, "age": np.arange(400) / 7}, index=np.arange(400)[::-1])
SITE = TABLE["site"].to_numpy()


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype({"site": "category"}),
        pl.from_pandas,
        lambda X: pa.Table.from_pandas(X, preserve_index=False),
        lambda X: datasets.Dataset.from_pandas(X, preserve_index=False),
        np.asarray,
        lambda X: X.to_numpy().tolist(),
        lambda X: csr_array(X.to_numpy()),
    ],
    ids=["pandas", "polars", "Arrow", "datasets", "numpy", "lists", "sparse"],
)
def test_a_model_of_one_column_flips_with_it_and_with_no_other(convert):
    X = convert(TABLE)
    model = ColumnsOnly(0).fit(X, SITE)
    found = shortcut_reliance(model, X)
    assert found["changed"].tolist() == [1, 0]
    assert found["n_rows"].tolist() == [pytest.approx(200, abs=30), pytest.approx(400, abs=5)]
    assert found["mean_shift"].tolist() == pytest.approx([np.ptp(model.predict_proba(X)[:, 1]), 0])
    assert model.score(X, SITE) == 1  # X is as it was


def test_a_regressors_shift_is_in_its_own_units_and_one_with_no_probabilities_has_none():
    model = LinearRegression().fit(TABLE, 3 * SITE + TABLE["age"])
    assert shortcut_reliance(model, TABLE, columns="site")["mean_shift"].item() == pytest.approx(3)
    found = shortcut_reliance(LinearSVC().fit(TABLE, SITE), TABLE, columns=[0])
    assert found.loc["site", "changed"] == 1
    assert np.isnan(found.loc["site", "mean_shift"])


class Listening:
    classes_ = (0, 1)

    def predict(self, X):
        self.heard = X
        return np.zeros(len(X))


@pytest.mark.parametrize(
    ("terms", "text", "swapped"),
    [
        (["cat", "dog"], "A Cat, a DOG's bobcat.", "A Dog, a CAT's bobcat."),
        (["cat*", "dog*"], "İ: cats and a catty one", "İ: dogs and a dog one"),
        (["new york", "new"], "In NEW  York, new.", "In New, new york."),
        (["แมว", "หมา"], "ฉันรักแมวมาก", "ฉันรักหมามาก"),
    ],
)
def test_each_term_is_swapped_and_all_else_is_kept(terms, text, swapped):
    model = Listening()
    assert shortcut_reliance(model, [text, "none"], terms=terms).loc["terms", "n_rows"] == 1
    assert model.heard == [swapped]


@pytest.mark.parametrize(
    "convert",
    [
        pd.Series,
        lambda texts: pd.DataFrame({"id": range(len(texts)), "text": texts}),
        lambda texts: [(text, "so") for text in texts],
        lambda texts: [{"premise": "so", "hypothesis": text} for text in texts],
        lambda texts: pl.DataFrame({"text": texts}),
    ],
)
def test_a_model_of_the_terms_flips_with_them(convert):
    X = convert(["the cat", "the dog", "a fox"] * 10)
    model = TermsOnly(["cat", "dog"]).fit(X, [1, 0, 0] * 10)
    found = shortcut_reliance(model, X, terms=["cat", "dog"])
    assert found.loc["terms", ["n_rows", "changed"]].tolist() == [20, 1]


@pytest.mark.parametrize(
    ("X", "given", "message"),
    [
        (TABLE, {"columns": ["sight"]}, "no column 'sight'"),
        (["a cat"], {}, "pass terms"),
        (["a cat"], {"terms": ["cat", "Cat"]}, "two or more"),
        (["a cat"], {"terms": ["cat"], "how": "mask"}, "how must be"),
        (TABLE, {"by_term": True}, "need terms"),
        ([{"options": ["a", "b"]}], {}, "pass terms"),
        ([{"options": ["a", "b"]}], {"columns": "options"}, "another row's options"),
    ],
)
def test_bad_input_is_named(X, given, message):
    with pytest.raises(ValueError, match=message):
        shortcut_reliance(Listening(), X, **given)


def test_the_audits_cues_are_those_that_its_bias_models_name():
    texts, y = ["they saw the New Yorkers", "a fox ran"] * 30, [1, 0] * 30
    named = TermsOnly(["new york*", "absent"])
    assert audit_bias(texts, y, named).cues["cue"].tolist() == ["new york*"]
    assert BiasDisplay.from_estimator(named, texts, y).cues["cue"].tolist() == ["new york*"]
    assert "they" in audit_bias(texts, y).cues["cue"].tolist()
    table = pd.DataFrame({"premise": texts, "hypothesis": texts, "a": y, "b": y})
    assert set(audit_bias(table, y, ColumnsOnly(3)).cues["column"]) == {"b"}
    both = BiasProduct([("a", ColumnsOnly("a")), ("words", HypothesisOnly())])
    assert set(audit_bias(table, y, [both, named]).cues["column"]) == {"a", "hypothesis", "terms"}


@pytest.mark.parametrize(
    ("text", "left"),
    [("Cat and a cat.", "and a."), ("a cat sat", "a sat"), ("a bobcat's CAT's", "a bobcat's's")],
)
def test_a_term_is_deleted_with_one_space(text, left):
    model = Listening()
    shortcut_reliance(model, [text], terms=["cat"], how="delete")
    assert model.heard == [left]


def test_each_term_gets_its_own_row_and_direction():
    X, y = ["the cat", "the dog", "a fox"] * 10, np.array(["purr", "bark", "other"] * 10)
    model = TermsOnly(["cat", "dog"]).fit(X, y)
    found = shortcut_reliance(
        model, X, terms=["cat", "dog", "fox", "elk"], how="delete", by_term=True
    )
    assert found["toward"].to_dict() == {"cat": "purr", "dog": "bark", "fox": None, "elk": None}
    assert found["n_rows"].tolist() == [10, 10, 10, 0]
    moved = abs(np.subtract(*model.predict_proba(["the cat", "the"]))).sum() / 2
    assert found.loc["cat", "mean_shift"] == pytest.approx(moved)
    swapped = shortcut_reliance(model, X, terms=["cat", "dog"], by_term=True)
    assert swapped["toward"].tolist() == ["purr", "bark"]


@pytest.mark.parametrize("model", [MultiOutputClassifier(LogisticRegression()), ColumnsOnly([0])])
def test_with_several_labels_the_shift_is_that_of_the_label_that_moves(model):
    X, Y = TABLE[["site"]], np.c_[SITE, np.arange(400) < 200]
    found = shortcut_reliance(model.fit(X, Y), X)
    alone = ColumnsOnly([0]) if isinstance(model, ColumnsOnly) else LogisticRegression()
    moved = np.ptp(alone.fit(X, SITE).predict_proba(X)[:, 1])
    assert found.iloc[0, 1:].tolist() == pytest.approx([1, moved], abs=1e-3)


@pytest.mark.parametrize(
    "convert", [list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, datasets.Dataset.from_list]
)
def test_a_term_is_changed_in_the_options_of_choices(convert):
    rows = [["no", "yes sir"], ["sorry no", "a", "b"], ["c", "d"]] * 5
    X = convert([{"prompt": str(n), "options": each} for n, each in enumerate(rows)])
    model = LinearChoice(TermsExtractor(["sir", "sorry"])).fit(X, [1, 1, 0] * 5)
    found = shortcut_reliance(model, X, terms=["sir", "sorry"], how="delete", by_term=True)
    assert found["toward"].to_dict() == {"sir": "chosen", "sorry": "rejected"}
    assert found.loc["sir", "mean_shift"] == pytest.approx(model.predict_proba(X)[0, 1] - 0.5)
    assert shortcut_reliance(model, X)["mean_shift"].to_dict() == {"prompt": 0}


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({}, "with predict"),
        ({"predict": lambda X: [{"label": "a", "score": 1.0}] * len(X)}, "transformers pipeline"),
        ({"predict": lambda X: [0]}, "1 predictions for 2 rows"),
        ({"predict": lambda X: [0.5, np.nan]}, "NaN in row 1"),
        ({"predict": lambda X: [0, 1], "predict_proba": lambda X: [[3, -1]] * 2}, "sum to 1"),
        ({"predict": lambda X: [[0, 2]] * 2, "classes_": [[0, 1], [0, 2]]}, "matrix of 0 and 1"),
    ],
)
def test_what_a_model_returns_is_checked(methods, message):
    with pytest.raises(ValueError, match=message):
        shortcut_reliance(SimpleNamespace(**methods), ["a cat", "a dog"], terms=["cat", "dog"])


def test_a_sparse_matrix_is_not_made_dense():
    X = random_array((20_000, 50), density=0.002, format="csr", rng=0)
    tracemalloc.start()
    try:
        shortcut_reliance(SimpleNamespace(predict=lambda X: X.sum(axis=1)), X)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 8 * 20_000 * 50 / 2
