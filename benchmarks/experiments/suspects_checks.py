"""The time that the checks of each pull add to ``find_shortcuts``, when it is given a model."""

import time
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OrdinalEncoder

from sklearn_drift.inspection import find_shortcuts
from sklearn_drift.inspection.finding import _find

from ..common.data import load_table
from ..common.runs import Cell, Study, grid


def plan(study: Study) -> list[Cell]:
    data = study.choose(["adult"], ["stormfront", "imdb_counterfactual", "adult"])
    return grid(data=data, rows=study.choose([100], [300, 2400]))


def run(study: Study, data: str, rows: int) -> dict[str, Any]:
    """With no encoder, whose fixed cost would make the checks' share look smaller."""
    table = load_table(study, data).sample(2 * rows, random_state=0)
    if data == "adult":
        X, y = table.drop(columns=["income", "split"]), table["income"]
        codes = OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1)
        strings = make_column_selector(dtype_exclude="number")
        encoder = make_column_transformer((codes, strings), remainder="passthrough")
        model = make_pipeline(encoder, HistGradientBoostingClassifier(random_state=0))
    else:
        X, y = table["text"], table["label"]
        model = make_pipeline(TfidfVectorizer(), LogisticRegression(C=10))
    model.fit(X[:rows], y[:rows])
    checks, spent = _find._checks, []

    def timed(*given: Any) -> Any:
        start, found = _clocks(), checks(*given)
        spent.append(_clocks() - start)
        return found

    with patch.object(_find, "_checks", timed):
        for _ in range(2):  # the first call also compiles the tokenizer's pattern
            start = _clocks()
            found = find_shortcuts(model, X[rows:], y[rows:], encoder=None, verbose=0)
            search = _clocks() - start - spent[-1]
    return {
        "suspects": len(found.summary),
        "search, CPU seconds": search[0],
        "added, CPU %": 100 * spent[-1][0] / search[0],
        "added, wall %": 100 * spent[-1][1] / search[1],
    }


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.round({"search, CPU seconds": 2, "added, CPU %": 0, "added, wall %": 0})


def _clocks() -> np.ndarray:
    return np.array([time.process_time(), time.perf_counter()])
