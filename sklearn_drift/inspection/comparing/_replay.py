"""Run a model on a test set once, and let any scorer score any part of it afterwards."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import accuracy_score, r2_score
from sklearn.utils import ClassifierTags, Tags

from ..._inner import Adapter
from ..._predictions import output_of
from ..._rows import Rows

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
    if labels is not None and rows.target.two_way(labels):
        _, *found = rows.target.collapsed(*map(outputs.get, METHODS[:2]), labels)
        outputs = {name: found[METHODS.index(name)] for name in outputs}
    return Replay(outputs, classes_in(rows, labels))


def offered(model: Any, labels: Any, rows: Rows) -> list[str]:
    """The model's methods whose outputs can be put in the labels of these rows."""
    is_direct = labels is not None and not rows.target.two_way(labels)
    return [name for name in (METHODS if is_direct else METHODS[:2]) if hasattr(model, name)]


def aligned_output(model: Any, own: Any, labels: Any, method: str, rows: Rows) -> np.ndarray:
    """Run a model whose columns are ``own``, and give its output the columns ``labels``."""
    found = output_of(model, method, rows.X)
    if own is None:  # a number, or a choice
        return found if method == "predict" else rows.target.select(found, own, "scored")
    if labels is None:  # several labels a row
        found = rows.target.select(found, own, "scored")
        return found.astype(int) if method == "predict" else found
    if method == "predict":  # whose own classes_ may be codes, or spelled otherwise
        places = positions(found, np.asarray(getattr(model, "classes_", own)))
        return own[places] if places.min() >= 0 else found
    if found.shape[1:] != (len(own),):
        return found
    spread = np.zeros((len(found), len(labels)), found.dtype)  # a fold may lack a rare class
    spread[:, positions(own, labels)] = found
    return spread


def labels_of(model: Any, target: Any) -> Any:
    """The label of each of a fitted model's outputs, given the target that it was fitted on."""
    adapter = Adapter.of(model)
    if not target.one_class_a_row:
        return adapter.labels(target.classes) if target.is_multi_label else None
    known = target.classes if adapter.trains else getattr(model, "classes_", target.classes)
    return target.respelled(adapter.labels(np.asarray(known)))


def positions(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Where each value is among ``labels``, or -1. It matches True with 1, as Python does."""
    codes, distinct = pd.factorize(values, use_na_sentinel=False)
    places = {label: place for place, label in enumerate(labels.tolist())}
    return np.array([places.get(value, -1) for value in distinct.tolist()])[codes]


def classes_in(rows: Rows, labels: Any) -> Any:
    """The ``classes_`` that a scorer of these rows sees, for a model that has ``labels``."""
    if labels is not None:
        return rows.target.collapsed(None, None, labels).target.classes
    if rows.target.is_multi_label:
        # As a forest has them. Given [0, 1], scikit-learn takes two labels for one binary target.
        return [np.arange(2)] * len(rows.target.classes)
    return getattr(rows.target, "classes", None)


def check_labels_of(labels: Any, rows: Rows, test: Any) -> None:
    if labels is None or rows.target.two_way(labels):
        return
    if unknown := sorted(set(rows.target.directions) - set(labels.tolist())):
        raise ValueError(
            f"The test set {test!r} has the labels {unknown!r:.200}, and the models have "
            f"{labels.tolist()!r:.200}. Map one to the other. A label such as 'non-entailment', "
            "beside 'entailment' alone, stands for all the other classes."
        )
