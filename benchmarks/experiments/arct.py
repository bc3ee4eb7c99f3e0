"""ARCT, where a warrant's own words give the answer away, and its adversarial form."""

from typing import Any

import pandas as pd

import sklearn_drift as sd

from ..common.choices import credit, make_chooser, margins
from ..common.data import load_records
from ..common.models import describe
from ..common.runs import Cell, Study, grid

_CUE = r"(?i)\bnot\b"
_METHODS = ["plain", "cue deleted", "adversarial training set", "DRiFt"]


def plan(study: Study) -> list[Cell]:
    """The linear model, which is also DRiFt's bias model, has no seed to vary."""
    bert = grid(main="bert", seed=range(study.choose(1, 3)), method=study.choose("DRiFt", _METHODS))
    return grid(main="linear", seed=0, method=["plain", "cue deleted"]) + bert


def run(study: Study, main: str, seed: int, method: str) -> dict[str, Any]:
    def part(version: str, split: str) -> pd.DataFrame:
        rows = load_records(study, f"arct_{version}")
        rows = rows[rows["split"] == split]
        if method == "cue deleted":
            cut = rows["options"].explode().str.replace(_CUE, "", regex=True)
            rows = rows.assign(options=cut.groupby(level=0).agg(list))
        return rows.assign(prompt=rows["claim"] + ". " + rows["reason"])

    train = part("adversarial" if method == "adversarial training set" else "original", "train")
    model, asked = make_chooser(study, main, seed, max_epochs=4), ["prompt", "options"]
    if method == "DRiFt":
        model = sd.ResidualFitClassifier(sd.LinearChoice(), model)
    model.fit(train[asked], train["label"])
    figures = {}
    for version in ("original", "adversarial"):
        for split in ("dev", "test"):
            rows = part(version, split)
            right = credit(margins(model.predict_proba(rows[asked]), rows))
            figures[f"{version} {split}"] = right.mean()
    return figures | {"settings": describe(model) | {"n_train": len(train)}}
