"""An interval for one model's gain over another, from the same rows and a few seeds."""

from collections.abc import Callable

import numpy as np
from scipy.stats import norm, t

N_RESAMPLES = 400


def resampled(score: Callable[[np.ndarray], np.ndarray], rows: np.ndarray) -> np.ndarray:
    """Every run's score on each resample of the rows, which is the same for all runs."""
    generator = np.random.default_rng(0)
    return np.array([score(generator.choice(rows, len(rows))) for _ in range(N_RESAMPLES)])


def half_width(gains: np.ndarray, resampled_gains: np.ndarray) -> float:
    """Half of the 95% interval of the mean of ``gains``, which has one value for each seed.

    The rows' part comes from the bootstrap. Resampling three seeds would understate theirs, so it
    comes from Student's t, less the differences between seeds that the rows already explain.
    """
    usable = resampled_gains[np.isfinite(resampled_gains).all(axis=1)]
    if len(usable) < len(resampled_gains) / 2 or not np.isfinite(gains).all():
        return np.nan
    of_rows = norm.ppf(0.975) ** 2 * usable.mean(axis=1).var(ddof=1)
    if len(gains) == 1:
        return np.sqrt(of_rows)
    explained = (usable - gains).var(axis=1, ddof=1).mean()
    between_seeds = max(gains.var(ddof=1) - explained, 0)
    of_seeds = t.ppf(0.975, len(gains) - 1) ** 2 * between_seeds / len(gains)
    return np.sqrt(of_rows + of_seeds)
