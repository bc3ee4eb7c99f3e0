"""Time and memory of ``find_shortcuts``, given predictions, at two sizes."""

import time
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression

from sklearn_drift.inspection import find_shortcuts

from ..common.data import load_table
from ..common.memory import in_fresh_process, peak_bytes
from ..common.runs import Cell, Study, grid

_N_COLUMNS = 200


def plan(study: Study) -> list[Cell]:
    return grid(data=["texts", "table"], rows=study.choose([100], [10_000, 100_000]))


def run(study: Study, data: str, rows: int) -> dict[str, Any]:
    rng = np.random.default_rng(0)
    X: Any
    if data == "texts":
        X, logits = _reviews(study, rng, rows)
    else:
        X = rng.normal(size=(rows, study.choose(5, _N_COLUMNS))).astype(np.float32)
        logits = X[:, :5].sum(axis=1)
    given = expit(np.c_[-logits, logits]), X, rng.random(rows) < expit(logits)
    if study.preset == "smoke":
        return _measure(*given, {"encoder": None})
    return in_fresh_process(_measure, *given, {})


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return runs.round({"CPU seconds": 1, "peak MB": 0})


def _reviews(study: Study, rng: np.random.Generator, rows: int) -> tuple[list[str], np.ndarray]:
    """Each text joins halves of two film reviews, and gets the mean of their logits."""
    reviews = load_table(study, "imdb_counterfactual")
    words = TfidfVectorizer().fit_transform(reviews["text"])
    logits = LogisticRegression(C=3).fit(words, reviews["label"]).decision_function(words)
    texts, pairs = reviews["text"].tolist(), rng.integers(len(reviews), size=(rows, 2))
    joined = [texts[a][: len(texts[a]) // 2] + texts[b][len(texts[b]) // 2 :] for a, b in pairs]
    return joined, logits[pairs].mean(axis=1)


def _measure(proba: np.ndarray, X: Any, y: np.ndarray, options: Any) -> dict[str, float]:
    """For texts, this includes importing torch and loading the encoder."""
    start = time.process_time()
    find_shortcuts(proba, X, y, verbose=0, **options)
    return {"CPU seconds": time.process_time() - start, "peak MB": peak_bytes() / 1e6}
