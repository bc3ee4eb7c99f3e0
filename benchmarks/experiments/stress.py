"""Models trained on MultiNLI, and scored on the stress tests of Naik et al."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sklearn_drift.datasets import make_stress_test

from ..common.contenders import contender, dev_rows, plan_checkpoints, plan_trained_here
from ..common.data import Data, load, sample
from ..common.plots import draw_dots
from ..common.runs import Cell, Study, percent_table
from ..common.threshold import MovedThreshold

_APPENDED = ("negation", "word_overlap", "length")
_WRITTEN = {"antonym": "stress_antonym_matched", "numerical": "stress_numerical"}
_CPU_ROWS = {"cross-encoder": 600, "bart": 200}


def plan(study: Study) -> list[Cell]:
    methods = study.choose(["drift"], ["drift"], ["drift", "rm"])
    cells = plan_checkpoints(study) + plan_trained_here(study, methods)
    left_to_hans = study.choose(("drawn",), ())
    if study.preset == "cpu":
        cells = [cell for cell in cells if cell["method"] != "distill" or cell["seed"] == 0]
    return [cell for cell in cells if cell["method"] not in left_to_hans]


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    model, plain, settings = contender(study, main, method, bias, seed)
    n_rows = _CPU_ROWS.get(main) if study.preset == "cpu" else None
    X, y = sample(load(study, "mnli_dev_matched"), n_rows)
    tests: dict[str, Data] = {"dev": (X, y)}
    tests |= {kind: (make_stress_test(X, kind), y) for kind in _APPENDED}
    tests |= {kind: sample(load(study, name), n_rows) for kind, name in _WRITTEN.items()}

    X_dev, y_dev = dev_rows(study, main, method)
    moved = MovedThreshold(plain, X_dev, y_dev, np.mean(model.predict(X_dev) == y_dev))
    figures: dict[str, Any] = {}
    for kind, (X, y) in tests.items():
        proba = model.predict_proba(X)
        figures[kind] = np.mean(model.classes_[proba.argmax(axis=1)] == y)
        figures[f"{kind}: moved threshold"] = np.mean(moved.predict(X) == y)
        if len(set(y)) == len(model.classes_):  # every antonym pair is a contradiction
            figures[f"{kind}: AUC"] = roc_auc_score(y, _summing_to_1(proba), multi_class="ovr")
    return figures | {"settings": settings | {"n_test": {k: len(y) for k, (_, y) in tests.items()}}}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs[[name for name in runs if ":" not in name]].assign(**_means(runs)))


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs)


def plot(runs: pd.DataFrame, figure: Any) -> None:
    appended = {name: name.replace("_", " ") for name in ("dev", *_APPENDED)}
    written = {name: name for name in _WRITTEN}
    panels = {"Accuracy, with a tautology appended (%)": appended, "Accuracy (%)": written}
    draw_dots(runs, figure, panels)


def _means(runs: pd.DataFrame) -> dict[str, pd.Series]:
    """Each figure's mean over the stress tests that have it."""
    suffixes = {"mean": "", "moved threshold": ": moved threshold", "AUC": ": AUC"}
    return {
        name: runs.reindex(columns=[kind + suffix for kind in (*_APPENDED, *_WRITTEN)]).mean(axis=1)
        for name, suffix in suffixes.items()
    }


def _summing_to_1(proba: np.ndarray) -> np.ndarray:
    return proba / proba.sum(axis=1, keepdims=True)
