"""The obvious remedy that a gain must beat: predicting entailment less often."""

from typing import Any

import numpy as np


def entailment_margin(proba: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far entailment is ahead of the best other label, in log-odds, and that label."""
    entails = classes == "entailment"
    logits = np.log(np.maximum(proba, 1e-300))
    margin = logits[:, entails][:, 0] - logits[:, ~entails].max(axis=1)
    return margin, classes[~entails][logits[:, ~entails].argmax(axis=1)]


class MovedThreshold:
    """A plain model that needs a wider margin to predict entailment.

    The margin is the widest at which its accuracy on ``X`` is still ``accuracy``. If there is
    none, the model is left as it is.
    """

    def __init__(self, plain: Any, X: Any, y: np.ndarray, accuracy: float) -> None:
        self.plain = plain
        margin, otherwise = entailment_margin(plain.predict_proba(X), plain.classes_)
        right = np.where(margin > 0, y == "entailment", y == otherwise).sum()
        order = [row for row in np.argsort(margin) if margin[row] > 0]
        changes = (y == otherwise).astype(int) - (y == "entailment")
        affordable = margin[order][right + changes[order].cumsum() >= round(accuracy * len(y))]
        self.margin = float(affordable.max(initial=0))

    def predict(self, X: Any) -> np.ndarray:
        margin, otherwise = entailment_margin(self.plain.predict_proba(X), self.plain.classes_)
        return np.where(margin > self.margin, "entailment", otherwise)
