import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom, binomtest
from sklearn.metrics import f1_score

from sklearn_drift.metrics import (
    collapse_to_entailment,
    hans_report,
    slice_report,
    worst_group_accuracy,
)

E, NE, N, C = "entailment", "non-entailment", "neutral", "contradiction"


def test_hans_report_gives_the_known_answers(shared_data):
    hans = pd.read_json(shared_data / "hans_eval.jsonl.gz", lines=True)
    predicted = pd.read_csv(shared_data / "hans_bert_preds.txt.gz", index_col="pairID")
    report = hans_report(hans.label, predicted.gold_label[hans.pair_id], hans.heuristic)
    assert list(report.index) == ["lexical_overlap", "subsequence", "constituent", "all"]
    known = [
        [0.9464, 0.1640, 0.6803, 0.2694],
        [0.9932, 0.0386, 0.6723, 0.0738],
        [0.9844, 0.1612, 0.6974, 0.2740],
    ]
    np.testing.assert_allclose(report.iloc[:3, 1:], known, atol=5e-5)
    assert report.loc["all", "accuracy"] == pytest.approx(0.54797, abs=5e-6)


def test_hans_report_collapses_three_classes():
    report = hans_report([E, E, E, NE, NE, NE], [E, E, N, C, E, E], list("abaaab"))
    assert report.loc["a"].to_dict() == {
        "accuracy": 0.5,
        "accuracy_entailment": 0.5,
        "accuracy_non_entailment": 0.5,
        "f1_entailment": 0.5,
        "f1_non_entailment": 0.5,
    }
    assert report.loc["all"].tolist() == pytest.approx([1 / 2, 2 / 3, 1 / 3, 4 / 7, 2 / 5])


@given(st.lists(st.tuples(st.integers(0, 1), st.integers(0, 2))))
def test_hans_report_of_numbers_agrees_with_scikit_learn(rows):
    gold, predicted = np.array([(0, 0), (1, 2), *rows]).T
    total = hans_report(gold, predicted, ["h"] * len(gold), entailment=0).loc["all"]
    assert total.f1_entailment == pytest.approx(f1_score(gold == 0, predicted == 0))
    assert total.f1_non_entailment == pytest.approx(f1_score(gold != 0, predicted != 0))


def test_hans_report_reads_series_by_position():
    gold = pd.Series([E, NE], index=[5, 3], dtype="category")
    report = hans_report(gold, pd.Series([E, N], index=[3, 5]), pd.Series(["a", "b"], index=[9, 0]))
    assert report.accuracy.tolist() == [1, 1, 1]


def test_a_model_that_never_predicts_entailment_is_scored():
    total = hans_report([E, NE], [N, C], ["h", "h"]).loc["all"]
    assert (total.accuracy_entailment, total.accuracy_non_entailment) == (0, 1)


def test_a_class_with_no_rows_has_no_accuracy():
    total = hans_report([NE, NE], [N, C], ["h", "h"]).loc["all"]
    assert total.accuracy == 1
    assert np.isnan(total.accuracy_entailment)


@pytest.mark.parametrize(
    ("gold", "predicted"),
    [
        ([E, NE], [0, 1]),
        ([0, 1], [E, NE]),
        ([E, NE], [True, False]),
        ([E, NE], ["0", "1"]),
        ([E, NE], ["LABEL_0", "LABEL_1"]),
        ([E, NE], ["ENTAILMENT", N]),
        ([E, NE], [E, "Entailment "]),
        (["entailed", "not entailed"], [E, N]),
    ],
)
def test_hans_report_refuses_labels_that_do_not_match(gold, predicted):
    with pytest.raises(ValueError, match="cannot be matched"):
        hans_report(gold, predicted, ["h", "h"])


def test_hans_report_refuses_classes_numbered_from_another_start():
    with pytest.raises(ValueError, match="cannot be matched"):
        hans_report([0, 1, 1], [1, 2, 3], ["h"] * 3, entailment=0)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([0, 1], [0, 1], ["h", "h"]), "entailment="),
        (([E, NE], [E], ["h", "h"]), "y_pred has 1"),
        (([E, NE], [E, E], ["h"]), "heuristic has 1"),
        (([E, NE], [E, E], ["h", None]), "Row 1 of heuristic"),
        (([E, NE], [E, E], ["h", "all"]), "named 'all'"),
        (([E, NE], [E, None], ["h", "h"]), "row 1 is missing"),
        (([], [], []), "nothing to score"),
    ],
)
def test_hans_report_names_the_fault_in_its_input(arguments, message):
    with pytest.raises(ValueError, match=message):
        hans_report(*arguments)


