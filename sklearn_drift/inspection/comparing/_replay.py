"""Run a model on a test set once, and let any scorer score any part of it afterwards."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, Tags

from ..._inner import Adapter
from ..._rows import Rows
from ..._targets import Classes, Labels, Number, Options
from ..._validation import opposites

METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Replay(BaseEstimator):
    """Stands in for a fitted model before a scorer, and answers from ``outputs``."""

    def __init__(self, outputs: dict[str, np.ndarray], classes: Any) -> None:
        self.outputs, self.classes = outputs, classes

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and self.classes is not None:
            return self.classes
        if name not in METHODS or name not in self.outputs:
            raise AttributeError(
                f"The model has no {name} here: a scorer gets only classes_ and predictions."
            )

        def method(X: Any) -> np.ndarray:
            return self._answer(name, X)

        method.__name__ = name
        return method

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        metric = r2_score if self.classes is None else accuracy_score
        return metric(y, self.predict(X), sample_weight=sample_weight)

    def take(self, rows: np.ndarray) -> "Replay":
        return Replay({name: values[rows] for name, values in self.outputs.items()}, self.classes)

    def _answer(self, name: str, X: Any) -> np.ndarray:
        return self.outputs[name]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        tags.classifier_tags = None if self.classes is None else ClassifierTags()
        return tags


def replay_of(outputs: dict[str, np.ndarray], labels: Any, rows: Rows) -> Replay:
    """A model's outputs, whose columns are its sorted ``labels``, in the labels of ``rows``."""
    classes, two_way = classes_in(rows, labels), two_way_labels(labels, rows)
    if two_way is None:
        return Replay(outputs, classes)
    outputs = dict(outputs)
    if "predict" in outputs:
        outputs["predict"] = answers_in(rows, labels)[positions(outputs["predict"], labels)]
    if "predict_proba" in outputs:
        kept = outputs["predict_proba"][:, labels == two_way[0]].astype(float)
        outputs["predict_proba"] = np.where(classes == two_way[0], kept, 1 - kept)
    return Replay(outputs, classes)


def offered(model: Any, labels: Any, rows: Rows) -> list[str]:
    """The model's methods whose outputs can be put in the labels of these rows."""
    is_direct = type(rows.target) in (Classes, Number) and not two_way_labels(labels, rows)
    return [name for name in (METHODS if is_direct else METHODS[:2]) if hasattr(model, name)]


def output_of(model: Any, own: Any, labels: Any, method: str, rows: Rows) -> np.ndarray:
    """Run a model whose columns are ``own``, and give its output the columns ``labels``."""
    found = getattr(model, method)(rows.X)
    if isinstance(rows.target, Labels):
        found = rows.target.select(found, own, "scored")
        return found.astype(int) if method == "predict" else found
    found = np.asarray(found)
    if method == "predict" and found.shape[1:] == (1,):
        found = found[:, 0]
    if own is None:
        return found
    if method == "predict":
        is_encoded = not np.array_equal(getattr(model, "classes_", own), own)
        return own[found.astype(int)] if is_encoded else found
    if found.shape[1:] != (len(own),):
        return found
    spread = np.zeros((len(found), len(labels)), found.dtype)  # a fold may lack a rare class
    spread[:, positions(own, labels)] = found
    return spread


def labels_of(model: Any, target: Any) -> Any:
    """The label of each of a fitted model's outputs, given the target that it was fitted on."""
    if isinstance(target, Labels):
        return Adapter.of(model).labels(target.classes)
    if type(target) is not Classes:
        return None
    adapter = Adapter.of(model)
    known = target.classes if adapter.trains else getattr(model, "classes_", target.classes)
    labels = adapter.labels(np.asarray(known))
    return labels.astype(object) if isinstance(labels[0], str) else labels


def sorted_labels(*sets: np.ndarray) -> np.ndarray:
    labels = np.unique(np.concatenate(sets))
    return labels.astype(object) if isinstance(labels[0], str) else labels


def positions(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where each value is among ``labels``, or -1. It matches True with 1, as Python does."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    places = {label: place for place, label in enumerate(labels.tolist())}
    return np.array([places.get(value, -1) for value in distinct.tolist()])[codes]


def classes_in(rows: Rows, labels: Any) -> Any:
    """The ``classes_`` that a scorer of these rows sees, for a model that has ``labels``."""
    if isinstance(rows.target, Labels):
        # As a forest has them. Given [0, 1], scikit-learn takes two labels for one binary target.
        return [np.arange(2)] * len(rows.target.classes)
    if isinstance(rows.target, Options):
        return rows.target.classes
    if isinstance(rows.target, Number):
        return None
    return np.array(sorted(two_way_labels(labels, rows) or labels), labels.dtype)


def answers_in(rows: Rows, labels: np.ndarray) -> np.ndarray:
    """What each of a model's ``labels`` counts as in these rows."""
    two_way = two_way_labels(labels, rows)
    return labels if two_way is None else np.where(labels == two_way[0], *two_way).astype(object)


def two_way_labels(labels: Any, rows: Rows, test: Any = None) -> tuple[Any, Any] | None:
    """For a set such as HANS, the label that the model has and the one that means all others."""
    if type(rows.target) is not Classes:
        return None
    present = set(rows.target.classes.tolist())
    if not (unknown := sorted(present - set(labels.tolist()))):
        return None
    for label in labels.tolist():
        if len(unknown) == 1 and unknown[0] in opposites(label) and present <= {label, *unknown}:
            return label, unknown[0]
    raise ValueError(
        f"The test set {test!r} has the labels {unknown!r:.200}, and the models have "
        f"{labels.tolist()!r:.200}. Map one to the other. A label such as 'non-entailment', beside "
        "'entailment' alone, stands for all the other classes."
    )
