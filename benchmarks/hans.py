"""Trained on MultiNLI, and scored on HANS. No setting is chosen on HANS."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from sklearn_drift import BertNLI, ResidualFitClassifier
from sklearn_drift.metrics import collapse_to_entailment, debiasing_weights, hans_report

from .data import Data, load
from .mnli import fit_on_mnli, frozen_bias
from .models import TINY_BERT, describe, fit, make_bias
from .runs import Cell, Study, grid, percent_table

_BART = "facebook/bart-large-mnli"


def plan(study: Study) -> list[Cell]:
    def compared(main: Any, biases: Any, seed: Any) -> list[Cell]:
        plain = grid(main=main, method="plain", bias="none", seed=seed)
        return plain + grid(main=main, method="drift", bias=biases, seed=seed)

    biases = study.choose(["overlap"], ["hypothesis", "cbow", "handcrafted", "overlap"])
    cells = grid(main="none", method="bias-alone", bias=biases, seed=0)
    if study.preset == "paper":
        cells += compared(["bert", "da", "esim"], biases, range(3))
    else:
        cells += compared("bert", study.choose("overlap", ["handcrafted", "overlap"]), 0)
    if study.preset == "cpu":
        cells += compared("minilm", ["handcrafted", "overlap"], 0)
    if study.preset != "smoke":
        cells += grid(main="bart", method="as-is", bias="none", seed=0)
    return cells + compared("bart", "overlap", 0)


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    dev, hans = load(study, "mnli_dev_matched"), load(study, "hans_eval")
    if main == "bart":
        model, settings, dev, hans = _repair(study, method, bias, seed, dev, hans)
    elif method == "bias-alone":
        model = make_bias(study, bias, seed).fit(*load(study, "mnli_train"))
        settings = describe(model)
    else:
        model, settings = fit_on_mnli(study, main, method, bias, seed)
    settings |= {"n_dev": len(dev[1]), "n_hans": len(hans[1])}
    return _score_dev(study, model, *dev) | _score_hans(model, *hans) | {"settings": settings}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """The saved runs also hold accuracy and F1 for each class and heuristic."""
    return percent_table(runs[[name for name in runs if ":" not in name]])


def _repair(
    study: Study, method: str, bias: str, seed: int, dev: Data, hans: Data
) -> tuple[Any, dict[str, Any], Data, Data]:
    """Refit a trained model's head. It has seen the training set, so the dev set is split."""
    n_fit, n_dev, n_per_subcase = study.choose((60, 60, 20), (600, 300, 10), (5000, 4815, 1000))
    order = np.random.default_rng(0).permutation(len(dev[1]))
    fitted_on, held_out = order[:n_fit], order[n_fit : n_fit + n_dev]
    sample = hans[0].groupby("subcase").sample(n_per_subcase, random_state=0).index.to_numpy()
    model: Any = BertNLI(
        study.choose(TINY_BERT, _BART),
        freeze_encoder=True,
        max_epochs=0 if method == "as-is" else 3,
        device=study.device,
        random_state=seed,
        verbose=0,
    )
    if method == "drift":
        model = ResidualFitClassifier(make_bias(study, bias, seed), model, random_state=seed)
    settings = fit(model, _take(dev, fitted_on), dev)
    return model, settings, _take(dev, held_out), _take(hans, sample)


def _take(data: Data, rows: np.ndarray) -> Data:
    return data[0].iloc[rows], data[1][rows]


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
