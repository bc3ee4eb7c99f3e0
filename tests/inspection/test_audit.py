import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.sparse import csr_array
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier

from sklearn_drift import ColumnsOnly, HypothesisOnly
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.inspection import audit_bias

AB = ["a"] * 30 + ["b"] * 30


def first_cues(audit):
    return audit.cues.groupby("label")["cue"].first().to_dict()


@pytest.mark.slow
def test_snli_contradictions_are_given_away_by_nobody_and_sleeping(shared_data):
    snli = pd.read_json(shared_data / "snli_train.jsonl.gz", lines=True)
    cues = audit_bias(snli, snli.label, DummyClassifier()).cues
    assert {"nobody", "sleeping"} <= set(cues.cue[cues.label == "contradiction"][:5])


@pytest.mark.parametrize("form", [lambda X: X, np.asarray, lambda X: pl.from_pandas(X)[:, ::-1]])
def test_pairs_are_tried_with_the_hypothesis_and_the_overlap(form):
    X, y = make_biased_nli(300, random_state=0)
    audit = audit_bias(form(X), y, cv=2)
    assert list(audit.summary.index) == ["HypothesisOnly", "WordOverlap"]
    assert audit.summary.accuracy["HypothesisOnly"] > 0.85
    assert audit.cues.cue.tolist() == ["actually", "clearly", "indeed"]


def test_data_without_a_shortcut_shows_none():
    audit = audit_bias(*make_biased_nli(600, bias_rate=0, random_state=0), HypothesisOnly())
    assert audit.summary.bits_gained.item() < 0.01
    assert audit.cues.empty
    assert "No word or value" in repr(audit)


