"""The learning rate of distillation, judged on MultiNLI by agreement with the subtracted model."""

from typing import Any

import pandas as pd

from ..common.checkpoints import repaired
from ..common.runs import Cell, Study, grid


def plan(study: Study) -> list[Cell]:
    others = grid(lr=study.choose([], [1e-5, 1e-4]), seed=0)
    return grid(lr="auto", seed=range(study.choose(1, 3))) + others


def run(study: Study, lr: Any, seed: int) -> dict[str, Any]:
    recipe = {} if lr == "auto" else {"lr": lr}  # hans and stress score the default's exports
    _, settings = repaired(study, "cross-encoder", "distill", "overlap", seed, **recipe)
    names = "agreement_before", "agreement", "learned", "CPU seconds"
    return {name: settings.pop(name) for name in names} | {"settings": settings}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    shown = (100 * runs).round(1).assign(**{"CPU seconds": runs["CPU seconds"]})
    return shown.rename(columns={"agreement_before": "agreement, original"})
