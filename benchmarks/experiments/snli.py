"""Main models, bias models and methods on SNLI, with its hard subset."""

from typing import Any

import pandas as pd

from ..common.data import load
from ..common.models import LATER_METHODS, fit, make_model
from ..common.plots import draw_dots
from ..common.runs import Cell, Study, grid

_SETS = {"dev": "snli_dev", "test": "snli_test", "hard": "snli_test_hard"}


def plan(study: Study) -> list[Cell]:
    if study.preset == "smoke":  # each main model once; cheat's smoke run has the later methods
        tiny = grid(main="bert", method="plain", bias="none", seed=0)
        tiny += grid(main="da", method="drift", bias="hypothesis", seed=0)
        return tiny + grid(main="esim", method="rm", bias="hypothesis", seed=0)
    biases = ["hypothesis", "cbow", "handcrafted"]
    seeds = range(study.choose(1, 1, 3))
    cells = []
    for main in ("bert", "da", "esim"):
        tried = "hypothesis" if study.preset == "cpu" and main != "bert" else biases
        cells += grid(main=main, method="plain", bias="none", seed=seeds)
        cells += grid(main=main, method=["drift", "rm"], bias=tried, seed=seeds)
    cells += grid(main="bert", method=LATER_METHODS, bias="hypothesis", seed=seeds)
    if study.preset == "cpu":  # the headline rows
        cells += grid(main="bert", method="plain", bias="none", seed=[1, 2])
        cells += grid(main="bert", method="drift", bias="hypothesis", seed=[1, 2])
    return cells


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    model = make_model(study, main, method, bias, seed)
    settings = fit(model, load(study, "snli_train"), load(study, "snli_dev"))
    figures = {name: model.score(*load(study, source)) for name, source in _SETS.items()}
    if method == "drift":
        model.set_params(bias_weight=1)
        figures["test, bias_weight=1"] = model.score(*load(study, "snli_test"))
    return figures | {"settings": settings}


def plot(runs: pd.DataFrame, figure: Any) -> None:
    sets = {"test": "whole test set", "hard": "hard subset"}
    draw_dots(runs, figure, {"Accuracy on SNLI (%)": sets})
