"""Whether the rows that go against a cue have more than their share of a model's errors."""

from typing import NamedTuple

import numpy as np
from scipy.stats import hypergeom, norm


class Cases(NamedTuple):
    """For each row: is it compared at all, does it go against the cue, is it wrong, its stratum."""

    compared: np.ndarray
    exposed: np.ndarray
    wrong: np.ndarray
    strata: np.ndarray


class Harm(NamedTuple):
    error_with: float = np.nan
    error_without: float = np.nan
    extra_errors: float = 0.0
    z: float = 0.0


def measure(cases: Cases, rows: np.ndarray) -> Harm:
    """The error rates on ``rows``, and the extra errors that they imply for all rows."""
    size, errors, exposed, hits = _tables(cases, rows)
    if not len(size):
        return Harm()
    with_cue = hits.sum() / exposed.sum()
    without = np.average((errors - hits) / (size - exposed), weights=exposed)
    variance = np.sum(exposed * (size - exposed) * errors * (size - errors) / size**2 / (size - 1))
    z = np.sum(hits - exposed * errors / size) / np.sqrt(variance) if variance else 0.0
    extra = min((with_cue - without) * cases.exposed.sum(), np.sum(cases.exposed & cases.wrong))
    return Harm(with_cue, without, float(extra), z)


def p_value(cases: Cases, rows: np.ndarray, groups: np.ndarray | None) -> float:
    """The exact one-sided Cochran-Mantel-Haenszel test. With groups, also a cluster-robust one."""
    size, errors, exposed, hits = _tables(cases, rows)
    null, least = np.ones(1), 0
    for table in zip(size, errors, exposed, strict=True):
        pmf = np.exp(hypergeom.logpmf(np.arange(min(table) + 1), *table))
        null = np.convolve(null, pmf)
        support = np.flatnonzero(null > 1e-100)
        null, least = null[support[0] : support[-1] + 1], least + support[0]
    exact = float(np.clip(null[max(int(hits.sum()) - least, 0) :].sum(), 1e-100, 1))
    if groups is None:
        return exact
    rows = rows & cases.compared
    strata = cases.strata[rows]
    score = centred(cases.exposed[rows], strata) * centred(cases.wrong[rows], strata)
    by_group = np.bincount(groups[rows], score)
    spread = np.linalg.norm(by_group)
    return max(exact, norm.sf(by_group.sum() / spread)) if spread else 1.0


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's adjustment, which bounds the chance of any false alarm among all the tests."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return adjusted.clip(max=1)


def centred(values: np.ndarray, strata: np.ndarray) -> np.ndarray:
    return values - (np.bincount(strata, values) / np.bincount(strata).clip(1))[strata]


def _tables(cases: Cases, rows: np.ndarray) -> np.ndarray:
    """The rows, errors, exposed rows and exposed errors of each stratum that has both sides."""
    rows = rows & cases.compared
    counted = rows, cases.wrong, cases.exposed, cases.wrong & cases.exposed
    tables = np.array([np.bincount(cases.strata[rows], each[rows]) for each in counted], float)
    return tables[:, (tables[2] > 0) & (tables[2] < tables[0])]
