"""Cutting numbers or dates into quantile bins."""

from typing import Any

import numpy as np


def quantile_edges(
    values: np.ndarray, n_bins: int, weight: Any = None, round_up: bool = False
) -> np.ndarray:
    """Return the largest value of each bin but the last.

    Equal values share a bin, so there may be fewer than ``n_bins``, and none is empty. If there are
    no more values than that, each is a bin. ``round_up`` ends a bin past its quantile.
    """
    distinct, totals = np.unique(values, return_counts=True)
    if weight is not None:
        totals = np.bincount(distinct.searchsorted(values), weight)
    distinct, totals = distinct[totals > 0], totals[totals > 0].astype(float)
    if len(distinct) <= n_bins:
        return distinct[:-1]
    # A very common value counts for one bin's share at most, and so uses up only one.
    rest = np.sort(totals).cumsum()[-n_bins:] / np.arange(1, n_bins + 1)
    capped = np.minimum(totals, rest.min() * (1 + 1e-9))
    shares = np.arange(1, n_bins) / n_bins + 1e-9 * round_up
    places = np.quantile(np.arange(len(distinct)), shares, method="inverted_cdf", weights=capped)
    return distinct[np.unique(np.minimum(places, len(distinct) - 2))]
