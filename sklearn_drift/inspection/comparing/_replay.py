"""Run a model on a test set once, and let any scorer score any part of it afterwards."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, Tags

from ..._inner import Adapter
from ..._rows import Rows
from ..._targets import Classes, Labels, Options

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Replay(BaseEstimator):
    """Stands in for a fitted model before a scorer, and answers from ``outputs``."""

    def __init__(self, outputs: dict[str, np.ndarray], classes: Any) -> None:
        self.outputs, self.classes = outputs, classes

    def __getattr__(self, name: str) -> Any:
        if name == "classes_" and self.classes is not None:
            return self.classes
        if name not in _METHODS or not self._offers(name):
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

    def _offers(self, name: str) -> bool:
        return name in self.outputs

    def _answer(self, name: str, X: Any) -> np.ndarray:
        return self.outputs[name]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.estimator_type = "regressor" if self.classes is None else "classifier"
        tags.classifier_tags = None if self.classes is None else ClassifierTags()
        return tags


class _Recorder(Replay):
    """Runs the model for whatever a scorer asks of it, once."""

    def __init__(self, model: Any, rows: Rows, labels: Any) -> None:
        super().__init__({}, classes_in(rows, labels))
        self.model, self.X, self.target, self.labels = model, rows.X, rows.target, labels
        self.two_way = two_way_labels(labels, rows)

    def _offers(self, name: str) -> bool:
        return hasattr(self.model, name) and not (self.two_way and name not in _METHODS[:2])

    def _answer(self, name: str, X: Any) -> np.ndarray:
        if X is not self.X:
            raise ValueError(
                "A scorer of compare_models must predict on the X that it is given, whole. Select "
                "rows after predicting, or make the altered rows a test set of their own."
            )
        if name not in self.outputs:
            found = getattr(self.model, name)(X)
            self.outputs[name] = self._in_the_tests_labels(name, found)
        return self.outputs[name]

    def _in_the_tests_labels(self, name: str, found: Any) -> np.ndarray:
        if isinstance(self.target, Labels):
            found = self.target.select(found, self.labels, "scored")
            return found.astype(int) if name == "predict" else found
        found = np.asarray(found)
        if name == "predict" and found.shape[1:] == (1,):
            found = found[:, 0]
        if type(self.target) is not Classes:
            return found
        if name == "predict":
            own = np.asarray(getattr(self.model, "classes_", self.labels))
            if not np.array_equal(own, self.labels):  # it was trained on encoded labels
                found = self.labels[found.astype(int)]
            if self.two_way is None:
                return found
            return np.where(found == self.two_way[0], *self.two_way).astype(object)
        if self.two_way is None:
            return found[:, np.argsort(self.labels)] if found.ndim == 2 else found
        kept = found[:, [self.labels.tolist().index(self.two_way[0])]].astype(float)
        return np.where(self.classes == self.two_way[0], kept, 1 - kept)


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


def classes_in(rows: Rows, labels: Any) -> Any:
    """The ``classes_`` that a scorer of these rows sees, for a model that has ``labels``."""
    if isinstance(rows.target, Labels):
        # As a forest has them. Given [0, 1], scikit-learn takes two labels for one binary target.
        return [np.arange(2)] * len(rows.target.classes)
    if isinstance(rows.target, Options):
        return rows.target.classes
    if labels is None:
        return None
    return np.array(sorted(two_way_labels(labels, rows) or labels), labels.dtype)


def two_way_labels(labels: Any, rows: Rows, test: Any = None) -> tuple[Any, Any] | None:
    """For a set such as HANS, the label that the model has and the one that means all others."""
    if type(rows.target) is not Classes:
        return None
    present = set(rows.target.classes.tolist())
    if not (unknown := sorted(present - set(labels.tolist()))):
        return None
    for label in labels.tolist():
        opposites = {f"{prefix}{mark}{label}" for prefix in ("non", "not") for mark in "-_ "}
        if len(unknown) == 1 and unknown[0] in opposites and present <= {label, *unknown}:
            return label, unknown[0]
    raise ValueError(
        f"The test set {test!r} has the labels {unknown!r:.200}, and the models have "
        f"{labels.tolist()!r:.200}. Map one to the other. A label such as 'non-entailment', beside "
        "'entailment' alone, stands for all the other classes."
    )


def record(
    model: Any, labels: Any, scorer: Callable[..., float], rows: Rows
) -> tuple[dict[str, np.ndarray], Any]:
    """Return the arguments of a ``Replay`` that holds all that ``scorer`` asks of the model."""
    recorder = _Recorder(model, rows, labels)
    scorer(recorder, rows.X, rows.y)
    return recorder.outputs, recorder.classes