@pytest.mark.parametrize(("method", "expected"), [("argmax", [E, E, NE]), ("sum", [E, NE, NE])])
@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1]])
def test_collapsing_follows_the_classes_order(method, expected, order):
    proba = np.array([[0.6, 0.2, 0.2], [0.4, 0.3, 0.3], [0.3, 0.5, 0.2]])[:, order]
    classes = np.array([E, N, C])[order]
    assert collapse_to_entailment(proba, classes, method=method).tolist() == expected
    assert collapse_to_entailment(proba, order, method=method, entailment=0).tolist() == expected


@pytest.mark.parametrize(
    ("proba", "classes", "method", "message"),
    [
        ([[0.5, 0.5]], [0, 1], "sum", "entailment="),
        ([[0.5, 0.5]], [E, N, C], "sum", "one column"),
        ([[0.5, 0.5]], [E, E], "sum", "each column once"),
        ([[2.0, -1.0]], [E, N], "sum", "probabilities"),
        ([[0.5, 0.5]], [E, N], "max", "method"),
    ],
)
def test_collapsing_names_the_fault_in_its_input(proba, classes, method, message):
    with pytest.raises(ValueError, match=message):
        collapse_to_entailment(proba, classes, method=method)


@pytest.mark.filterwarnings("ignore:The gold labels")
@given(st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2), st.sampled_from("abc"))))
def test_worst_group_is_the_least_accurate_pair_of_group_and_label(rows):
    rows = [(0, 0, "a"), *rows]
    hits = {}
    for gold, predicted, group in rows:
        hits.setdefault((group, gold), []).append(gold == predicted)
    worst = min(np.mean(each) for each in hits.values())
    assert worst_group_accuracy(*zip(*rows, strict=True)) == pytest.approx(worst)


@pytest.mark.parametrize("predicted", [[0, 1], ["LABEL_0", "LABEL_1"]])
def test_worst_group_refuses_labels_that_do_not_match(predicted):
    with pytest.raises(ValueError, match="cannot be matched"):
        worst_group_accuracy(["a", "b"], predicted, [0, 0])


def test_worst_group_refuses_several_columns_of_groups():
    with pytest.raises(ValueError, match="one value a row"):
        worst_group_accuracy([0, 1], [0, 1], [[0, 1], [1, 0]])


def test_the_slice_report_names_the_worst_first_with_scipys_wilson_interval():
    rng = np.random.default_rng(0)
    gold, slices = rng.choice(["a", "b"], 200), rng.choice(["<b>", "south", "west"], 200)
    predicted = np.where(rng.random(200) < 0.5 * (slices == "south"), "a", gold)
    report = slice_report(gold, predicted, slices)
    assert report.index[0] == ("south", "b")
    assert report["accuracy"].iloc[0] == worst_group_accuracy(gold, predicted, slices)
    assert report["n"].sum() == 200
    for (part, label), row in report.iterrows():
        hits = predicted[(slices == part) & (gold == label)] == label
        wilson = binomtest(hits.sum(), len(hits)).proportion_ci(method="wilson")
        assert row.tolist() == pytest.approx([len(hits), hits.mean(), *wilson])


@pytest.mark.parametrize("n", [1, 2, 4, 5, 6, 13, 26, 100])
def test_the_slice_reports_interval_covers_every_accuracy(n):
    right, accuracy = np.arange(n + 1), np.linspace(0.001, 0.999, 999)[:, None]
    predicted = (np.arange(n) < right[:, None]).ravel()
    report = slice_report(np.ones_like(predicted), predicted, right.repeat(n)).sort_index()
    holds = (report["low"].to_numpy() <= accuracy) & (accuracy <= report["high"].to_numpy())
    assert (binom.pmf(right, n, accuracy) * holds).sum(axis=1).min() >= 0.92


def test_boolean_columns_overlap_and_other_columns_are_crossed():
    gold, predicted = [1, 1, 1, 1], [1, 1, 0, 1]
    flags = pd.DataFrame({"a": [1, 1, 1, 0], "b": [0, 0, 1, 1], "none": 0}).astype(bool)
    report = slice_report(gold, predicted, flags).droplevel("label")
    assert report["accuracy"].to_dict() == pytest.approx({"b": 1 / 2, "a": 2 / 3})
    crossed = flags[["b"]].assign(site=list("xyxy"))
    assert slice_report(gold, predicted, crossed).index[0] == ("b=True, site=x", 1)
    assert [worst_group_accuracy(gold, predicted, each) for each in (flags, crossed)] == [0.5, 0]
    with pytest.raises(ValueError, match=r"Row 1 of slices\['site'\] is missing"):
        slice_report(gold, predicted, flags.assign(site=["x", None, "x", "y"]))


@pytest.mark.parametrize("slices", [{"site": ["a", "b", "a"]}, [["a"], ["a", "b"], []], "aba", 3])
def test_slices_that_are_not_one_value_a_row_are_named(slices):
    with pytest.raises(ValueError, match=r"^slices "):
        slice_report([0, 1, 2], [0, 1, 2], slices)
