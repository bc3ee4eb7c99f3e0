"""Recall on planted shortcuts and false alarms on noise, beside two slice finders.

The peers read only tables, and the presets but ``smoke`` need them installed:
``pip install sliceline==0.3.0 DivExplorer==0.2.6``.
"""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from sklearn_drift.inspection import find_shortcuts

from ..common.runs import Cell, Study, grid
from .planted_rows import Case, noise, planted

_PLANTED_IN_TABLES = ["half flipped", "quarter flipped", "slice leaned on"]
_PLANTED = [*_PLANTED_IN_TABLES, "word leaned on"]
_NOISE_IN_TABLES = ["table", "clustered table"]
_NOISE = [*_NOISE_IN_TABLES, "texts", "clustered texts", "long texts"]

Firsts = Iterator[tuple[str, np.ndarray | None]]  # each setting, and its first slice's rows if any


def plan(study: Study) -> list[Cell]:
    cells = grid(tool="find_shortcuts", case=_PLANTED + _NOISE)
    cells += grid(tool="find_shortcuts without groups", case=["clustered table", "clustered texts"])
    peers = grid(tool=["sliceline", "DivExplorer"], case=_PLANTED_IN_TABLES + _NOISE_IN_TABLES)
    return cells + study.choose([], peers)


def run(study: Study, tool: str, case: str) -> dict[str, Any]:
    """For each setting, how often the first slice is the planted one, or on noise is there."""
    search = {"sliceline": _sliceline, "DivExplorer": _divexplorer}.get(tool, _ours)
    n_runs = (200 if case in _NOISE else 40) if tool == "find_shortcuts" else 20
    n_runs = study.choose(1, n_runs, 200)
    n_rows, start = study.choose(400, 4000), time.process_time()
    hits: Counter[str] = Counter()
    for seed in range(n_runs):
        given = (planted if case in _PLANTED else noise)(case, seed, n_rows)
        given = given._replace(groups=None) if tool.endswith("without groups") else given
        for setting, rows in search(given, case):
            is_hit = rows is not None
            if rows is not None and given.planted is not None:
                is_hit = (rows & given.planted).sum() > (rows | given.planted).sum() / 2
            hits[setting] += int(is_hit)
    settings = {"n_runs": n_runs, "n_rows": n_rows, "cpu_seconds": time.process_time() - start}
    return {setting: count / n_runs for setting, count in hits.items()} | {"settings": settings}


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    shares = runs.rename_axis(columns="setting").stack().dropna().unstack("case")
    return (100 * shares[[case for case in _PLANTED + _NOISE if case in shares]]).round(1)


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """Each tool at the setting whose mean recall most exceeds its false alarms on a plain table."""
    shares = table_in_full(runs)
    merit = shares.reindex(columns=_PLANTED_IN_TABLES).mean(axis=1) - shares.get("table", 0)
    return shares.loc[merit.fillna(0).groupby("tool").idxmax()]


def _ours(given: Case, case: str) -> Firsts:
    # The generated words have no meanings to be grouped by.
    found = find_shortcuts(
        given.proba, given.X, given.y, groups=given.groups, encoder=None, verbose=0
    )
    harmful = found.summary[found.summary["harmful"]]
    if case == "long texts":  # length is then a true finding
        harmful = harmful[harmful["kind"] != "length"]
    first = found.slices(given.X, harmful.index[0]).to_numpy()[:, 0] if len(harmful) else None
    yield "default", first


def _in_quartiles(given: Case) -> tuple[pd.DataFrame, np.ndarray]:
    """Quartiles suit the peers best here, since the planted ages are about the top quarter."""
    numbers = given.X.select_dtypes("number")
    binned = given.X.assign(**{name: pd.qcut(numbers[name], 4, labels=False) for name in numbers})
    return binned.astype(str).astype(object), given.proba.argmax(axis=1) != given.y


def _sliceline(given: Case, case: str) -> Firsts:
    from sliceline.slicefinder import Slicefinder

    X, wrong = _in_quartiles(given)
    for alpha in (0.6, 0.8, 0.9, 0.93, 0.95, 0.99):
        for min_sup in (40, 200):
            finder = Slicefinder(alpha, max_l=2, min_sup=min_sup, verbose=False)
            finder.fit(X.to_numpy(), wrong.astype(float))
            first = finder.transform(X.to_numpy())[:, 0] > 0 if finder.top_slices_.size else None
            yield f"alpha={alpha}, min_sup={min_sup}", first


def _divexplorer(given: Case, case: str) -> Firsts:
    from divexplorer import DivergenceExplorer

    X, wrong = _in_quartiles(given)
    explorer = DivergenceExplorer(X.assign(wrong=wrong.astype(int)))
    found = explorer.get_pattern_divergence(min_support=0.02, boolean_outcomes=["wrong"])
    found = found[found["wrong_div"] > 0]
    for support in (0.02, 0.05):
        for least_t in (2, 3, 4, 5):
            kept = found[(found["support"] >= support) & (found["wrong_t"] > least_t)]
            for order in ("div", "t"):
                first = None
                if len(kept):
                    items = kept.nlargest(1, f"wrong_{order}")["itemset"].item()
                    tests = [X[name] == value for name, value in (i.split("=") for i in items)]
                    first = np.logical_and.reduce(tests)
                yield f"min_support={support}, t>{least_t}, by {order}", first
