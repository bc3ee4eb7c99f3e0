"""The obvious remedy that a gain must beat: predicting entailment less often."""

from typing import Any

import numpy as np

from sklearn_drift.inspection.comparing import Margin, log_probabilities


class MovedThreshold:
    """A plain model that needs a wider margin, in log-odds, to predict entailment.

    The margin is the widest at which its accuracy on ``X`` is still ``accuracy``. If there is
    none, the model is left as it is. No challenge set has a say in it.
    """

    def __init__(self, plain: Any, X: Any, y: np.ndarray, accuracy: float) -> None:
        self.plain = plain
        margin = self._margin(X)
        shifts = margin.values[margin.values > 0]
        right = margin.accuracies(np.asarray(y), shifts, np.ones(len(y))) * len(y)
        self.margin = float(shifts[right.round() >= round(accuracy * len(y))].max(initial=0))

    def predict(self, X: Any) -> np.ndarray:
        return self._margin(X).predict(self.margin)

    def _margin(self, X: Any) -> Margin:
        classes = np.asarray(self.plain.classes_)
        raw = log_probabilities(self.plain.predict_proba(X))
        return Margin(raw, classes, classes.tolist().index("entailment"))
