"""The words and values that give a label away, counted from the data alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types
from scipy.special import rel_entr

from ..._text import tokenize
from ._columns import Columns

CUE_COLUMNS = ["label", "column", "cue", "count", "rate", "base_rate", "bits"]

_CUES_PER_LABEL = 25
_MOST_VALUES = 10  # a number with more distinct values is cut into ranges
_N_RANGES = 5
_FALSE_ALARM_RATE = 0.05


def find_cues(columns: Columns | None, y: np.ndarray) -> pd.DataFrame:
    """Return each label's strongest cues, of those too strong to be chance."""
    classes, codes = np.unique(y, return_inverse=True)
    tallies = (
        {}
        if columns is None
        else {
            name: _tally(pd.concat(_occurrences(columns, name)), codes, len(classes))
            for name in columns.frame
        }
    )
    if columns is not None and columns.terms is not None:
        tallies["terms"] = _tally(columns.terms, codes, len(classes))
    if not tallies:
        return pd.DataFrame(columns=CUE_COLUMNS)
    tally = pd.concat(tallies, names=["column", "cue"])
    count = tally.sum(axis=1)
    # By Chernoff's bound, chance gives a cue n nats or more with a probability of at most e ** -n.
    least_nats = np.log(max(tally.size, 1) / _FALSE_ALARM_RATE)

    found = []
    for code, label in enumerate(classes.tolist()):
        rate, base_rate = tally[code] / count, np.mean(codes == code)
        nats = count * (rel_entr(rate, base_rate) + rel_entr(1 - rate, 1 - base_rate))
        cues = pd.DataFrame({"count": count, "rate": rate, "bits": nats / np.log(2)})
        cues = cues[(rate > base_rate) & (nats > least_nats)].nlargest(_CUES_PER_LABEL, "bits")
        found.append(cues.assign(label=label, base_rate=base_rate).reset_index())
    return pd.concat(found, ignore_index=True)[CUE_COLUMNS]


def strongest(cues: pd.DataFrame, n_cues: int) -> pd.DataFrame:
    return cues.groupby("label", sort=False).head(n_cues)


def _occurrences(columns: Columns, name: str) -> Iterator[pd.Series]:
    """Cues, indexed by the position of the row that holds them."""
    if columns.is_text(name):
        words = [list(set(tokenize(text))) for text in columns.texts(name)]
        yield pd.Series(words).explode().dropna()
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


def _tally(cues: pd.Series, codes: np.ndarray, n_classes: int) -> pd.DataFrame:
    """Count the rows of each cue and class."""
    positions, names = pd.factorize(cues.astype(object), sort=True)
    counts = np.zeros((len(names), n_classes), dtype=np.int64)
    np.add.at(counts, (positions, codes[cues.index.to_numpy(dtype=np.int64)]), 1)
    return pd.DataFrame(counts, index=names)
