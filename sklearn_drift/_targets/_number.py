"""A continuous target, which a bias model sees as quantile bins."""

from typing import Any, Self

import numpy as np

from .._binning import quantile_edges
from .._validation import as_labels, check_count, n_rows
from ._base import Predictions, Target

_LARGE_MISS = 0.8  # a regressor errs where its miss is above this quantile


class Number(Target):
    name = "number"
    description = "a continuous target"
    taken_by = "ReweightRegressor"
    default_scoring = "r2"
    is_continuous = True
    wording = Target.wording | {
        "amount": "{pull:.3g}",
        "pull": "Rows with it are predicted {amount} {toward} than {others} without.",
        "axis": "Pull, in the units of y",
        "against": "On rows with it",
        "errs": "is far {toward} than the answer",
        "others": "the other rows",
        "constant": "the mean, {answer:.4g}",
    }

    @classmethod
    def read(cls, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        values = as_labels(y, n_rows(X, of), name, of)
        if len(values) == 0:
            raise ValueError("There is nothing to fit: X has 0 samples.")
        if values.dtype.kind not in "biuf":
            raise ValueError(f"{name} must hold numbers, but its first row is {values[0]!r}.")
        return cls(), values.astype(float)

    @staticmethod
    def bins(y: np.ndarray, n_bins: int, weight: Any = None) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's bin, and the largest value of each bin but the last."""
        check_count(n_bins, "n_bins", 2)
        if not len(edges := quantile_edges(y, n_bins, weight)):
            value = y[0 if weight is None else np.argmax(weight)]
            raise ValueError(f"y is {value:g} in every row, or has 1 sample: it makes one class.")
        return np.searchsorted(edges, y), edges

    @classmethod
    def of_output(cls, X: Any, output: np.ndarray, names: Any) -> Self:
        return cls()

    def predictions(self, X: Any, decided: Any, proba: Any, names: Any, source: str) -> Predictions:
        values = proba if decided is None else decided
        if values.dtype.kind not in "biuf":
            raise ValueError(f"{source} must hold numbers, but its first row is {values[0]!r}.")
        return Predictions(self, values.astype(float))

    @property
    def directions(self) -> list[Any]:
        return ["higher", "lower"]

    def scores(self, found: Predictions) -> np.ndarray:
        if found.decided.ndim > 1:
            raise ValueError(
                "The model predicts several numbers a row, which have no one direction. Pass one "
                "column of them; or for logits, their probabilities."
            )
        return found.decided[:, None] * [1, -1]

    def shift(self, before: Predictions, after: Predictions) -> np.ndarray:
        return abs(after.decided - before.decided)

    def miss(self, found: Predictions, y: np.ndarray) -> np.ndarray:
        return abs(found.decided - y)

    def wrong(self, decided: np.ndarray, y: np.ndarray, toward: int | None = None) -> np.ndarray:
        miss = decided - y
        large = abs(miss) > max(np.quantile(abs(miss), _LARGE_MISS), 1e-6 * y.std())
        return large if toward is None else large & ((miss > 0) == (toward == 0))

    def described(self, y: np.ndarray) -> str:
        return (
            f"The target runs from {y.min():.4g} to {y.max():.4g}, with a mean of {y.mean():.4g}."
        )

    def constant(self, y: np.ndarray, weight: np.ndarray) -> Predictions:
        return Predictions(self, np.average(y, weights=weight, keepdims=True))


def is_continuous(y: Any) -> bool:
    """Whether ``y`` holds fractions, and so cannot be labels."""
    values = np.asarray(np.asarray(y).ravel().tolist())
    return values.dtype.kind == "f" and bool((np.floor(values) < values).any())
