"""The words and values that give a label away, counted from the data alone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, hstack
from scipy.special import rel_entr
from sklearn.frozen import FrozenEstimator

from ..._rows import Rows
from ..._tables import as_table, column_list, name_of, select_columns
from ..._text import as_pairs
from ...bias import BiasModel, BiasProduct, ColumnsOnly, HypothesisOnly, TermsOnly, WeakLearner
from ...feature_extraction import ColumnsExtractor, HypothesisExtractor, TermsExtractor
from ..columns import Cues, Table, read_table

_COLUMNS = ["label", "column", "cue", "count", "rate", "base_rate", "bits"]
_CUES_PER_LABEL = 25
_FALSE_ALARM_RATE = 0.05


def seen_by(
    biases: list[Any], data: Any, kinds: Any = None, are_rows: bool = True, encoder: Any = None
) -> tuple[Table | None, dict[str, Cues]]:
    """The columns that bias models name, or all if none names any, and the cues of each."""
    parts = [part for bias in biases for part in _parts(bias)]
    terms = [t for p in parts if isinstance(p, TermsOnly | TermsExtractor) for t in p.terms]
    named = [p.columns for p in parts if isinstance(p, ColumnsOnly | ColumnsExtractor)]
    if not terms and not named:
        table = read_table(data, kinds, are_rows=are_rows)
    else:
        whole, keys = as_table(data), [key for each in named for key in column_list(each)]
        frame = select_columns(whole, keys).rename(columns=lambda key: name_of(whole, key) or key)
        frame = frame.loc[:, ~frame.columns.duplicated()]
        if any(isinstance(part, HypothesisOnly | HypothesisExtractor) for part in parts):
            frame["hypothesis"] = as_pairs(data, "The audit")[:, 1]
        if isinstance(kinds, dict):
            kinds = {name: kind for name, kind in kinds.items() if name in frame}
        table = read_table(frame, kinds, are_rows=False)
    audited = [] if table is None else table.audited()
    if biases:  # they say what to look at, and an array of three dimensions need not be images
        audited = [column for column in audited if not column.has_pictures]
    elif table is not None:
        table.prepare(encoder, verbose=False)
    cues = {column.name: column.cues() for column in audited}
    if terms:
        extractor = TermsExtractor(terms).fit(data)
        cues["terms"] = extractor.terms_, extractor.transform(data)
    return table, cues


def _parts(bias: Any) -> Iterator[Any]:
    if isinstance(bias, FrozenEstimator | WeakLearner):
        yield from _parts(bias.estimator)
    elif isinstance(bias, BiasProduct):
        yield from (part for _, member in bias.biases for part in _parts(member))
    else:
        yield bias.extractor if isinstance(bias, BiasModel) else bias


def find_cues(cues: dict[str, Cues], rows: Rows, groups: Any = None) -> pd.DataFrame:
    """Return each label's strongest cues, of those too strong to be chance."""
    keys = [(column, cue) for column, (names, _) in cues.items() for cue in names]
    if not keys:
        return pd.DataFrame(columns=_COLUMNS)
    target, holds = rows.target, hstack([each for _, each in cues.values()], "csr", dtype=int)
    has_label = target.indicator(rows.y)
    expected = np.broadcast_to(target.frequencies(rows.y, None), has_label.shape)
    if (owner := target.owners()) is not None:
        # Each option counts as a row. A word that all of a row's options hold tells nothing there.
        member = csr_array((np.ones(len(owner), int), (np.arange(len(owner)), owner)))
        holders = csr_array(member.T @ holds)
        holders.data = 1 * (holders.data == target.counts.repeat(np.diff(holders.indptr)))
        holds, groups = holds - member @ holders, None if groups is None else groups[owner]
        chosen, chance = has_label[target.mask], 1 / target.counts[owner]
        has_label, expected = np.c_[chosen, ~chosen], np.c_[chance, 1 - chance]
    occurs = np.flatnonzero(holds.sum(axis=0))
    index = pd.MultiIndex.from_tuples(keys, names=["column", "cue"])[occurs]
    holds = holds[:, occurs].T
    count = holds.sum(axis=1)
    # By Chernoff's bound, chance gives a cue n nats or more with a probability of at most e ** -n.
    least_nats = np.log(max(len(index), 1) * has_label.shape[1] / _FALSE_ALARM_RATE)

    found = []
    for label, has, chance in zip(target.directions, 1.0 * has_label.T, expected.T, strict=True):
        rate, base_rate = holds @ has / count, (holds @ chance / count).round(12)
        nats = count * (rel_entr(rate, base_rate) + rel_entr(1 - rate, 1 - base_rate))
        stands_out = (rate > base_rate) & (nats > least_nats)
        if groups is not None:
            # The same bound for a self-normalised sum, in which each group is one term.
            by_group = holds @ csr_array((has - chance, (np.arange(len(has)), groups)))
            stands_out &= by_group.sum(axis=1) ** 2 > 2 * least_nats * by_group.power(2).sum(axis=1)
        figures = {"count": count, "rate": rate, "base_rate": base_rate, "bits": nats / np.log(2)}
        best = pd.DataFrame(figures, index)[stands_out].sort_index()
        found.append(best.nlargest(_CUES_PER_LABEL, "bits").assign(label=label).reset_index())
    return pd.concat(found, ignore_index=True)[_COLUMNS]


def strongest(cues: pd.DataFrame, n_cues: int) -> pd.DataFrame:
    return cues.groupby("label", sort=False).head(n_cues)
