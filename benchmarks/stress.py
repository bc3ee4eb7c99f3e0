"""Trained on MultiNLI, and scored on the stress tests of Naik et al."""

from typing import Any

import pandas as pd

from sklearn_drift.datasets import make_stress_test

from .data import load
from .mnli import fit_on_mnli
from .plots import draw_dots
from .runs import Cell, Study, grid

_APPENDED = ("negation", "word_overlap", "length")


def plan(study: Study) -> list[Cell]:
    mains, seeds = (
        study.choose("bert", "bert", ["bert", "da", "esim"]),
        range(study.choose(1, 1, 3)),
    )
    biases = study.choose("hypothesis", ["hypothesis", "cbow", "handcrafted"])
    plain = grid(main=mains, method="plain", bias="none", seed=seeds)
    return plain + grid(
        main=mains, method=study.choose("drift", "drift", ["drift", "rm"]), bias=biases, seed=seeds
    )


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    model, settings = fit_on_mnli(study, main, method, bias, seed)
    X, y = load(study, "mnli_dev_matched")
    figures = {"dev": model.score(X, y)}
    for kind in _APPENDED:
        figures[kind] = model.score(make_stress_test(X, kind), y)
    figures["antonym"] = model.score(*load(study, "stress_antonym_matched"))
    figures["numerical"] = model.score(*load(study, "stress_numerical"))
    return figures | {"settings": settings}


def plot(runs: pd.DataFrame, figure: Any) -> None:
    appended = {name: name.replace("_", " ") for name in ("dev", *_APPENDED)}
    written = {"antonym": "antonym", "numerical": "numerical"}
    panels = {"Accuracy, with a tautology appended (%)": appended, "Accuracy (%)": written}
    draw_dots(runs, figure, panels)
