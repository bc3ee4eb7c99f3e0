"""Every score says when the two sides' labels do not match."""

import datasets
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import sklearn_drift as sd
from sklearn_drift.metrics import (
    debiasing_weights,
    hans_report,
    make_debiased_scorer,
    worst_group_accuracy,
)
from tests.toys import shortcut_data

X, y, S = shortcut_data(150)
TWO_WAY = np.where(y == "ant", "ant", "not ant")
BIAS = sd.ColumnsOnly([3, 4, 5])


@pytest.mark.parametrize(
    "model",
    [sd.OffsetLogisticRegression(), BIAS, sd.ReweightClassifier(BIAS, LogisticRegression())],
    ids=lambda model: type(model).__name__,
)
def test_gold_labels_that_negate_the_models_are_refused_and_new_ones_are_named(model):
    predicted, with_new = model.fit(X, y).predict(X), np.where(y == "ant", "ant", "emu")
    for score in (
        lambda gold: model.score(X, gold),
        lambda gold: make_debiased_scorer(BIAS)(model, X, gold),
        lambda gold: worst_group_accuracy(gold, predicted, S[:, 0]),
    ):
        with pytest.raises(ValueError, match=r"\['not ant'\] are not among"):
            score(TWO_WAY)
        with pytest.warns(UserWarning, match=r"\['emu'\] are not among"):
            score(with_new)


def test_a_neural_model_refuses_labels_in_another_case(neural, pairs):
    with pytest.raises(ValueError, match="'Neutral'"):
        neural.fit(*pairs).score(pairs[0][:2], ["Neutral", "entailment"])


def test_a_class_that_is_never_predicted_is_no_mismatch():
    assert worst_group_accuracy(["a", "b", "c"], ["a", "b", "b"], [0, 0, 0]) == 0


@pytest.mark.parametrize(
    ("gold", "predicted"),
    [(["entailment", "neutral", "-"], ["entailment"] * 3), ([0, 1, -1], [0, 1, 2])],
)
def test_hans_rows_with_no_gold_label_are_refused(gold, predicted):
    with pytest.raises(ValueError, match="no gold label"):
        hans_report(gold, predicted, ["overlap"] * 3, entailment=gold[0])


def class_labels(values):
    features = datasets.Features(label=datasets.ClassLabel(names=["no", "yes"]))
    return datasets.Dataset.from_dict({"label": values}, features)["label"]


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2, -1] * 10, [0, 1] * 19 + [1, -1], class_labels([0, 1, 1, -1] * 10)],
    ids=["beside three", "rare", "ClassLabel"],
)
def test_hugging_faces_minus_one_is_refused(labels):
    with pytest.raises(ValueError, match="holds -1"):
        sd.OffsetLogisticRegression().fit(X[:40], labels)


@pytest.mark.parametrize("classes", [[-1, 1], [-1, 0, 1], [-2, -1, 0, 1, 2]])
def test_minus_one_as_an_ordinary_label_raises_no_warning(classes):
    labels = np.resize(classes, len(X))
    assert sd.OffsetLogisticRegression().fit(X, labels).classes_.tolist() == classes


def test_many_classes_raise_no_warning():
    assert debiasing_weights(np.arange(500) % 50, np.full((500, 50), 0.02)) == pytest.approx(1)
