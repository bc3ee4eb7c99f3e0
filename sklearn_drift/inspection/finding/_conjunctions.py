"""Search a table for two conditions that together mark rows with a high signal."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from ..columns import Bins

# A conjunction's squared z must exceed the sum of its two conditions' own by this much.
_LEAST_GAIN = 12.0
_PAIRS_REFINED, _MOST_FOUND = 10, 3

Part = tuple[Bins, np.ndarray]  # a field, and a region of its bins


def conjunctions(
    columns: list[Bins], signal: np.ndarray, rows: np.ndarray, least_rows: int
) -> Iterator[tuple[Part, Part]]:
    """Yield the best conjunction on ``rows``, then the best on the rows that it leaves."""
    positions = np.flatnonzero(rows)
    pairs = list(combinations(columns, 2))
    regions = {bins: bins.coarse() for bins in columns}
    for _ in range(_MOST_FOUND):
        if not pairs or len(positions) < 2 * least_rows or np.ptp(signal[positions]) < 1e-12:
            return
        values = signal[positions] - signal[positions].mean()
        values /= values.std()
        codes = {bins: bins.codes[positions] for pair in pairs for bins in pair}
        tried = []
        for one, other in pairs:
            sums, counts = _cells(one, other, codes, values)
            gains = _gains(sums, counts, regions[one], regions[other], least_rows)
            first, second = np.unravel_index(gains.argmax(), gains.shape)
            tried.append((gains.max(), (one, regions[one][first]), (other, regions[other][second])))
        tried = sorted(tried, key=lambda each: -each[0])[:_PAIRS_REFINED]
        pairs = [(first[0], second[0]) for _, first, second in tried]
        refined = [_refined(one, other, codes, values, least_rows) for _, one, other in tried]
        gain, first_part, second_part = max(refined, key=lambda each: each[0])
        if gain < _LEAST_GAIN:
            return
        yield first_part, second_part
        inside = [region[codes[bins]] for bins, region in (first_part, second_part)]
        positions = positions[~np.logical_and(*inside)]


def _cells(
    one: Bins, other: Bins, codes: dict[Bins, np.ndarray], values: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The sum and the count for each bin of one field with each of the other."""
    cells, shape = codes[one] * other.size + codes[other], (one.size, other.size)
    sums, counts = (np.bincount(cells, each, one.size * other.size) for each in (values, None))
    return sums.reshape(shape), counts.reshape(shape).astype(float)


def _gains(
    sums: np.ndarray, counts: np.ndarray, first: np.ndarray, second: np.ndarray, least_rows: int
) -> np.ndarray:
    """For each two regions, how much more their conjunction explains than they do apart."""
    n_samples = counts.sum()

    def explained(total: np.ndarray, count: np.ndarray) -> np.ndarray:
        return total.clip(0) ** 2 / np.maximum(count * (1 - count / n_samples), 1)

    sums_of_first, counts_of_first = first @ sums, first @ counts
    together, sizes = sums_of_first @ second.T, counts_of_first @ second.T
    apart = explained(sums_of_first.sum(axis=1), counts_of_first.sum(axis=1))[:, None]
    apart = apart + explained(second @ sums.sum(axis=0), second @ counts.sum(axis=0))
    fits = (sizes >= least_rows) & (sizes <= n_samples / 2)
    return np.where(fits, explained(together, sizes) - 1.1 * apart, 0)


def _refined(
    first: Part, second: Part, codes: dict[Bins, np.ndarray], values: np.ndarray, least_rows: int
) -> tuple[float, Part, Part]:
    """Coordinate ascent on the fine bins: fit each condition while the other is held."""
    (one, region), (other, other_region) = first, second
    sums, counts = _cells(one, other, codes, values)
    for _ in range(2):
        region = one.best(sums @ other_region, counts @ other_region, 0.5, least_rows)[0]
        other_region = other.best(region @ sums, region @ counts, 0.5, least_rows)[0]
    gain = _gains(sums, counts, region[None], other_region[None], least_rows).item()
    return gain, (one, region), (other, other_region)
