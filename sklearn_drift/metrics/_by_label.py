"""Scoring several labels a row, when each label has its own weights."""

import functools
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import check_scoring

from .._inner import Adapter
from .._predictions import output_of
from .._targets import Labels

_AVERAGES = ("macro", "micro", "weighted", "samples")


class ByLabel:
    """A scorer whose ``sample_weight`` has a column for each label.

    Each label is scored as two classes, and those that have only one in these rows are left out
    of the mean. A name such as "f1_micro" or "f1_weighted" averages as scikit-learn does.
    """

    def __init__(self, scoring: Any, labels: np.ndarray) -> None:
        self.scoring, self.labels, self.average = scoring, labels, "macro"
        if isinstance(scoring, str) and scoring.rpartition("_")[2] in _AVERAGES:
            self.scoring, _, self.average = scoring.rpartition("_")
        if self.average == "samples":
            raise ValueError(
                f"{scoring!r} scores each row's labels together, and each label has its own "
                f"debiasing weights. Use '{self.scoring}_macro' or '{self.scoring}_micro'."
            )

    def __call__(self, model: Any, X: Any, y: np.ndarray, sample_weight: np.ndarray) -> float:
        target, scorer = Labels(self.labels), check_scoring(scoring=self.scoring)
        own = Adapter.of(model).labels(self.labels)

        @functools.cache
        def outputs(method: str) -> np.ndarray:
            return target.select(output_of(model, method, X), own, "scored")

        def score(labels: Any) -> float:
            one = _OneLabel(lambda method: outputs(method)[:, labels].ravel())
            weight = sample_weight[:, labels].ravel()
            return scorer(one, X, y[:, labels].ravel(), sample_weight=weight)

        if self.average == "micro":
            return score(slice(None))
        scored = np.flatnonzero(np.ptp(y, axis=0))
        if not len(scored):
            return np.nan
        support = (y * sample_weight).sum(axis=0)[scored] if self.average == "weighted" else None
        return float(np.average(list(map(score, scored)), weights=support))


class _OneLabel(ClassifierMixin, BaseEstimator):
    classes_ = np.array([0, 1])

    def __init__(self, output: Any) -> None:
        self.output = output

    def predict(self, X: Any) -> np.ndarray:
        return self.output("predict").astype(int)

    def predict_proba(self, X: Any) -> np.ndarray:
        proba = self.output("predict_proba")
        return np.column_stack([1 - proba, proba])
