"""The recipe of distillation, judged on MultiNLI by agreement with the subtracted model."""

from typing import Any

import pandas as pd

from ..common.checkpoints import repaired
from ..common.runs import Cell, Study, grid

_RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "fp32": {"precision": "fp32"},
    "one epoch": {"max_epochs": 1},
    "batch 16": {"batch_size": 16},
    "lr 1e-5": {"lr": 1e-5},
    "lr 1e-4": {"lr": 1e-4},
}


def plan(study: Study) -> list[Cell]:
    default, *others = _RECIPES
    cells = grid(recipe=default, seed=range(study.choose(1, 3)))
    return cells + grid(recipe=study.choose([], others), seed=0)


def run(study: Study, recipe: str, seed: int) -> dict[str, Any]:
    changes = {"strength": 1} | _RECIPES[recipe]
    _, settings = repaired(study, "cross-encoder", "distill", "overlap", seed, **changes)
    names = "agreement_before", "agreement", "learned", "seconds"
    return {name: settings.pop(name) for name in names} | {"settings": settings}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    shown = (100 * runs).round(1).assign(seconds=runs["seconds"])
    return shown.rename(columns={"agreement_before": "agreement, original"})
