"""An inner model's probabilities, checked and matched to the user's labels."""

from typing import Any

import numpy as np

from .._validation import column_names, encode_labels, n_rows
from ._adapter import Adapter

# Low enough that a row which the bias model is sure of gives no gradient, even to Adam.
PROBABILITY_FLOOR = 1e-12


def predict_aligned(
    fitted: Any,
    X: Any,
    classes: np.ndarray,
    frequencies: np.ndarray,
    trained_on: np.ndarray | None = None,
) -> np.ndarray:
    """Return floored probabilities with a column for each of ``classes``, matched by label.

    A class that the model never saw gets its frequency. If the model knows all of ``classes`` and
    more, as a frozen one may, the others are left out.
    """
    adapter = Adapter.of(fitted)
    labels = adapter.labels(classes if trained_on is None else trained_on)
    wanted = np.ones(len(labels), dtype=bool)
    if set(classes.tolist()) < set(labels.tolist()):
        wanted = np.isin(labels, classes)
    if not set(labels[wanted].tolist()) <= set(classes.tolist()):
        raise other_labels("bias", labels, classes)
    known = encode_labels(labels[wanted], classes)
    proba = np.tile(frequencies, (n_rows(X), 1))
    if len(proba):
        predicted = adapter.predict_proba(X)
        predicted = check_probabilities(predicted, labels, "The bias model's output")
        proba[:, known] = floor(predicted[:, wanted]) * frequencies[known].sum()
    return floor(proba)


def other_labels(role: str, labels: np.ndarray, classes: np.ndarray) -> ValueError:
    """The error for a frozen model that was fitted on other labels than those of ``y``."""
    remedy = "Give y the labels that the model has."
    if classes.tolist() == list(range(len(labels))):
        remedy += (
            " If it has them, a wrapper such as cross_val_predict, VotingClassifier or "
            "StackingClassifier has encoded it as 0, 1, 2, ...: encode y yourself, with "
            "LabelEncoder, before fitting the frozen model."
        )
    strays = [label for label in labels.tolist() if label not in classes.tolist()]
    found = f"has the label {strays[0]!r}, which is not among" if strays else "lacks some of"
    return ValueError(f"The {role} model {found} the classes {classes.tolist()}. {remedy}")


def check_probabilities(proba: Any, classes: np.ndarray, name: str) -> np.ndarray:
    """Return floored probabilities in the order of ``classes``.

    A frame's columns are matched by label, and an array's are taken to be in that order.
    """
    columns = column_names(proba)
    values = np.asarray(proba, dtype=np.float64)
    wanted = [str(label) for label in classes.tolist()]
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise ValueError(
            f"{name} has shape {values.shape}, but needs one column of probabilities for each of "
            f"the classes {classes.tolist()}."
        )
    if columns is not None:
        given = [str(column) for column in columns]
        if set(given) == set(wanted):
            values = values[:, [given.index(label) for label in wanted]]
        elif columns != list(range(len(classes))):
            raise ValueError(f"{name} has the columns {columns}. Name them {classes.tolist()}.")
    valid = (values >= 0).all(axis=1) & np.isclose(values.sum(axis=1), 1, atol=0.02)
    if not valid.all():
        raise ValueError(
            f"{name} must hold probabilities that sum to 1 in each row, but row {valid.argmin()} "
            f"is {values[valid.argmin()].tolist()}."
        )
    return floor(values)


def floor(proba: np.ndarray) -> np.ndarray:
    return np.maximum(proba / proba.sum(axis=1, keepdims=True), PROBABILITY_FLOOR)
