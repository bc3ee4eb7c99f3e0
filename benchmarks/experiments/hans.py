"""Models trained on MultiNLI, and scored on HANS. No setting is chosen on HANS."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sklearn_drift.metrics import collapse_to_entailment, debiasing_weights, hans_report

from ..common.checkpoints import SUBTRACTIONS
from ..common.contenders import (
    biases,
    contender,
    dev_rows,
    is_repair,
    plan_checkpoints,
    plan_trained_here,
)
from ..common.data import Data, load, sample
from ..common.entailment import entailment_column, is_right
from ..common.mnli import frozen_bias
from ..common.models import describe
from ..common.plots import draw_dots
from ..common.runs import Cell, Study, grid, percent_table
from ..common.threshold import MovedThreshold

_HEURISTICS = ("lexical_overlap", "subsequence", "constituent")
_BY_CLASS = {
    "accuracy_entailment": "accuracy, entailed",
    "accuracy_non_entailment": "accuracy, non-entailed",
    "f1_entailment": "F1, entailed",
    "f1_non_entailment": "F1, non-entailed",
}
_HEADLINE = {
    "MultiNLI dev": "dev",
    "dev change": "change",
    "HANS, argmax": "HANS",
    "HANS gain": "gain",
    "moved threshold": "moved threshold",
    "HANS AUC": "AUC",
    "AUC change": "AUC change",
}
_BIAS_ALONE = ["MultiNLI dev", "dev, debiased", "HANS, argmax", "HANS AUC", "P(entailment)"]


def plan(study: Study) -> list[Cell]:
    cells = grid(main="none", method="bias-alone", bias=biases(study), seed=0)
    cells += plan_checkpoints(study) + plan_trained_here(study, ["drift"])
    others = study.choose([], [method for method in SUBTRACTIONS if method != "subtract"])
    cells += grid(main="cross-encoder", method=others, bias="overlap", seed=0)
    mains = study.choose("cross-encoder", ["cross-encoder", "bart"])
    cells += grid(main=mains, method="tuned", bias="overlap", seed=0)
    if study.preset != "cpu":  # the recipe for BERT-base
        seeds = range(study.choose(1, 3))
        cells += grid(main="bert", method="tuned", bias="overlap+weak", seed=seeds)
    order = list(dict.fromkeys(cell["main"] for cell in cells))
    return sorted(cells, key=lambda cell: order.index(cell["main"]))


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    dev, hans = dev_rows(study, main, method), _hans_rows(study, main, method)
    sizes = {"n_dev": len(dev[1]), "n_hans": len(hans[1])}
    if method == "bias-alone":
        model = frozen_bias(study, bias).estimator
        return _scores(study, model, dev, hans) | {"settings": describe(model) | sizes}

    model, plain, settings = contender(study, main, method, bias, seed)
    figures = _scores(study, model, dev, hans)
    if model is not plain:
        before = _scores(study, plain, dev, hans)
        moved = MovedThreshold(plain, *dev, figures["MultiNLI dev"])
        figures |= {
            "dev change": figures["MultiNLI dev"] - before["MultiNLI dev"],
            "debiased change": figures["dev, debiased"] - before["dev, debiased"],
            "HANS gain": figures["HANS, argmax"] - before["HANS, argmax"],
            "moved threshold": is_right(moved, *hans).mean(),
            "AUC change": figures["HANS AUC"] - before["HANS AUC"],
        }
    return figures | {"settings": settings | sizes}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    models = runs[runs.index.get_level_values("method") != "bias-alone"]
    return percent_table(models.reindex(columns=list(_HEADLINE)).rename(columns=_HEADLINE))


def table_of_biases(runs: pd.DataFrame) -> pd.DataFrame:
    alone = runs[runs.index.get_level_values("method") == "bias-alone"]
    return percent_table(alone[[*_BIAS_ALONE, "entailed"]].droplevel(["main", "method"]))


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs[[name for name in runs if ":" not in name]])


def table_by_heuristic(runs: pd.DataFrame) -> pd.DataFrame:
    parts = {
        heuristic: pd.DataFrame(
            {new: runs[f"{heuristic}: {old}"] for old, new in _BY_CLASS.items()}
        )
        for heuristic in _HEURISTICS
    }
    return percent_table(pd.concat(parts, names=["heuristic"]))


def plot(runs: pd.DataFrame, figure: Any) -> None:
    on_hans = {"HANS, argmax": "accuracy", "moved threshold": "the plain model, threshold moved"}
    panels = {
        "MultiNLI dev accuracy (%)": {"MultiNLI dev": ""},
        "HANS accuracy (%)": on_hans,
        "HANS AUC (%)": {"HANS AUC": ""},
    }
    shown = runs.reindex(columns=list(_HEADLINE))
    draw_dots(shown[shown.index.get_level_values("method") != "bias-alone"], figure, panels)


def _hans_rows(study: Study, main: str, method: str) -> Data:
    """All of HANS, or as many rows of each subcase for the models that are slow on a CPU."""
    X, y = load(study, "hans_eval")
    if main != "bart" and not is_repair(main, method):
        return X, y
    # The repairs' recipes were compared on every 20th row, so those are not reported.
    unseen = np.arange(len(y)) % 20 != 0
    X, y = sample((X[unseen], y[unseen]), None)
    n_each = (100 if main == "bart" else 200) if study.preset == "cpu" else len(y)
    kept = (X.groupby("subcase").cumcount() < n_each).to_numpy()
    return X[kept], y[kept]


def _scores(study: Study, model: Any, dev: Data, hans: Data) -> dict[str, float]:
    return _score_dev(study, model, *dev) | score_hans(model, *hans)


def _score_dev(study: Study, model: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    """Accuracy, and its estimate for rows where word overlap says nothing."""
    right = model.predict(X) == y
    overlap = frozen_bias(study, "overlap")
    weights = debiasing_weights(y, overlap.predict_proba(X), labels=overlap.classes_)
    return {"MultiNLI dev": right.mean(), "dev, debiased": np.average(right, weights=weights)}


def score_hans(model: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    proba = model.predict_proba(X)
    by_argmax, by_sum = (
        hans_report(y, collapse_to_entailment(proba, model.classes_, method=how), X["heuristic"])
        for how in ("argmax", "sum")
    )
    entailment = proba[:, entailment_column(model)]
    return {
        "HANS, argmax": by_argmax.loc["all", "accuracy"],
        "HANS, sum": by_sum.loc["all", "accuracy"],
        "HANS AUC": roc_auc_score(y == "entailment", entailment),
        "P(entailment)": entailment.mean(),
        "entailed": by_argmax.loc["all", "accuracy_entailment"],
        "non-entailed": by_argmax.loc["all", "accuracy_non_entailment"],
    } | {f"{heuristic}: {name}": value for (heuristic, name), value in by_argmax.stack().items()}
