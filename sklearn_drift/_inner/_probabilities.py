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
    labels = Adapter.of(fitted).labels(classes if trained_on is None else trained_on)
    wanted = np.ones(len(labels), dtype=bool)
    if set(classes.tolist()) < set(labels.tolist()):
        wanted = np.isin(labels, classes)
    known = encode_labels(labels[wanted], classes, "The bias model")
    proba = np.tile(frequencies, (n_rows(X), 1))
    if len(proba):
        predicted = check_probabilities(fitted.predict_proba(X), labels, "The bias model's output")
        proba[:, known] = floor(predicted[:, wanted]) * frequencies[known].sum()
    return floor(proba)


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
