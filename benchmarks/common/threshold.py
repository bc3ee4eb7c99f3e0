"""The obvious remedy that a gain must beat: a moved decision threshold."""

from typing import Any

import numpy as np

from sklearn_drift.inspection.comparing import Margin, log_probabilities

from .data import Data
from .entailment import entailment_column


class MovedThreshold:
    """A plain model that needs a wider margin, in log-odds, to predict entailment.

    The margin is the widest at which its accuracy on ``X`` is still ``accuracy``. If there is
    none, the model is left as it is. No challenge set has a say in it.
    """

    def __init__(self, plain: Any, X: Any, y: np.ndarray, accuracy: float) -> None:
        self.plain, self.column = plain, entailment_column(plain)
        margin = _margin(plain, X, self.column)
        shifts = margin.values[margin.values > 0]
        right = margin.accuracies(np.asarray(y), shifts, np.ones(len(y))) * len(y)
        self.margin = float(shifts[right.round() >= round(accuracy * len(y))].max(initial=0))

    def predict(self, X: Any) -> np.ndarray:
        return _margin(self.plain, X, self.column).predict(self.margin)


class BestThreshold:
    """A plain model with one class's threshold moved, for a test whose errors have no one kind.

    Of the moves that keep ``accuracy`` on the ordinary rows, it takes the best on the challenge
    rows. That hindsight favours this baseline.
    """

    def __init__(self, plain: Any, ordinary: Data, challenge: Data, accuracy: float) -> None:
        self.plain = plain
        moves = []
        for column in range(len(plain.classes_)):
            margins = [_margin(plain, X, column) for X, _ in (ordinary, challenge)]
            shifts = np.r_[0, margins[1].values]
            kept, scores = (
                margin.accuracies(y, shifts, np.ones(len(y)))
                for margin, (_, y) in zip(margins, (ordinary, challenge), strict=True)
            )
            allowed = (kept >= accuracy - 1e-12) | (shifts == 0)
            best = np.where(allowed, scores, -1).argmax()
            moves.append((scores[best], column, shifts[best]))
        _, self.column, self.shift = max(moves)

    def predict(self, X: Any) -> np.ndarray:
        return _margin(self.plain, X, self.column).predict(self.shift)


def _margin(model: Any, X: Any, column: int) -> Margin:
    return Margin(log_probabilities(model.predict_proba(X)), np.asarray(model.classes_), column)
