"""What classes and options share: one right column a row, under a softmax."""

from typing import Any

import numpy as np
from scipy.special import log_softmax, softmax

from ._base import PROBABILITY_FLOOR, Predictions
from ._discrete import Discrete


class Softmax(Discrete):
    def indicator(self, y: np.ndarray) -> np.ndarray:
        return self.encode(y)[:, None] == np.arange(len(self.classes))

    def frequencies(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        totals = np.bincount(self.encode(y), weight, minlength=len(self.classes))
        return totals / totals.sum()

    def link(self, proba: np.ndarray) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(proba)

    def inverse(self, raw: np.ndarray) -> np.ndarray:
        return softmax(raw, axis=1)

    def divide(self, proba: np.ndarray, prior: np.ndarray) -> np.ndarray:
        return self.floor(proba / prior)

    def gold(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's value in its right column."""
        return values[np.arange(len(y)), self.encode(y)]

    def credit(self, proba: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The chance that each row's decision is right, if ties are broken at random."""
        best = proba == proba.max(axis=1, keepdims=True)
        return self.gold(best, y) / best.sum(axis=1)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return -self.gold(log_softmax(raw, axis=1), y)

    def check_proba(self, proba: Any, name: str) -> np.ndarray:
        values = self.in_column_order(proba, name)
        valid = (values >= 0).all(axis=1) & np.isclose(values.sum(axis=1), 1, atol=0.02)
        if not valid.all():
            remedy = "Pass all columns, or divide each row by its sum."
            if (values < 0).any() or (values > 1).any():
                remedy = "For logits, pass scipy.special.softmax(logits, axis=1)."
            raise ValueError(
                f"{name} must hold probabilities that sum to 1 in each row, but row "
                f"{valid.argmin()} is {values[valid.argmin()].tolist()}. {remedy}"
            )
        return self.floor(values)

    def shift(self, before: Predictions, after: Predictions) -> np.ndarray:
        return abs(after.proba - before.proba).sum(axis=1) / 2


def floor(proba: np.ndarray) -> np.ndarray:
    return np.maximum(proba / proba.sum(axis=1, keepdims=True), PROBABILITY_FLOOR)
