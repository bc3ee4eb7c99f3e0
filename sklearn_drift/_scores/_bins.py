"""Cutting a continuous target into the classes that a bias model predicts."""

from typing import Any

import numpy as np
import pandas as pd

from .._validation import as_labels, check_count


def check_target(y: Any, n_samples: int, name: str = "y") -> np.ndarray:
    """Return a continuous target as a 1-D array of finite numbers."""
    values = as_labels(y, n_samples, name, "X")
    if len(values) == 0:
        raise ValueError("There is nothing to fit: X has 0 samples.")
    if values.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, but its first row is {values[0]!r}.")
    return values.astype(float)


def is_continuous(y: Any) -> bool:
    """Whether ``y`` holds fractions, and so cannot be labels."""
    values = np.asarray(np.ravel(y).tolist())
    return values.dtype.kind == "f" and bool((np.floor(values) < values).any())


def quantile_bins(y: np.ndarray, n_bins: int, weight: Any = None) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's bin, and the largest value of each bin but the last.

    Equal values share a bin, so there may be fewer than ``n_bins``, and none is empty. If ``y`` has
    no more values than that, each is a bin.
    """
    check_count(n_bins, "n_bins", 2)
    totals = pd.Series(1.0 if weight is None else weight, y).groupby(level=0).sum()
    values, totals = totals.index[totals > 0].to_numpy(), totals[totals > 0].to_numpy()
    if len(values) < 2:
        raise ValueError(f"y is {values[0]:g} in every row, or has 1 sample: it makes one class.")
    edges = values[:-1]
    if len(values) > n_bins:
        # A very common value counts for one bin's share at most, and so uses up only one.
        rest = np.sort(totals).cumsum()[-n_bins:] / np.arange(1, n_bins + 1)
        capped, shares = np.minimum(totals, rest.min() * (1 + 1e-9)), np.arange(1, n_bins) / n_bins
        edges = np.quantile(values, shares, method="inverted_cdf", weights=capped)
        edges = np.unique(np.minimum(edges, values[-2]))
    return np.searchsorted(edges, y), edges
