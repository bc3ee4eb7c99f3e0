"""Run a model on a test set once, and let any scorer score any part of it afterwards."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, Tags

from ..._inner import Adapter

_METHODS = ("predict", "predict_proba", "predict_log_proba", "decision_function")


class Replay(BaseEstimator):
    """Stands in for a fitted model before a scorer, and answers from ``outputs``."""

    def __init__(self, outputs: dict[str, np.ndarray], classes: np.ndarray | None) -> None:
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

    def __init__(self, model: Any, X: Any, labels: Any, two_way: tuple[Any, Any] | None) -> None:
        classes = labels if labels is None else np.array(sorted(two_way or labels), labels.dtype)
        super().__init__({}, classes)
        self.model, self.X, self.labels, self.two_way = model, X, labels, two_way

    def _offers(self, name: str) -> bool:
        return hasattr(self.model, name) and not (self.two_way and name not in _METHODS[:2])

    def _answer(self, name: str, X: Any) -> np.ndarray:
        if X is not self.X:
            raise ValueError(
                "A scorer of compare_models must predict on the X that it is given, whole. Select "
                "rows after predicting, or make the altered rows a test set of their own."
            )
        if name not in self.outputs:
            found = np.asarray(getattr(self.model, name)(X))
            self.outputs[name] = self._in_the_tests_labels(name, found)
        return self.outputs[name]

    def _in_the_tests_labels(self, name: str, found: np.ndarray) -> np.ndarray:
        if self.labels is None or self.classes is None:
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


def labels_of(model: Any, y_train: np.ndarray | None) -> np.ndarray | None:
    """The label of each of a fitted model's outputs; None for a regressor."""
    if not (hasattr(model, "classes_") or is_classifier(model)):
        return None
    trained_on = model.classes_ if y_train is None else np.unique(y_train)
    labels = Adapter.of(model).labels(np.asarray(trained_on))
    return labels.astype(object) if isinstance(labels[0], str) else labels


def two_way_labels(labels: np.ndarray | None, y: np.ndarray, test: Any) -> tuple[Any, Any] | None:
    """For a set such as HANS, the label that the model has and the one that means all others."""
    unknown = [] if labels is None else sorted(set(y.tolist()) - set(labels.tolist()))
    if labels is None or not unknown:
        return None
    for label in labels.tolist():
        opposites = {f"{prefix}{mark}{label}" for prefix in ("non", "not") for mark in "-_ "}
        if len(unknown) == 1 and unknown[0] in opposites and set(y.tolist()) <= {label, *unknown}:
            return label, unknown[0]
    raise ValueError(
        f"The test set {test!r} has the labels {unknown!r:.200}, and the models have "
        f"{labels.tolist()!r:.200}. Map one to the other. A label such as 'non-entailment', beside "
        "'entailment' alone, stands for all the other classes."
    )


def record(
    model: Any, labels: np.ndarray | None, scorer: Callable[..., float], X: Any, y: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
    """Return the arguments of a ``Replay`` that holds all that ``scorer`` asks of the model."""
    recorder = _Recorder(model, X, labels, two_way_labels(labels, y, None))
    scorer(recorder, X, y)
    return recorder.outputs, recorder.classes
