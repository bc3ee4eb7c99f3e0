"""Pneumonia at two hospitals: DRiFt and its rivals, with the site given and with no hint."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from ..common.image_remedies import METHODS, Task, remedy
from ..common.images import classifier, load_images
from ..common.runs import Cell, Study, grid, percent_table

_SHOWN = ["worst group", "mean", "AUC", "as in training"]


def plan(study: Study) -> list[Cell]:
    encoders, seeds = study.choose(["resnet"], ["resnet", "dinov2"]), range(study.choose(1, 3))
    cells = grid(encoder=encoders, method=METHODS, seed=seeds)
    return cells + grid(encoder="resnet, fine-tuned", method=["plain", "drift"], seed=0)


def run(study: Study, encoder: str, method: str, seed: int) -> dict[str, Any]:
    task = _task(study, encoder, seed)
    test = load_images(study, "chest_xrays").query("split == 'test'")
    score, about = remedy(task, method)
    logits, ill = score(test), (test["label"] == "pneumonia").to_numpy()
    groups = (
        pd.Series((logits > 0) == ill, test.index).groupby([test["site"], test["label"]]).mean()
    )
    shares = task.train.groupby(["site", "label"]).size() / len(task.train)
    figures = {
        "worst group": groups.min(),
        "mean": groups.mean(),
        "AUC": roc_auc_score(ill, logits),
        "as in training": (groups * shares).sum(),
    } | {f"{site}, {label}": value for (site, label), value in groups.items()}
    if "first" in about:
        overlap = abs(np.corrcoef(about.pop("first")(test), test["site"] == "nih")[0, 1])
        figures["first suspect's correlation with the site"] = overlap
    return figures | {"settings": about | {"n_train": len(task.train), "n_test": len(test)}}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs.reindex(columns=_SHOWN))


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs)


@cache
def _task(study: Study, encoder: str, seed: int) -> Task:
    rows = load_images(study, "chest_xrays")
    name, _, is_whole = encoder.partition(",")
    settings = {"freeze_encoder": False, "max_epochs": study.choose(1, 3)} if is_whole else {}
    train, validation = (rows[rows["split"] == each] for each in ("train", "val"))
    main = classifier(study, name, seed, **settings)
    return Task(main, train, validation, ["site"], "site", seed, groups="patient")
