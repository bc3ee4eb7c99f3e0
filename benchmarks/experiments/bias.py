"""How much of the label each bias model explains, beside the majority class."""

from typing import Any

import pandas as pd
from sklearn.dummy import DummyClassifier

from ..common.data import load
from ..common.models import describe, make_bias
from ..common.plots import draw_dots
from ..common.runs import Cell, Study, grid

_DEV = {"snli": "snli_dev", "mnli": "mnli_dev_matched"}


def plan(study: Study) -> list[Cell]:
    biases = ["majority", "hypothesis", "overlap", "cbow", "handcrafted"]
    mnli = study.choose(["majority", "overlap"], biases)
    return grid(data="snli", bias=biases, seed=0) + grid(data="mnli", bias=mnli, seed=0)


def run(study: Study, data: str, bias: str, seed: int) -> dict[str, Any]:
    X, y = load(study, f"{data}_train")
    model = DummyClassifier() if bias == "majority" else make_bias(study, bias, seed)
    accuracy = model.fit(X, y).score(*load(study, _DEV[data]))
    return {"dev accuracy": accuracy, "settings": describe(model) | {"n_train": len(y)}}


def plot(runs: pd.DataFrame, figure: Any) -> None:
    draw_dots(runs, figure, {"Dev accuracy (%)": {"dev accuracy": ""}})
