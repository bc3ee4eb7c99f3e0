"""A continuous target, which a bias model sees as quantile bins."""

from typing import Any, Self

import numpy as np
import pandas as pd

from .._validation import as_labels, check_count, n_rows
from ._base import Target


class Number(Target):
    name = "number"
    default_scoring = "r2"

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
        """Return each row's bin, and the largest value of each bin but the last.

        Equal values share a bin, so there may be fewer than ``n_bins``, and none is empty. If ``y``
        has no more values than that, each is a bin.
        """
        check_count(n_bins, "n_bins", 2)
        totals = pd.Series(1.0 if weight is None else weight, y).groupby(level=0).sum()
        values, totals = totals.index[totals > 0].to_numpy(), totals[totals > 0].to_numpy()
        if len(values) < 2:
            raise ValueError(
                f"y is {values[0]:g} in every row, or has 1 sample: it makes one class."
            )
        edges = values[:-1]
        if len(values) > n_bins:
            # A very common value counts for one bin's share at most, and so uses up only one.
            rest = np.sort(totals).cumsum()[-n_bins:] / np.arange(1, n_bins + 1)
            capped, shares = (
                np.minimum(totals, rest.min() * (1 + 1e-9)),
                np.arange(1, n_bins) / n_bins,
            )
            edges = np.quantile(values, shares, method="inverted_cdf", weights=capped)
            edges = np.unique(np.minimum(edges, values[-2]))
        return np.searchsorted(edges, y), edges


def is_continuous(y: Any) -> bool:
    """Whether ``y`` holds fractions, and so cannot be labels."""
    values = np.asarray(np.ravel(y).tolist())
    return values.dtype.kind == "f" and bool((np.floor(values) < values).any())