@pytest.mark.parametrize(
    "form", [lambda X: X.set_index(X.index[::-1] // 2), pl.from_pandas, pa.table]
)
def test_a_tables_columns_are_ranked(make_table, form):
    X, y = make_table(400)
    audit = audit_bias(form(X), y, cv=2)
    assert list(audit.summary.index) == ["site", "signal", "noise"]
    assert first_cues(audit) == {"ill": "south", "well": "north"}
    assert set(audit.cues.column) == {"site", "signal"}


def test_an_arrays_columns_are_numbered(make_table):
    X, y = make_table(400)
    assert list(audit_bias(X.to_numpy(), y, cv=2).summary.index) == ["x2", "x1", "x0"]


@pytest.mark.parametrize("form", [list, pd.Series, lambda texts: pd.DataFrame({"text": texts})])
def test_single_texts_are_tried_by_words_and_by_length(form):
    audit = audit_bias(form(["so good, so very good"] * 30 + ["bad"] * 30), AB, cv=2)
    assert audit.summary.accuracy.to_dict() == {"text: words": 1, "text: length": 1}
    good = audit.cues.set_index("cue").loc["good"]
    assert (good.label, good["count"]) == ("a", 30)


def test_free_text_in_a_table_is_read_by_words():
    notes = [f"{label}x number {row}" for row, label in enumerate(AB)]
    audit = audit_bias(pd.DataFrame({"note": [None, *notes[1:]], "ward": "west wing"}), AB, cv=2)
    assert set(audit.summary.index) == {"note: words", "note: length", "ward"}
    assert first_cues(audit) == {"a": "ax", "b": "bx"}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_summary_agrees_with_scikit_learn(n_classes):
    rng = np.random.default_rng(0)
    y = np.minimum(rng.integers(4, size=200), n_classes - 1)
    X = y[:, None] + rng.normal(size=(200, 1))
    proba = cross_val_predict(LogisticRegression(), X, y, cv=KFold(4), method="predict_proba")
    prior = DummyClassifier().fit(X, y)
    expected = {
        "accuracy": accuracy_score(y, proba.argmax(axis=1)),
        "baseline_accuracy": prior.score(X, y),
        "auc": roc_auc_score(y, proba[:, 1] if n_classes == 2 else proba, multi_class="ovr"),
        "bits_gained": (log_loss(y, prior.predict_proba(X)) - log_loss(y, proba)) / np.log(2),
    }
    summary = audit_bias(X, y, [LogisticRegression()] * 2, cv=KFold(4).split(X)).summary
    assert list(summary.index) == ["LogisticRegression-1", "LogisticRegression-2"]
    assert summary.iloc[1].to_dict() == pytest.approx(expected)


def test_a_model_that_memorises_gains_nothing(make_table):
    X, y = make_table(400)
    summary = audit_bias(X[["noise"]], y, {"tree": DecisionTreeClassifier()}).summary
    assert summary.auc["tree"] < 0.6


def test_a_cues_figures_are_counts_of_rows():
    cue = audit_bias(pd.DataFrame({"c": ["x"] * 32 + ["y"] * 28}), AB, cv=2).cues.iloc[0]
    bits = 30 * np.log2((30 / 32) / 0.5) + 2 * np.log2((2 / 32) / 0.5)
    assert cue.tolist() == ["a", "c", "x", 32, 30 / 32, 0.5, pytest.approx(bits)]


@pytest.mark.parametrize(
    ("cells", "cue"),
    [
        ([None] * 30 + ["x"] * 30, "(missing)"),
        (pd.array([None] * 30 + [1] * 30, dtype="Int64"), "(missing)"),
        ([7] * 30 + list(range(100, 130)), "7"),
        ([7.0] * 30 + [np.nan] * 30, "7"),
        ([0.5] * 30 + [1.5] * 30, "0.5"),
        ([True] * 30 + [False] * 30, "True"),
        (pd.Categorical(["x"] * 30 + ["y"] * 30, categories=list("xyz")), "x"),
        (np.arange(60) + 0.5, "0.5 to 11.5"),
        (np.arange(60) + 10000.5, "10000.5 to 10011.5"),
        (pd.date_range("2020-01-01", periods=60), "2020-01-01 00:00:00 to 2020-01-12 00:00:00"),
    ],
)
def test_each_kind_of_column_gives_readable_cues(cells, cue):
    cues = audit_bias(pd.DataFrame({"c": cells}), AB, DummyClassifier()).cues
    assert cue in cues.cue[cues.label == "a"].tolist()


@pytest.mark.parametrize("form", [list, np.array, pd.Series, pl.Series])
def test_x_bias_is_audited_in_place_of_x(form):
    audit = audit_bias(np.zeros((60, 4, 4)), AB, X_bias=form(["open sea"] * 30 + ["land"] * 30))
    assert audit.summary.accuracy.tolist() == [1]
    assert first_cues(audit) == {"a": "open sea", "b": "land"}


@pytest.mark.parametrize("X", [np.full((60, 4, 4), -3.0), csr_array(np.eye(60))])
def test_data_without_columns_needs_biases_and_has_no_cues(X):
    with pytest.raises(ValueError, match="Pass biases="):
        audit_bias(X, AB)
    audit = audit_bias(X, AB, DummyClassifier())
    assert audit.summary.accuracy.tolist() == [0.5]
    assert audit.cues.empty


def test_users_text_is_escaped_in_a_notebook():
    X = pd.DataFrame({"<i>": ["<b>"] * 30 + ["$5 & $6"] * 30})
    audit = audit_bias(X, ["<u>"] * 30 + ["b"] * 30, cv=2)
    page = audit._repr_html_()
    for text in ("i", "b", "u"):
        assert f"<{text}>" in repr(audit)
        assert f"<{text}>" not in page
        assert f"&lt;{text}&gt;" in page
    assert "$5 &amp; $6" in page


def test_an_audit_pickles_by_its_public_path(make_table):
    audit = audit_bias(*make_table(200), [("where", ColumnsOnly(["site"]))], cv=2)
    stored = pickle.dumps(audit)
    assert b"sklearn_drift.inspection._" not in stored
    assert repr(pickle.loads(stored)) == repr(audit)


@pytest.mark.parametrize(
    ("X", "y", "settings", "message"),
    [
        ([[1], [2]], [0], {}, "inconsistent numbers"),
        ([[1], [2]], [0, 0], {}, "one class"),
        ([[1], [2]], [0, 1], {"X_bias": [1]}, "X_bias has 1"),
        ([[1], [2]], [0, 1], {"biases": []}, "biases is empty"),
        ([[1], [2]], [0, 1], {"biases": ["site"]}, "predict_proba"),
        ([("a b", "c d"), ("a c", None)], [0, 1], {}, "Row 1 of X"),
        ([("a b", None), ("a c", "b d")], [0, 1], {}, "Row 0 of X"),
        (["a", None], [0, 1], {}, "Row 1 of X"),
        ([None, "a"], [0, 1], {}, "Row 0 of X"),
        (pd.DataFrame([[1, 2]] * 2, columns=["a", "a"]), [0, 1], {}, "named 'a'"),
    ],
)
def test_bad_input_is_named(X, y, settings, message):
    with pytest.raises(ValueError, match=message):
        audit_bias(X, y, **settings)


def test_several_labels_are_audited_as_each_would_be_alone(make_table):
    X, y = make_table(400)
    Y = pd.DataFrame({"ill": y == "ill", "noisy": X["noise"] + X["signal"] > 2, "never": False})
    settings = {"biases": ColumnsOnly(["site", "noise"]), "cv": KFold(3)}
    audit = audit_bias(X, Y, **settings)
    alone = pd.concat([audit_bias(X, Y[name], **settings).summary for name in ("ill", "noisy")])
    expected = alone.mean().to_dict() | {"bits_gained": alone["bits_gained"].sum()}
    assert audit.summary.iloc[0].to_dict() == pytest.approx(expected, abs=1e-3)
    assert first_cues(audit)["ill"] == "south"
    assert "never" not in first_cues(audit)
    with pytest.raises(ValueError, match="several labels"):
        audit_bias(X, Y, n_bins=3)


def test_choices_are_tried_by_their_words_length_markdown_and_position():
    rng = np.random.default_rng(0)
    counts = np.resize([2, 4], 200)
    y = rng.integers(counts)
    X = [
        {"options": ["it is" + " surely" * int(place == right) for place in range(count)]}
        for right, count in zip(y, counts, strict=True)
    ]
    audit = audit_bias(X, y, cv=2)
    summary = audit.summary
    assert set(summary.index) == {"options alone", "length", "markdown", "position"}
    assert summary.loc[["options alone", "length"], ["accuracy", "auc"]].eq(1).all(axis=None)
    assert summary.loc["markdown"].tolist() == pytest.approx([3 / 8, 3 / 8, 0.5, 0])
    assert audit.cues.iloc[:, :6].to_numpy().tolist() == [
        ["chosen", "options", "surely", 200, 1, 3 / 8]
    ]


def test_with_groups_a_memorised_patient_is_no_shortcut():
    patient = np.repeat(np.arange(60), 20)
    X = pd.DataFrame({"patient": patient.astype(str), "ward": np.array(["a", "b"])[patient % 2]})
    rows, grouped = (audit_bias(X, patient % 2, groups=groups, cv=2) for groups in (None, patient))
    assert rows.summary.auc.to_dict() == {"patient": 1, "ward": 1}
    assert grouped.summary.auc["ward"] == 1
    assert grouped.summary.auc["patient"] == pytest.approx(0.5)
    assert set(rows.cues.column) == {"patient", "ward"}
    assert set(grouped.cues.column) == {"ward"}
