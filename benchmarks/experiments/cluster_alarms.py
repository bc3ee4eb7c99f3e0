"""How often the search of embeddings raises a false alarm, and how often it finds a site."""

from typing import Any

import numpy as np
import pandas as pd

from sklearn_drift.inspection import find_shortcuts

from ..common.embeddings import embedded, trained_at
from ..common.runs import Cell, Study, grid

# The agreement of site and label in the model's training rows, and in the searched rows.
CASES = {
    "errors at random": (None, 0.5),
    "a fair model": (0.5, 0.5),
    "a lean, on balanced rows": (0.9, 0.5),
    "a lean, on rows like its training": (0.9, 0.9),
}


def plan(study: Study) -> list[Cell]:
    return grid(case=list(CASES), rows=study.choose([200], [200, 1000, 4000]))


def run(study: Study, case: str, rows: int) -> dict[str, Any]:
    n_runs = study.choose(1, 50 if case.startswith("a lean") else 200)
    harmful, is_first = np.mean([one_run(case, rows, seed) for seed in range(n_runs)], axis=0)
    return {"runs": n_runs, "any is harmful": harmful, "the site is first": is_first}


def one_run(case: str, n_rows: int, seed: int) -> tuple[bool, bool]:
    in_training, in_search = CASES[case]
    X, y, site = embedded(n_rows, in_search, seed)
    model: Any = y ^ (np.random.default_rng(seed).random(n_rows) < 0.2)
    if in_training is not None:
        model = trained_at(in_training, seed)
    found = find_shortcuts(model, X, y, kinds="embedding", random_state=seed, verbose=0)
    if found.summary.empty:
        return False, False
    overlap = abs(np.corrcoef(found.slices(X, 0).iloc[:, 0], site)[0, 1])
    return found.summary["harmful"].any(), overlap > 0.8


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return (runs * [1, 100, 100]).round(1)
