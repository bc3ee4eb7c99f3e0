"""Two checks of a pull, which is only an association: against the labels, and by intervention."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ..._frames import shuffled, with_cells
from ..._predictions import read_predictions
from ..._text import Terms, rewritten
from ..._validation import take_rows
from ..columns import Table
from ._proposals import Suspect
from ._search import Search

CHECKS = ["label_pull", "effect", "label_error", "effect_error", "n_altered"]
_ALTERED_SHARE = 0.25  # of the rows, for all suspects together
_FEWEST_ROWS, _MOST_ROWS = 5, 200  # for each suspect
_CLEAR_Z = 2.0

Sample = dict[int, np.ndarray]  # the rows to alter, by the suspect's position


def against_labels(search: Search, suspects: list[Suspect], listed: Any) -> pd.DataFrame:
    """The labels' own pull, and the standard error of its difference from the model's."""
    figures = pd.DataFrame(np.nan, listed, ["label_pull", "label_error"])
    leaning = {n: toward for n in listed if (toward := suspects[n].toward) is not None}
    if search.gold is None or not leaning:
        return figures
    gold = search.gold
    directions = sorted(set(leaning.values()))
    pulls = search.pulls_of(gold[:, directions], suspects)
    for number, toward in leaning.items():
        gap, carries = search.scores[:, toward] - gold[:, toward], suspects[number].carries
        error = np.sqrt(sum(gap[side].var() / side.sum() for side in (carries, ~carries)))
        figures.loc[number] = pulls[number][directions.index(toward)], error
    return figures


def by_intervention(
    model: Any, X: Any, table: Table, search: Search, listed: dict[int, Suspect], generator: Any
) -> pd.DataFrame:
    """How far the model's score falls on rows that lose the cue, with its standard error."""
    figures = pd.DataFrame(np.nan, list(listed), ["effect", "effect_error", "n_altered"])
    weights = {n: _weights(search, each) for n, each in listed.items() if _can_be_altered(each)}
    budget = _ALTERED_SHARE * len(search.chosen_on) / max(len(weights), 1)
    size = int(np.clip(budget, _FEWEST_ROWS, _MOST_ROWS))
    owners = np.arange(len(search.scores)) if search.owner is None else search.owner
    sample = {
        n: generator.permutation(np.unique(owners[w != 0]))[:size] for n, w in weights.items()
    }
    sample = {n: rows for n, rows in sample.items() if len(rows) > 1}

    for part, altered in _alterations(X, table, listed, sample, generator):
        rows = np.concatenate(list(part.values()))
        after = read_predictions(model, altered, search.target.take(rows))
        scores, done = after.target.scores(after), 0
        for number, own in part.items():
            toward: Any = listed[number].toward
            column = after.target.directions.index(search.target.directions[toward])
            starts, ends = (np.searchsorted(owners, own, side) for side in ("left", "right"))
            units = np.concatenate(list(map(np.arange, starts, ends)))
            fall = search.scores[units, toward] - scores[done : done + len(units), column]
            falls = pd.Series(fall * weights[number][units]).groupby(owners[units]).sum()
            figures.loc[number] = falls.mean(), falls.sem(), len(own)
            done += len(units)
    return figures


def verdicts(figures: Any) -> dict[str, bool]:
    """Of one suspect. Each is False if its figures are missing."""
    pull, effect = figures["pull"], figures["effect"]
    excess, margin = pull - figures["label_pull"], _CLEAR_Z * figures["label_error"] + 1e-6 * pull
    return {
        "exceeds_labels": excess > abs(margin),
        "follows_labels": excess <= abs(margin),
        "is_confirmed": pull > 0 and effect >= max(pull / 2, _CLEAR_Z * figures["effect_error"]),
        "is_unconfirmed": pull > 0 and effect + _CLEAR_Z * figures["effect_error"] < pull / 2,
    }


def _can_be_altered(suspect: Suspect) -> bool:
    """Length, style or a cluster cannot be changed without changing what a row says."""
    kinds = {condition.measure for condition in suspect.conditions}
    return suspect.toward is not None and kinds in ({"words"}, {"value"})


def _weights(search: Search, suspect: Suspect) -> np.ndarray:
    """Each unit's part in its row's figure: for options, the lead of those that carry the cue."""
    carries, owner = suspect.carries, search.owner
    if owner is None:
        return carries.astype(float)
    n_with, n_without = (np.bincount(owner, side)[owner] for side in (carries, ~carries))
    shares = np.where(carries, 1 / n_with.clip(1), -1 / n_without.clip(1))
    return shares * (n_with * n_without > 0)


def _alterations(
    X: Any, table: Table, listed: dict[int, Suspect], sample: Sample, generator: Any
) -> Iterator[tuple[Sample, Any]]:
    """Yield some suspects' rows, and those rows altered. They are pooled, for few model calls."""
    for key, column in table.with_terms().items():
        part = {n: rows for n, rows in sample.items() if _has_words_in(listed[n], column.name)}
        texts, cells = column.texts() if part else [], []
        for number, rows in part.items():
            terms = listed[number].conditions[0].terms
            finder, deleted = Terms(terms), dict.fromkeys(range(len(terms)))
            for row in rows:
                left = [rewritten(text, finder.spans(text), terms, deleted) for text in texts[row]]
                cells.append(column.cell_of(left))
        if part:
            yield part, with_cells(take_rows(X, np.concatenate(list(part.values()))), key, cells)
    if part := {n: rows for n, rows in sample.items() if not listed[n].conditions[0].terms}:
        yield part, _with_others_values(X, table, listed, part, generator)


def _has_words_in(suspect: Suspect, name: str) -> bool:
    return bool(suspect.conditions[0].terms) and suspect.conditions[0].where == name


def _with_others_values(
    X: Any, table: Table, listed: dict[int, Suspect], sample: Sample, generator: Any
) -> Any:
    """Each row takes its suspect's columns from a random row that does not carry the suspect."""
    donors = [
        generator.choice(np.flatnonzero(~listed[n].carries), len(r)) for n, r in sample.items()
    ]
    both = take_rows(X, np.concatenate([*sample.values(), *donors]))
    suspect_of = np.repeat(list(sample), list(map(len, donors)))
    for key, column in zip(table.keys, table.columns, strict=True):
        own = [n for n in sample if column.name in [each.where for each in listed[n].conditions]]
        if own:
            order = np.arange(2 * len(suspect_of))
            order[np.flatnonzero(np.isin(suspect_of, own))] += len(suspect_of)
            both = shuffled(both, key, order)
    return take_rows(both, np.arange(len(suspect_of)))
