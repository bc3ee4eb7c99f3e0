"""Main models, bias models and methods on SNLI, with its hard subset."""

from typing import Any

import pandas as pd

from .data import load
from .models import LATER_METHODS, fit, make_model
from .plots import draw_dots
from .runs import Cell, Study, grid

_SETS = {"dev": "snli_dev", "test": "snli_test", "hard": "snli_test_hard"}


def plan(study: Study) -> list[Cell]:
    mains, seeds = ["bert", "da", "esim"], range(study.choose(1, 3))
    biases = study.choose(["hypothesis"], ["hypothesis", "cbow", "handcrafted"])
    other_seeds = study.choose([0], [0], seeds)
    cells = grid(main="bert", method="plain", bias="none", seed=seeds)
    cells += grid(main="bert", method="drift", bias="hypothesis", seed=seeds)
    cells += grid(main=mains, method="plain", bias="none", seed=other_seeds)
    cells += grid(main=mains, method=["drift", "rm"], bias=biases, seed=other_seeds)
    cells += grid(main="bert", method=LATER_METHODS, bias="hypothesis", seed=other_seeds)
    return [cell for number, cell in enumerate(cells) if cell not in cells[:number]]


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
