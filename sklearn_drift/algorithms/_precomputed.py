"""A main model that is known only by its probabilities."""

from typing import Any

import numpy as np

from .._inner import Adapter, Request
from .._targets import Discrete


class Precomputed(Adapter):
    """Stands for ``main="precomputed"``. There is no model, so nothing is fitted."""

    trains = False

    def check(self, request: Request) -> None:
        proba = read_probabilities(request.train.X, request.train.target)
        if np.isin(proba.round(9), [0, 1]).all():
            raise ValueError(
                "X holds only 0 and 1, which are hard labels, and no offset can move them. Pass "
                "the model's probabilities; for a judge, the share of its votes in several tries."
            )

    def fit(self, request: Request) -> Any:
        return self.model


def read_probabilities(X: Any, target: Discrete) -> np.ndarray:
    """Return ``X`` floored and in the order of the target's columns, or refuse with the remedy."""
    try:
        values = np.asarray(X, dtype=np.float64)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.ndim != 2 or values.shape[1] == 1:
        raise ValueError(
            'With main="precomputed", X holds a column of probabilities for each of the '
            f"{target.name}, and the rows themselves go in X_bias. Hard labels cannot be used. "
            "For the probability p of the second of two classes, pass numpy.c_[1 - p, p]."
        )
    try:
        return target.check_proba(X, "X")
    except ValueError as error:
        if (values < 0).any() or (values > 1).any():
            remedy = f"For logits, pass scipy.special.{target.inverse_in_scipy}."
            raise ValueError(f"{error} {remedy}") from None
        if "sum to 1" in str(error):
            raise ValueError(f"{error} Pass all classes, or divide each row by its sum.") from None
        raise
