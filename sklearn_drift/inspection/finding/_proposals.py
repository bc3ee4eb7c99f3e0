"""Propose suspects from one half of the rows: what the model leans on, and where it errs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..columns import Bins, Clusters, Condition, Vocabulary, is_slight
from ._conjunctions import conjunctions
from ._surrogate import Surrogate
from ._themes import Themes

LEAST_PULL = 0.2  # in standard deviations of the model's scores
_SAME_ROWS = 0.8  # the correlation at which two suspects are merged
_MOST_TERMS, _MOST_ERROR_TERMS = 300, 30
_LEAST_TERM_Z, _LEAST_Z, _LEAST_ERROR_Z = 1.5, 3.0, 3.5
_SLIGHT_SHARE = 0.7  # a stop word counts only if it pulls this much of the strongest term's pull
_WEAK_SHARE = 0.25  # a term leaves its theme if it pulls less than this of the theme's strongest


@dataclass(eq=False)
class Suspect:
    conditions: list[Condition]  # all of which hold
    parts: list[Any]  # the Vocabulary, Bins or Clusters of each condition
    carries: np.ndarray  # for each row, or each option
    toward: int | None = None  # None for a place where the model errs
    strength: float = 0.0  # its pull on the rows that proposed it
    alike: list["Suspect"] = field(default_factory=list)  # others that mark nearly the same rows

    @property
    def is_cluster(self) -> bool:
        """Whether it is one, or stands for one."""
        return any(isinstance(each.parts[0], Clusters) for each in (self, *self.alike))

    @property
    def has_own_feature(self) -> bool:
        """Whether the surrogate gets a feature for it. A region is already a sum of bins."""
        return len(self.parts) > 1 or isinstance(self.parts[0], Vocabulary)


def are_alike(one: Suspect, other: Suspect) -> bool:
    shares = one.carries.mean(), other.carries.mean()
    covariance = np.count_nonzero(one.carries & other.carries) / len(one.carries) - np.prod(shares)
    return bool(covariance > _SAME_ROWS * np.sqrt(np.prod([s * (1 - s) for s in shares])))


def contrast(values: Any, carries: np.ndarray) -> np.ndarray:
    return values[carries].mean(axis=0) - values[~carries].mean(axis=0)


def pulling_themes(words: Vocabulary, surrogate: Surrogate, themes: Themes) -> Iterator[Suspect]:
    coef, z = surrogate.coef[words], surrogate.z[words]
    # By z, so that a term goes to a rare label that it moves much, and not to a common one.
    toward, everyone = z.argmax(axis=1), np.arange(len(coef))
    pull, z = coef[everyone, toward], z[everyone, toward]
    slight = np.array([is_slight(term) for term in words.terms], bool)
    full = surrogate.unshrunk[words][everyone, toward]  # the penalty spares common words
    strongest = full[z > 1.5 * _LEAST_Z].max(initial=0)
    eligible = (z > _LEAST_TERM_Z) & (~slight | (full >= _SLIGHT_SHARE * strongest))
    chosen = np.argsort(-pull * eligible, kind="stable")[: min(_MOST_TERMS, eligible.sum())]
    for direction in np.unique(toward[chosen]).tolist():
        members = words.without_repeats(chosen[toward[chosen] == direction], pull)
        for theme in themes.of([words.terms[number] for number in members]):
            numbers = members[theme]
            numbers = numbers[pull[numbers] >= _WEAK_SHARE * pull[numbers].max()]
            if z[numbers].max() > _LEAST_Z or np.linalg.norm(z[numbers]) > 1.5 * _LEAST_Z:
                added = words.holds[:, numbers] @ pull[numbers]
                yield _theme(words, numbers, direction, added[added > 0].mean())


def erring_themes(
    words: Vocabulary, excess: np.ndarray, rows: np.ndarray, taken: set[str], themes: Themes
) -> Iterator[Suspect]:
    """``excess`` is each row's error, less the rate of rows of its label and length."""
    z = (excess * rows) @ words.holds / np.sqrt(rows.astype(float) @ words.holds + 10)
    eligible = [not is_slight(term) and taken.isdisjoint(term.split()) for term in words.terms]
    z = z * eligible / (excess[rows].std() or 1)
    chosen = np.argsort(-z, kind="stable")[: min(_MOST_ERROR_TERMS, (z > _LEAST_ERROR_Z).sum())]
    members = words.without_repeats(chosen, z)
    for theme in themes.of([words.terms[number] for number in members]):
        yield _theme(words, members[theme], None, 0.0)


def pulling_regions(
    bins: Bins, surrogate: Surrogate, rows: np.ndarray, least_rows: int
) -> Iterator[Suspect]:
    """Where one field pulls hardest: for a step all of it, and for a slope its far end."""
    counts, added = bins.totals(rows), surrogate.contribution(bins)[rows]
    coef = np.column_stack([bins.totals(rows, each) / counts.clip(1) for each in added.T])
    lean = coef - np.average(coef, axis=0, weights=counts)
    found = [bins.best(each * counts, counts, 0.75, least_rows) for each in lean.T]
    covered = np.zeros(bins.size, bool)
    # With two directions, a second region would only mirror the first.
    for toward in np.argsort([-score for _, score in found])[: 1 if len(found) == 2 else None]:
        region, score = found[toward]
        if score > 0 and not (region & covered).any():
            size, total = counts @ region, (lean[:, toward] * counts) @ region
            if (
                total / np.sqrt(size * (1 - size / counts.sum()))
                > _LEAST_Z * surrogate.noise[toward]
            ):
                covered |= region
                pull = total / size / (1 - size / counts.sum())
                yield Suspect([bins.condition(region)], [bins], region[bins.codes], toward, pull)


def erring_region(
    bins: Bins, excess: np.ndarray, rows: np.ndarray, least_rows: int
) -> Iterator[Suspect]:
    values = excess[rows]
    region, score = bins.best(bins.totals(rows, values), bins.totals(rows), 0.5, least_rows)
    if score > _LEAST_Z * values.std() > 0:
        yield Suspect([bins.condition(region)], [bins], region[bins.codes])


def joint_regions(
    columns: list[Bins], signal: np.ndarray, rows: np.ndarray, least_rows: int, toward: int | None
) -> Iterator[Suspect]:
    for (one, region), (other, other_region) in conjunctions(columns, signal, rows, least_rows):
        conditions = [one.condition(region), other.condition(other_region)]
        carries = region[one.codes] & other_region[other.codes]
        yield Suspect(conditions, [one, other], carries, toward)


def _theme(words: Vocabulary, numbers: np.ndarray, toward: int | None, pull: float) -> Suspect:
    condition = Condition.on(words.field, terms=tuple(words.terms[number] for number in numbers))
    return Suspect([condition], [words], words.holds[:, numbers].sum(axis=1) > 0, toward, pull)
