"""One class a row, under a softmax."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from .._validation import (
    check_classes,
    check_labels,
    check_number,
    encode_labels,
    folded,
    n_rows,
    opposites,
    unmatched,
)
from ._base import Predictions
from ._softmax import Softmax, floor


class Classes(Softmax):
    """``classes`` holds the sorted labels."""

    name = "classes"
    one_class_a_row = True
    wording = Softmax.wording | {"shares": "Classes"}
    noun = "class"
    description = "one class a row"
    taken_by = "a classifier such as OffsetLogisticRegression or BertNLI"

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

    def floor(self, proba: np.ndarray) -> np.ndarray:
        return floor(proba)

    def centre(self, raw: np.ndarray) -> np.ndarray:
        return raw - raw.mean(axis=1, keepdims=True)

    def decide(self, proba: np.ndarray, X: Any = None) -> np.ndarray:
        return self.classes[proba.argmax(axis=1)]

    def strata(self, y: np.ndarray) -> np.ndarray:
        return self.encode(y)

    def select(self, predicted: Any, labels: Any, role: str) -> np.ndarray:
        labels = self.respelled(labels)
        if not set(self.classes.tolist()) <= set(labels.tolist()):
            raise other_labels(role, labels, self.classes)
        selected = np.asarray(predicted, dtype=np.float64)[:, encode_labels(self.classes, labels)]
        # A frozen model may give all of its probability to classes that are not ours.
        return np.maximum(selected, np.finfo(float).tiny)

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

    def auc(self, proba: np.ndarray, y: np.ndarray) -> float:
        return np.mean([roc_auc_score(*e) for e in zip(self.indicator(y).T, proba.T, strict=True)])

    def respelled(self, labels: Any) -> np.ndarray:
        """A model's labels, as ours wherever they differ only in letter case or in being text."""
        codes, distinct = pd.factorize(np.asarray(labels))
        theirs, ours = distinct.tolist(), {folded(each): each for each in self.classes.tolist()}
        if len(ours) < len(self.classes) or len(set(map(folded, theirs))) < len(theirs):
            return np.asarray(labels)  # letter case tells two labels apart
        return pd.Index([ours.get(folded(each), each) for each in theirs]).to_numpy()[codes]

    def two_way(self, labels: np.ndarray) -> tuple[Any, Any] | None:
        """In a set such as HANS, the label that a model has and the one that means all others."""
        present = set(self.classes.tolist())
        unknown = list(present - set(labels.tolist()))
        for label in labels.tolist() if len(unknown) == 1 else ():
            if unknown[0] in opposites(label) and present <= {label, *unknown}:
                return label, unknown[0]
        return None

    def collapsed(self, decided: Any, proba: Any, labels: np.ndarray) -> Predictions:
        """A model's outputs in these rows' labels. Either may be None."""
        if not (pair := self.two_way(labels)):
            return Predictions(Classes(labels), decided, proba)
        target = Classes(np.array(sorted(pair), dtype=object))
        if decided is not None:
            decided = np.where(decided == pair[0], *pair).astype(object)
        if proba is not None:
            chance = proba[:, labels == pair[0]].astype(float)
            proba = np.where(target.classes == pair[0], chance, 1 - chance)
        return Predictions(target, decided, proba)

    @classmethod
    def of_output(cls, X: Any, output: np.ndarray, names: Any) -> Self:
        if names is None:
            names = np.arange(output.shape[1]) if output.ndim == 2 else output
        return cls(np.unique(names))

    def predictions(self, X: Any, decided: Any, proba: Any, names: Any, source: str) -> Predictions:
        if np.ndim(decided) > 1:
            raise ValueError(f"{source} has several labels a row, and y has one class a row.")
        decided = None if decided is None else self.respelled(decided)
        if proba is None:
            labels = decided if names is None else self.respelled(names)
            return self.collapsed(decided, None, self._with_ours(pd.unique(labels), source))
        labels = self.classes if names is None else self.respelled(names)
        if proba.ndim == 1:
            proba, labels = self._with_other_class(proba, labels, source), self.classes
        if not (self.two_way(labels) or set(self.directions) & set(labels.tolist())):
            raise unmatched(self.classes, labels, source)
        Classes(labels).check_proba(proba, source)
        proba, labels = proba[:, np.argsort(labels)], sorted_labels(labels)
        decided = labels[proba.argmax(axis=1)] if decided is None else decided
        return self.collapsed(decided, proba, labels)

    def _with_ours(self, labels: np.ndarray, source: str) -> np.ndarray:
        """Decisions need not show every class, so add ours, but for one that negates another."""
        negations = set().union(*map(opposites, self.directions)) - set(labels.tolist())
        is_alike = isinstance(labels[0], str) == isinstance(self.classes[0], str)
        is_known = negations.union(labels.tolist()) & set(self.directions)
        if not is_alike or not (is_known or len(self.classes) == 1):
            raise unmatched(self.classes, labels, source)
        return sorted_labels(labels, self.classes[[e not in negations for e in self.directions]])

    def _with_other_class(self, proba: np.ndarray, names: np.ndarray, source: str) -> np.ndarray:
        """One column is the probability of the class that it names, or else of the second."""
        if len(self.classes) != 2:
            raise ValueError(
                f"{source} has one probability a row, which needs two classes in y. Give a frame "
                "with a column for each class; or, if y holds numbers, name a regression metric."
            )
        is_first = names.tolist() == self.directions[:1]
        return np.column_stack([1 - proba, proba])[:, :: -1 if is_first else 1]

    def at_threshold(self, found: Predictions, threshold: Any) -> Predictions:
        check_number(threshold, "threshold", 0, 1)
        if len(self.classes) != 2:
            raise ValueError(f"threshold needs two classes, and there are {len(self.classes)}.")
        return found._replace(decided=self.classes[1 * (found.proba[:, 1] >= threshold)])

    def against(self, y: np.ndarray, carries: np.ndarray, toward: int | None) -> tuple[Any, ...]:
        codes = self.encode(y)
        compared = np.ones(len(y), bool) if toward is None else codes != toward
        return compared, carries & compared, codes

    def mistaken(self, y: np.ndarray) -> np.ndarray:
        """A wrong label for each row: the rarest of these rows' classes, or else the commonest."""
        present, counts = np.unique(y, return_counts=True)
        rarest, commonest = present[np.argsort(counts, kind="stable")[[0, -1]]]
        if rarest == commonest:
            rarest = next((each for each in self.classes if each != commonest), commonest)
        return np.array([rarest, commonest], np.result_type(y, self.classes))[1 * (y == rarest)]


def sorted_labels(*sets: np.ndarray) -> np.ndarray:
    labels = np.unique(np.concatenate(sets))
    return labels.astype(object) if isinstance(labels[0], str) else labels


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
