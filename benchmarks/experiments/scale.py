"""Time and memory of reading, the extractors and the bias models, at two sizes."""

import csv
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

import sklearn_drift
from sklearn_drift import feature_extraction
from sklearn_drift.datasets import load_nli

from ..common.data import load
from ..common.memory import in_fresh_process, peak_bytes
from ..common.runs import Cell, Study, grid

_EXTRACTORS = ["HypothesisExtractor", "OverlapExtractor", "CBOWExtractor", "HandcraftedExtractor"]
_WITH_MLP = ["CBOW", "Handcrafted"]
_BIAS_MODELS = ["HypothesisOnly", "WordOverlap", *_WITH_MLP]


def plan(study: Study) -> list[Cell]:
    jobs = study.choose(["read", "WordOverlap"], ["read", *_EXTRACTORS, *_BIAS_MODELS])
    cells = grid(job=jobs, rows=study.choose([120], [70_000, 700_000]))
    if study.preset != "cpu":
        return cells
    # An MLP's fit can take over ten minutes, so the others are left to the preset "paper".
    return [c for c in cells if c["job"] not in _WITH_MLP or c == {"job": "CBOW", "rows": 70_000}]


def run(study: Study, job: str, rows: int) -> dict[str, Any]:
    if job != "read":
        return in_fresh_process(_measure_fit, study, job, rows)
    with TemporaryDirectory() as folder:
        path = Path(folder, "multinli.txt")
        _write_official_layout(*_repeated(study, rows), path)
        return in_fresh_process(_measure, load_nli, path) | {"file MB": path.stat().st_size / 1e6}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    def rounded(value: float) -> str:
        return f"{value:.0f}" if value >= 100 or value % 1 == 0 else f"{value:.1f}"

    return runs.map(rounded, na_action="ignore")


def _repeated(study: Study, rows: int) -> tuple[pd.DataFrame, np.ndarray]:
    X, y = load(study, "mnli_train")
    chosen = np.arange(rows) % len(y)
    # Each copy gets a number, so that no cache makes the repeats free.
    copy = " " + pd.Series(np.arange(rows) // len(y)).astype(str)
    pairs = X[["premise", "hypothesis"]].iloc[chosen].reset_index(drop=True)
    return pairs.add(copy, axis=0), y[chosen]


def _redrawn_labels(study: Study, rows: int) -> np.ndarray:
    """Labels for the repeated rows, each drawn afresh from ``WordOverlap``'s probabilities.

    Were the copies of a row to share a label, an MLP's held-out loss would go on falling as it
    learned them by heart, which no real data set of that size would allow.
    """
    X, y = load(study, "mnli_train")
    overlap = sklearn_drift.WordOverlap().fit(X, y)
    proba = overlap.predict_proba(X)[np.arange(rows) % len(y)]
    return overlap.classes_[np.random.default_rng(0).multinomial(1, proba).argmax(axis=1)]


def _write_official_layout(X: pd.DataFrame, y: np.ndarray, path: Path) -> None:
    texts = X.replace(r"\s+", " ", regex=True).set_axis(["sentence1", "sentence2"], axis=1)
    brackets = "( " + texts.replace(" ", " ) ", regex=True)
    columns = [pd.Series(y, name="gold_label"), brackets.add_suffix("_binary_parse")]
    columns += [brackets.add_suffix("_parse"), texts]
    pd.concat(columns, axis=1).to_csv(
        path, sep="\t", index=False, quoting=csv.QUOTE_NONE, quotechar=None
    )


def _measure_fit(study: Study, job: str, rows: int) -> dict[str, float]:
    X, y = _repeated(study, rows)
    if job in _EXTRACTORS:
        return _measure(getattr(feature_extraction, job)().fit_transform, X)
    model = getattr(sklearn_drift, job)()
    if job not in _WITH_MLP:
        return _measure(model.fit, X, y)
    y = _redrawn_labels(study, rows)
    figures = _measure(model.set_params(random_state=0).fit, X, y)
    # The first loss is that of the untrained net.
    return figures | {"best epoch": len(model.estimator_[-1].loss_curve_) - 1}


def _measure(job: Any, *arguments: Any) -> dict[str, float]:
    start = time.perf_counter()
    job(*arguments)
    return {"seconds": time.perf_counter() - start, "peak MB": peak_bytes() / 1e6}
