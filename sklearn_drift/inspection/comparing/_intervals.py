"""An interval for one model's gain over another, from the same rows and a few seeds.

A unit is what is sampled independently: a group, or else a row. ``benchmarks coverage`` checks
every rule and constant here.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

N_RESAMPLES = 400
_LARGE_GROUP = 20


@dataclass(frozen=True)
class Spread:
    """The variance of a gain that comes from the test rows, and that from the seeds."""

    of_rows: float
    df: float
    of_seeds: float
    n_seeds: int

    @classmethod
    def of(cls, gains: np.ndarray, deviations: np.ndarray, unseen: float, df: float) -> "Spread":
        """``gains`` has a value for each seed, and ``deviations`` a row.

        Resampling three seeds would understate their part, so it is their sample variance, less
        the differences between seeds that the rows already explain.
        """
        of_rows = np.sum(deviations.mean(axis=0) ** 2) + unseen
        if len(gains) == 1:
            return cls(of_rows, df, 0, 1)
        between = gains.var(ddof=1) - deviations.var(axis=0, ddof=1).sum()
        return cls(of_rows, df, max(between, 0) / len(gains), len(gains))

    def half_width(self, alpha: float = 0.05) -> float:
        rows, seeds = (stdtrit(max(df, 1), alpha / 2) for df in (self.df, self.n_seeds - 1))
        return np.sqrt(rows**2 * self.of_rows + seeds**2 * self.of_seeds)


def jackknifed(without_each: np.ndarray) -> np.ndarray:
    """Each run's deviations, scaled so that their squares sum to its variance."""
    count = without_each.shape[1]
    return (without_each - without_each.mean(axis=1, keepdims=True)) * np.sqrt(1 - 1 / count)


def bootstrapped(
    score: Callable[[np.ndarray], list[float]], rows: np.ndarray, units: np.ndarray
) -> np.ndarray:
    """As ``jackknifed``, for any metric. Every run gets the same resamples of the units."""
    generator, sizes = np.random.default_rng(0), np.bincount(units)
    in_order, ends = rows[np.argsort(units, kind="stable")], sizes.cumsum()

    def resample() -> np.ndarray:
        drawn = generator.choice(len(sizes), len(sizes))
        offsets = np.repeat(ends[drawn] - sizes[drawn].cumsum(), sizes[drawn])
        return in_order[offsets + np.arange(len(offsets))]

    found = np.array([score(resample()) for _ in range(N_RESAMPLES)]).T
    # A resample may lack a class. A run that is seldom defined must not cost the others theirs.
    is_steady = np.isfinite(found).mean(axis=1) >= 0.8
    found = np.where(is_steady[:, None], found, np.nan)[
        :, np.isfinite(found[is_steady]).all(axis=0)
    ]
    if found.shape[1] < 2:
        return np.full((len(found), 1), np.nan)
    scale = len(sizes) / (len(sizes) - 1) / (found.shape[1] - 1)
    return (found - found.mean(axis=1, keepdims=True)) * np.sqrt(scale)


def effective_count(sizes: np.ndarray) -> float:
    """Kish's effective number of units, which is lower where a few hold most of the rows."""
    return sizes.sum() ** 2 / np.sum(sizes**2)


def satterthwaite(deviations: np.ndarray) -> float:
    """The degrees of freedom of a variance, which are few where a few units make most of it."""
    squares = deviations.mean(axis=0) ** 2
    return 2 * squares.sum() ** 2 / (len(squares) * squares.var()) if squares.var() > 0 else np.inf


def rows_that_go_together(errors: np.ndarray, units: np.ndarray) -> float:
    """How many rows of a group may go wrong at once. ``errors`` has a row for each run.

    This is the design effect, but for a large group whose rows are only a little alike, as a site's
    are: no run of errors is hidden in so many rows, and the resampling sees their likeness.
    """
    sizes = np.bincount(units)
    size, centred = len(units) / effective_count(sizes), errors - errors.mean(axis=1, keepdims=True)
    together = np.mean([np.sum(np.bincount(units, each) ** 2) for each in centred])
    singly = np.sum(centred**2) / len(errors)
    # A few errors cannot show that they come singly, so two more are taken to come by the group.
    effect = (together * len(sizes) / (len(sizes) - 1) + 2 * size) / (singly + 2)
    correlation = np.clip((effect - 1) / (size - 1), 0, 1)
    return 1 + correlation * max(min(size, _LARGE_GROUP) - 1, correlation * (size - 1))
