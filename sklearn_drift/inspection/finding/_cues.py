"""The words and values that give a label away, counted from the data alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.sparse import csr_array, vstack
from scipy.special import rel_entr

from ..._rows import Rows
from ..._targets import Classes, read_choices
from ..._text import tokenize
from ._columns import Columns

CUE_COLUMNS = ["label", "column", "cue", "count", "rate", "base_rate", "bits"]

_CUES_PER_LABEL = 25
_MOST_VALUES = 10  # a number with more distinct values is cut into ranges
_N_RANGES = 5
_FALSE_ALARM_RATE = 0.05


def find_cues(
    columns: Columns | None, y: np.ndarray, target: Any = None, groups: Any = None
) -> pd.DataFrame:
    """Return each label's strongest cues, of those too strong to be chance."""
    if columns is None:
        return pd.DataFrame(columns=CUE_COLUMNS)
    target = target or Classes.read(y, y)[0]
    found = {name: pd.concat(_occurrences(columns, name)) for name in columns.frame}
    if columns.terms is not None:
        found["terms"] = columns.terms
    has_label = target.indicator(y).astype(float)
    expected = np.broadcast_to(target.frequencies(y, None), has_label.shape)
    return _beyond_chance(found, target.classes.tolist(), has_label, expected, groups)


def find_option_cues(rows: Rows, groups: Any) -> pd.DataFrame:
    """Each option counts as a row. A word that all of a row's options hold tells nothing there."""
    _, texts, counts = read_choices(rows.X)
    owner = np.repeat(np.arange(len(counts)), counts)
    words = _words(texts)
    holders = words.groupby([owner[words.index], words.to_numpy()]).transform("size")
    words = words[holders.to_numpy() < counts[owner[words.index]]]
    chosen, chance = rows.target.indicator(rows.y)[rows.target.mask], 1 / counts[owner]
    return _beyond_chance(
        {"options": words},
        ["chosen", "rejected"],
        np.c_[chosen, ~chosen].astype(float),
        np.c_[chance, 1 - chance],
        None if groups is None else groups[owner],
    )


def _beyond_chance(
    occurrences: dict[str, pd.Series],
    labels: list[Any],
    has_label: np.ndarray,
    expected: np.ndarray,
    groups: np.ndarray | None,
) -> pd.DataFrame:
    if not any(map(len, occurrences.values())):
        return pd.DataFrame(columns=CUE_COLUMNS)
    blocks = {name: _incidence(cues, len(has_label)) for name, cues in occurrences.items()}
    index = pd.MultiIndex.from_tuples(
        [(name, cue) for name, (cues, _) in blocks.items() for cue in cues], names=["column", "cue"]
    )
    holds = vstack([block for _, block in blocks.values()], format="csr")
    count = holds.sum(axis=1)
    # By Chernoff's bound, chance gives a cue n nats or more with a probability of at most e ** -n.
    least_nats = np.log(len(index) * len(labels) / _FALSE_ALARM_RATE)

    found = []
    for label, has, chance in zip(labels, has_label.T, expected.T, strict=True):
        rate, base_rate = holds @ has / count, (holds @ chance / count).round(12)
        nats = count * (rel_entr(rate, base_rate) + rel_entr(1 - rate, 1 - base_rate))
        stands_out = (rate > base_rate) & (nats > least_nats)
        if groups is not None:
            # The same bound for a self-normalised sum, in which each group is one term.
            by_group = holds @ csr_array((has - chance, (np.arange(len(has)), groups)))
            stands_out &= by_group.sum(axis=1) ** 2 > 2 * least_nats * by_group.power(2).sum(axis=1)
        figures = {"count": count, "rate": rate, "base_rate": base_rate, "bits": nats / np.log(2)}
        cues = pd.DataFrame(figures, index)[stands_out].nlargest(_CUES_PER_LABEL, "bits")
        found.append(cues.assign(label=label).reset_index())
    return pd.concat(found, ignore_index=True)[CUE_COLUMNS]


def strongest(cues: pd.DataFrame, n_cues: int) -> pd.DataFrame:
    return cues.groupby("label", sort=False).head(n_cues)


def _occurrences(columns: Columns, name: str) -> Iterator[pd.Series]:
    """Cues, indexed by the position of the row that holds them."""
    if columns.is_text(name):
        yield _words(columns.texts(name))
        return
    cells = columns.frame[name]
    present = cells.dropna()
    yield pd.Series("(missing)", index=cells.index[cells.isna()], dtype=object)
    ordered = types.is_any_real_numeric_dtype(cells) or types.is_datetime64_any_dtype(cells)
    in_ranges = ordered and present.nunique() > _MOST_VALUES
    if in_ranges:
        yield _ranges(present)
    # Whole numbers are often ids, and pandas holds them as floats when some are missing.
    if types.is_float_dtype(cells) and (present.round() == present).all():
        yield present.map("{:.0f}".format)
    elif not in_ranges or types.is_integer_dtype(cells):
        yield present.astype(object).map(str)


def _ranges(present: pd.Series) -> pd.Series:
    """Name each cell's quantile range. Equal cells share one."""
    ranges = np.ceil(present.rank(pct=True).astype(float) * _N_RANGES)
    return ranges.map(name_ranges(present, ranges))


def name_ranges(present: pd.Series, ranges: Any) -> dict[Any, str]:
    """Name each range by its ends, with as few digits as tell the ranges apart."""
    ends = present.groupby(ranges).agg(["min", "max"])
    for spec in (".3g", ".6g", "") if types.is_float_dtype(present) else ("",):
        names = [f"{low:{spec}} to {high:{spec}}" for low, high in ends.itertuples(index=False)]
        if len(set(names)) == len(names):
            break
    return dict(zip(ends.index, names, strict=True))


def _words(texts: list[str]) -> pd.Series:
    return pd.Series([list(set(tokenize(text))) for text in texts]).explode().dropna()


def _incidence(cues: pd.Series, n_samples: int) -> tuple[pd.Index, csr_array]:
    """The distinct cues, and a 0/1 matrix with a row for each and a column for each sample."""
    positions, names = pd.factorize(cues.astype(object), sort=True)
    places = positions, cues.index.to_numpy(dtype=np.int64)
    return names, csr_array((np.ones(len(cues), np.int64), places), (len(names), n_samples))
