"""Trained on MultiNLI, and scored on HANS. No setting is chosen on HANS."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sklearn_drift.metrics import (
    collapse_to_entailment,
    debiasing_weights,
    hans_report,
    make_debiased_scorer,
)

from .data import Data, load
from .mnli import fit_on_mnli, frozen_bias
from .models import describe
from .plots import draw_dots
from .repair import repair, sample_hans, split_dev
from .runs import Cell, Study, grid, percent_table

_HEURISTICS = ("lexical_overlap", "subsequence", "constituent")
_BY_CLASS = {
    "accuracy_entailment": "accuracy, entailed",
    "accuracy_non_entailment": "accuracy, non-entailed",
    "f1_entailment": "F1, entailed",
    "f1_non_entailment": "F1, non-entailed",
}

_Fitted = tuple[Any, dict[str, Any]]


def plan(study: Study) -> list[Cell]:
    def compared(main: Any, biases: Any, seed: Any) -> list[Cell]:
        plain = grid(main=main, method="plain", bias="none", seed=seed)
        return plain + grid(main=main, method="drift", bias=biases, seed=seed)

    seeds = range(study.choose(1, 3))
    biases = study.choose(["overlap"], ["hypothesis", "cbow", "handcrafted", "overlap"])
    of_overlap = study.choose("overlap", ["handcrafted", "overlap"])
    cells = grid(main="none", method="bias-alone", bias=biases, seed=0)
    if study.preset == "paper":
        cells += compared(["bert", "da", "esim"], biases, seeds)
    else:
        cells += compared("bert", biases, 0)
    if study.preset == "cpu":
        cells += compared("minilm", of_overlap, 0)
    else:  # our recipe for BERT-base
        cells += grid(main="bert", method="tuned", bias="overlap+weak", seed=seeds)
    if study.preset != "smoke":  # whose small model has no trained head
        cells += grid(main="bart", method="as-is", bias="none", seed=0)
    cells += compared("bart", of_overlap, seeds)
    return cells + grid(main="bart", method="tuned", bias="overlap", seed=seeds)


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    if main == "bart":
        _, chosen_on, dev = split_dev(study)
        hans, train = sample_hans(study), partial(repair, study)
    else:
        chosen_on = dev = load(study, "mnli_dev_matched")
        hans, train = load(study, "hans_eval"), partial(fit_on_mnli, study, main)

    if method == "bias-alone":
        model = frozen_bias(study, bias).estimator
        settings = describe(model)
    elif method == "tuned":
        # On the repair's few rows, a difference in accuracy would be mostly noise.
        scoring = "neg_log_loss" if main == "bart" else "accuracy"
        model, settings = _tune(study, partial(train, "drift", bias, seed), chosen_on, scoring)
    else:
        model, settings = train(method, bias, seed)
    settings |= {"n_dev": len(dev[1]), "n_hans": len(hans[1])}
    return _score_dev(study, model, *dev) | _score_hans(model, *hans) | {"settings": settings}


def table(runs: pd.DataFrame) -> pd.DataFrame:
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
    panels = {"Accuracy and AUC (%)": {n: n for n in ("MultiNLI dev", "HANS, argmax", "HANS AUC")}}
    for figure_name in ("f1_entailment", "f1_non_entailment"):
        panels[f"HANS {_BY_CLASS[figure_name]} (%)"] = {
            f"{heuristic}: {figure_name}": heuristic.replace("_", " ") for heuristic in _HEURISTICS
        }
    draw_dots(runs, figure, panels)


def _tune(study: Study, train: Callable[..., _Fitted], dev: Data, scoring: str) -> _Fitted:
    """Keep the strength with the best debiased score on ``dev``."""
    scorer = make_debiased_scorer(frozen_bias(study, "overlap"), scoring=scoring)
    scores: dict[float, float] = {}
    for strength in study.choose([0, 1], [0, 0.5, 1, 2]):
        candidate = train(strength=strength)
        scores[strength] = scorer(candidate[0], *dev)
        if max(scores, key=scores.__getitem__) == strength:
            model, settings = candidate
    return model, settings | {f"debiased {scoring} by strength": scores}


def _score_dev(study: Study, model: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    """Accuracy, and its estimate for rows where word overlap says nothing."""
    right = model.predict(X) == y
    overlap = frozen_bias(study, "overlap")
    weights = debiasing_weights(y, overlap.predict_proba(X), labels=overlap.classes_)
    return {"MultiNLI dev": right.mean(), "dev, debiased": np.average(right, weights=weights)}


def _score_hans(model: Any, X: pd.DataFrame, y: np.ndarray) -> dict[str, float]:
    proba = model.predict_proba(X)
    by_argmax, by_sum = (
        hans_report(y, collapse_to_entailment(proba, model.classes_, method=how), X["heuristic"])
        for how in ("argmax", "sum")
    )
    entailment = proba[:, model.classes_.tolist().index("entailment")]
    return {
        "HANS, argmax": by_argmax.loc["all", "accuracy"],
        "HANS, sum": by_sum.loc["all", "accuracy"],
        "HANS AUC": roc_auc_score(y == "entailment", entailment),
        "P(entailment)": entailment.mean(),
        "entailed": by_argmax.loc["all", "accuracy_entailment"],
        "non-entailed": by_argmax.loc["all", "accuracy_non_entailment"],
    } | {f"{heuristic}: {name}": value for (heuristic, name), value in by_argmax.stack().items()}
