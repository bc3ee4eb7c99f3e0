"""One class a row, under a softmax."""

from typing import Any, Self

import numpy as np
from scipy.special import log_softmax, softmax

from .._validation import (
    check_classes,
    check_known_labels,
    check_labels,
    column_names,
    encode_labels,
    n_rows,
)
from ._base import PROBABILITY_FLOOR, Discrete


class Classes(Discrete):
    """``classes`` holds the sorted labels."""

    name = "classes"
    names_one_class = True
    noun = "class"
    description = "one class a row"
    taken_by = "a classifier such as OffsetLogisticRegression or BertNLI"
    inverse_in_scipy = "softmax(X, axis=1)"

    @classmethod
    def read(cls, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        y = check_labels(y, n_rows(X, of), name, of)
        return cls(np.unique(y)), y

    def check_trainable(self, y: np.ndarray) -> None:
        check_classes(self.classes)

    def seen_in(self, y: np.ndarray) -> Self:
        return type(self)(np.unique(y))

    def learnable(self, y: np.ndarray) -> bool:
        return len(np.unique(y)) > 1

    def peers(self, y: np.ndarray) -> np.ndarray:
        """A number for each cell, which those of the same column and gold label share."""
        labels, width = np.unique(y, return_inverse=True)[1], len(self.classes)
        return width * labels[:, None] + np.arange(width)

    def encode(self, y: np.ndarray, name: str = "y") -> np.ndarray:
        return encode_labels(y, self.classes, name)

    def indicator(self, y: np.ndarray) -> np.ndarray:
        return self.encode(y)[:, None] == np.arange(len(self.classes))

    def accuracy(self, model: Any, X: Any, y: np.ndarray, weight: Any, **params: Any) -> float:
        accuracy = super().accuracy(model, X, y, weight, **params)
        check_known_labels(y, self.classes)
        return accuracy

    def frequencies(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(self.encode(y), weight, minlength=len(self.classes))
        return totals / totals.sum()

    def floor(self, proba: np.ndarray) -> np.ndarray:
        return floor(proba)

    def link(self, proba: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(proba)

    def inverse(self, raw: np.ndarray) -> np.ndarray:
        return softmax(raw, axis=1)

    def centre(self, raw: np.ndarray) -> np.ndarray:
        return raw - raw.mean(axis=1, keepdims=True)

    def divide(self, proba: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return self.floor(proba / prior)

    def decide(self, proba: np.ndarray, X: Any = None) -> np.ndarray:
        return self.classes[proba.argmax(axis=1)]

    def gold(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's value in the column of its own class."""
        return values[np.arange(len(y)), self.encode(y)]

    def credit(self, proba: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The chance that each row's decision is right, if ties are broken at random."""
        best = proba == proba.max(axis=1, keepdims=True)
        return self.gold(best, y) / best.sum(axis=1)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -self.gold(log_softmax(raw, axis=1), y)

    def strata(self, y: np.ndarray) -> np.ndarray:
        return self.encode(y)

    def check_proba(self, proba: Any, name: str) -> np.ndarray:
        values = in_column_order(proba, self.classes, name, self.name)
        valid = (values >= 0).all(axis=1) & np.isclose(values.sum(axis=1), 1, atol=0.02)
        if not valid.all():
            raise ValueError(
                f"{name} must hold probabilities that sum to 1 in each row, but row "
                f"{valid.argmin()} is {values[valid.argmin()].tolist()}."
            )
        return self.floor(values)

    def select(self, predicted: Any, labels: Any, role: str) -> np.ndarray:
        if not set(self.classes.tolist()) <= set(labels.tolist()):
            raise other_labels(role, labels, self.classes)
        return np.asarray(predicted, dtype=np.float64)[:, encode_labels(self.classes, labels)]

    def align(self, predicted: Any, labels: Any, frequencies: np.ndarray) -> np.ndarray:
        """A class that the model never saw gets its frequency. Further classes are left out."""
        wanted = np.ones(len(labels), dtype=bool)
        if set(self.classes.tolist()) < set(labels.tolist()):
            wanted = np.isin(labels, self.classes)
        if not set(labels[wanted].tolist()) <= set(self.classes.tolist()):
            raise other_labels("bias", labels, self.classes)
        predicted = Classes(labels).check_proba(predicted, "The bias model's output")
        known, proba = self.encode(labels[wanted]), np.tile(frequencies, (len(predicted), 1))
        proba[:, known] = floor(predicted[:, wanted]) * frequencies[known].sum()
        return floor(proba)


def floor(proba: np.ndarray) -> np.ndarray:
    return np.maximum(proba / proba.sum(axis=1, keepdims=True), PROBABILITY_FLOOR)


def in_column_order(proba: Any, classes: np.ndarray, name: str, noun: str) -> np.ndarray:
    """A frame's columns are matched by name, and an array's are taken to be in order."""
    columns, values = column_names(proba), np.asarray(proba, dtype=np.float64)
    if values.ndim != 2 or values.shape[1] != len(classes):
        raise ValueError(
            f"{name} has shape {values.shape}, but needs one column of probabilities for each of "
            f"the {noun} {classes.tolist()}."
        )
    given, wanted = list(map(str, columns or ())), list(map(str, classes.tolist()))
    if set(given) == set(wanted):
        return values[:, [given.index(label) for label in wanted]]
    if columns not in (None, list(range(len(classes)))):
        raise ValueError(f"{name} has the columns {columns}. Name them {classes.tolist()}.")
    return values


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
