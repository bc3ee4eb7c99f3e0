import datasets
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.linear_model import LinearRegression
from sklearn.svm import LinearSVC

from sklearn_drift import BiasProduct, ColumnsOnly, HypothesisOnly, TermsOnly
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
