"""How DRiFt's memory grows with the rows, the labels and the options, for linear models."""

import time
import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.pipeline import make_pipeline

import sklearn_drift as sd
from sklearn_drift.exceptions import BiasModelWarning

from ..common.data import load_records
from ..common.memory import in_fresh_process, peak_bytes
from ..common.runs import Cell, Study, grid

_TERMS = ["i", "you", "not", "so", "very", "just"]


def plan(study: Study) -> list[Cell]:
    if study.preset == "smoke":
        labels = grid(data="goemotions", grown="labels", times=[1, 3])
        return labels + grid(data="convincing_arguments", grown="options", times=3)
    times = [1, 4, 10]
    return [
        *grid(data="jigsaw_toxic", grown="rows", times=times),
        *grid(data="goemotions", grown="rows", times=times),
        *grid(data="goemotions", grown="labels", times=times[1:]),
        *grid(data="convincing_arguments", grown="rows", times=times),
        *grid(data="convincing_arguments", grown="options", times=times[1:]),
    ]


def run(study: Study, data: str, grown: str, times: int) -> dict[str, Any]:
    if study.preset == "smoke":  # a new process would take longer than the fit
        return _measure(study, data, grown, times)
    return in_fresh_process(_measure, study, data, grown, times)


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """With linear growth, each further copy of a data set adds as much as the one before."""
    peaks = runs["peak MB"].droplevel("grown")
    single = {data: peak for (data, times), peak in peaks.items() if times == 1}
    slopes = [
        f"{(peak - single[data]) / (times - 1):z.0f}" if times > 1 and data in single else ""
        for (data, times), peak in peaks.items()
    ]
    shown = runs[["rows", "labels or options", "CPU seconds", "peak MB"]].round().astype(int)
    return shown.assign(**{"MB a further copy": slopes})


def _measure(study: Study, data: str, grown: str, times: int) -> dict[str, Any]:
    records = load_records(study, data)
    if grown == "rows":
        records = pd.concat([records] * times, ignore_index=True)
    task = _choices if data == "convincing_arguments" else _labels
    model, X, y = task(records, 1 if grown == "rows" else times)
    start = time.process_time()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.simplefilter("ignore", BiasModelWarning)  # the terms say nothing of some labels
        rows, width = model.fit(X, y).predict_proba(X).shape
    return {
        "rows": rows,
        "labels or options": width,
        "CPU seconds": time.process_time() - start,
        "peak MB": peak_bytes() / 1e6,
    }


def _labels(records: pd.DataFrame, copies: int) -> tuple[Any, Any, Any]:
    names = records["labels"].explode().dropna()
    Y = np.zeros((len(records), names.nunique()), np.int8)
    Y[names.index, pd.factorize(names)[0]] = 1
    # L-BFGS keeps its last ten steps, so further ones would take time and no memory.
    linear = sd.OffsetLogisticRegression(max_iter=20)
    main = make_pipeline(TfidfVectorizer(max_features=10_000), linear)
    model = sd.ResidualFitClassifier(sd.TermsOnly(_TERMS), main, cv=2)
    return model, records["text"], np.tile(Y, copies)


def _choices(records: pd.DataFrame, copies: int) -> tuple[Any, Any, Any]:
    """A row's further options are those of the rows before it."""
    pairs = records["options"].tolist()
    options = [
        [text for back in range(copies) for text in pairs[row - back]] for row in range(len(pairs))
    ]
    model = sd.ResidualFitClassifier(sd.OptionStyle(), sd.LinearChoice(), cv=2)
    return model, pd.DataFrame({"options": options}), records["label"]
