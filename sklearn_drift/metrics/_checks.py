"""Checks of gold and predicted labels, which would otherwise score 0 or 1 in silence."""

from typing import Any

import numpy as np
from sklearn.utils.multiclass import check_classification_targets

from .._rows import Rows
from .._targets import Classes
from .._validation import (
    as_labels,
    check_known_labels,
    check_labels,
    check_same_length,
    n_rows,
    unmatched,
)


def check_gold(y: Any, name: str) -> np.ndarray:
    if n_rows(y, name) == 0:
        raise ValueError(f"There is nothing to score: {name} has 0 samples.")
    return check_labels(y, n_rows(y), name)


def check_predictions(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return both as arrays, and say so if they are not labelled alike."""
    y_true, y_pred = check_label_types(y_true, y_pred)
    gold, predicted = set(distinct(y_true)), set(distinct(y_pred))
    if len(gold) > 1 and gold.isdisjoint(predicted):
        raise unmatched(y_true, y_pred)
    if predicted - gold and len(gold) > 1:  # else the model may just never choose some class
        check_known_labels(y_true, distinct(y_pred))
    return y_true, y_pred


def check_label_types(y_true: Any, y_pred: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return both as arrays, if both hold names or both hold numbers."""
    y_true = check_gold(y_true, "y_true")
    y_pred = as_labels(y_pred, len(y_true), "y_pred", "y_true")
    check_classification_targets(y_pred)
    if isinstance(y_true[0], str) != isinstance(y_pred[0], str):
        raise unmatched(y_true, y_pred)
    return y_true, y_pred


def distinct(labels: np.ndarray) -> list[Any]:
    return sorted(set(labels.tolist()))


def check_column_labels(labels: Any, name: str) -> np.ndarray:
    labels = as_labels(labels, n_rows(labels), name, "X")
    if len(distinct(labels)) != len(labels):
        raise ValueError(f"{name} must name each column once, but is {labels.tolist()}.")
    return labels


def check_bias_proba(y: Any, bias_proba: Any, labels: Any) -> tuple[Rows, np.ndarray]:
    """Return rows whose target has a class for each column, and the floored probabilities."""
    y = check_gold(y, "y")
    check_same_length(len(y), bias_proba, "bias_proba", "y")
    if labels is None:
        labels = np.unique(y)
        if np.ndim(bias_proba) == 2 and np.shape(bias_proba)[1] > len(labels):
            raise ValueError(
                f"bias_proba has {np.shape(bias_proba)[1]} columns, but y has only the labels "
                f"{labels.tolist()}. Name the columns with labels=, such as bias.classes_."
            )
    target = Classes(check_column_labels(labels, "labels"))
    return Rows(None, y, target), target.check_proba(bias_proba, "bias_proba")
