"""Melanoma beside rulers and six other artefacts: on a trap test, and on the official split."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from ..common.image_remedies import METHODS, Task, remedy
from ..common.images import ARTEFACTS, classifier, load_images
from ..common.runs import Cell, Study, grid, percent_table

_SPLITS = {"trap": "split", "official": "official_split"}


def plan(study: Study) -> list[Cell]:
    encoders, seeds = study.choose(["resnet"], ["resnet", "dinov2"]), range(study.choose(1, 3))
    return grid(encoder=encoders, method=study.choose(["drift", "no hint"], METHODS), seed=seeds)


def run(study: Study, encoder: str, method: str, seed: int) -> dict[str, Any]:
    figures: dict[str, Any] = {}
    settings = {}
    for name, column in _SPLITS.items():
        task = _task(study, encoder, column, seed)
        test = load_images(study, "skin_lesions").query(f"{column} == 'test'")
        score, about = remedy(task, method)
        about.pop("first", None)
        logits, ill = score(test), (test["label"] == "melanoma").to_numpy()
        sides = [(test["ruler"] == each).to_numpy() for each in (0, 1)]
        figures |= {
            f"{name}: AUC": roc_auc_score(ill, logits),
            f"{name}: AUC within ruler groups": np.mean(
                [roc_auc_score(ill[side], logits[side]) for side in sides]
            ),
            f"{name}: balanced accuracy": balanced_accuracy_score(ill, logits > 0),
            f"{name}: accuracy": np.mean(ill == (logits > 0)),
        }
        settings[name] = about | {"n_train": len(task.train), "n_test": len(test)}
    return figures | {"settings": settings}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs[["trap: AUC", "trap: AUC within ruler groups", "official: AUC"]])


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs)


@cache
def _task(study: Study, encoder: str, column: str, seed: int) -> Task:
    rows = load_images(study, "skin_lesions").query(f"{column} != 'test'")
    return Task(classifier(study, encoder, seed), rows, None, ARTEFACTS, "ruler", seed)
