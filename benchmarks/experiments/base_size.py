"""Plain training against DRiFt at base size: RoBERTa on HANS, and BERT on SNLI's hard subset.

Both models of a pair get the same rows, seed and steps. No setting is chosen on a test set.
"""

from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.stats import rankdata, sem
from sklearn.frozen import FrozenEstimator

import sklearn_drift as sd
from sklearn_drift.neural.training import has_bf16

from ..common.data import Data, load, load_mnli_train
from ..common.entailment import entailment_column, is_right
from ..common.models import BERT_BASE, TINY_BERT, describe
from ..common.outputs import Remembered
from ..common.runs import Cell, Study, grid
from ..common.threshold import BestThreshold, MovedThreshold
from . import hans

_MODELS = {"roberta": "FacebookAI/roberta-base", "bert": BERT_BASE}
_BIASES = {
    "overlap": sd.WordOverlap,
    "handcrafted": sd.Handcrafted,
    "hypothesis": sd.HypothesisOnly,
}
_TESTS = {"roberta": ("mnli_dev_matched", "hans_eval"), "bert": ("snli_test", "snli_test_hard")}
_SNLI_PAIRS = 12_000
_SHORTEST_PAIRS = 30_000
_COLUMNS = [
    "ordinary",
    "change",
    "challenge",
    "gain",
    "moved threshold",
    "gain over it",
    "HANS AUC",
    "AUC change",
]
_Z = 1.96  # standard errors in half of a 95% interval


def plan(study: Study) -> list[Cell]:
    seeds = range(study.choose(1, 1, 3))
    cells = []
    for main, bias in {"bert": "hypothesis", "roberta": "overlap"}.items():
        cells += grid(main=main, method="plain", bias="none", seed=seeds)
        cells += grid(main=main, method=["drift", "subtract"], bias=bias, seed=seeds)
    if study.preset == "paper":
        cells += grid(main="roberta", method="drift", bias="handcrafted", seed=seeds)
    return cells


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    plain, settings = trained(study, main, "none", seed)
    model: Any = plain
    if method == "drift":
        model, settings = trained(study, main, bias, seed)
    elif method == "subtract":
        frozen = FrozenEstimator(plain)
        model = sd.SubtractBiasClassifier(_BIASES[bias](), frozen, random_state=seed)
        settings = settings | {"strength": model.fit(*_training_rows(study, main)).strength_}

    ordinary, challenge = (load(study, name) for name in _TESTS[main])
    on_ordinary, on_challenge = is_right(model, *ordinary), is_right(model, *challenge)
    figures = {"ordinary": on_ordinary.mean(), "challenge": on_challenge.mean()}
    if main == "roberta":
        figures |= hans.score_hans(model, *challenge)
    if model is not plain:
        moved = (
            MovedThreshold(plain, *ordinary, figures["ordinary"])
            if main == "roberta"
            else BestThreshold(plain, ordinary, challenge, figures["ordinary"])
        )
        moved_on_challenge = is_right(moved, *challenge)
        figures["moved threshold"] = moved_on_challenge.mean()
        for name, gains in {
            "change": on_ordinary - is_right(plain, *ordinary),
            "gain": on_challenge - is_right(plain, *challenge),
            "gain over it": on_challenge - moved_on_challenge,
        }.items():
            figures |= {name: gains.mean(), f"{name}: margin": _Z * sem(gains)}
        if main == "roberta":
            X, y = challenge
            risks = (each.predict_proba(X)[:, entailment_column(each)] for each in (model, plain))
            change, error = auc_change(y == "entailment", *risks)
            figures |= {"AUC change": change, "AUC change: margin": _Z * error}
    sizes = {"n_ordinary": len(ordinary[1]), "n_challenge": len(challenge[1])}
    return figures | {"settings": settings | sizes}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """Each difference has its 95% interval over the test rows, so each seed has its own row."""

    def cell(value: float, margin: float) -> str:
        if np.isnan(margin):
            return "" if np.isnan(value) else f"{value:.1f}"
        return f"{value:+z.1f} ({value - margin:z.1f} to {value + margin:z.1f})"

    values = 100 * runs.reindex(columns=_COLUMNS)
    margins = 100 * runs.reindex(columns=[f"{name}: margin" for name in _COLUMNS])
    return pd.DataFrame(np.vectorize(cell)(values, margins), runs.index, _COLUMNS)


def table_by_heuristic(runs: pd.DataFrame) -> pd.DataFrame:
    on_hans = runs[runs.index.get_level_values("main") == "roberta"]
    return hans.table_by_heuristic(on_hans) if len(on_hans) else pd.DataFrame()


def auc_change(positive: np.ndarray, after: np.ndarray, before: np.ndarray) -> tuple[float, float]:
    """The difference of two AUCs on the same rows, and its standard error by DeLong's method."""

    def outranked(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """For each of the rows, the share of the other class that has a lower score."""
        return (rankdata(scores)[rows] - rankdata(scores[rows])) / np.sum(~rows)

    changes = [outranked(after, rows) - outranked(before, rows) for rows in (positive, ~positive)]
    return changes[0].mean(), np.hypot(*map(sem, changes))


@cache
def trained(study: Study, main: str, bias: str, seed: int) -> tuple[Remembered, dict[str, Any]]:
    """The model and its settings. A finished run is read from its checkpoint."""
    name = f"{main}-{bias}-{seed}"
    model: Any = sd.BertNLI(
        study.choose(TINY_BERT, _MODELS[main]),
        max_epochs=1,
        device=study.device,
        checkpoint_dir=study.cache / "checkpoints" / name,
        checkpoint_every=50,
        random_state=seed,
    )
    if main == "roberta" and has_bf16(torch.device(study.device)):
        model.set_params(predict_precision="bf16")  # in fp32, scoring takes as long as training
    if bias != "none":
        # The paper scores the rows in sample, and keeps no prior. SNLI takes every default.
        paper: Any = {} if main == "bert" else {"cv": None, "keep_prior": False}
        model = sd.ResidualFitClassifier(_BIASES[bias](), model, random_state=seed, **paper)
    X, y = _training_rows(study, main)
    model.fit(X, y)
    outputs = study.cache / "outputs" / f"{study.folder.name}-{name}-{len(y)}"
    settings = describe(model) | {"n_train": len(y)}
    return Remembered(getattr(model, "main_", model), outputs), settings


@cache
def _training_rows(study: Study, main: str) -> Data:
    """On a CPU, SNLI's first pairs, and MultiNLI's with the fewest words, which cost least."""
    if main == "bert":
        X, y = load(study, "snli_train")
        n_rows = study.rows or study.choose(len(y), _SNLI_PAIRS, len(y))
        return X[:n_rows], y[:n_rows]
    X, y = load_mnli_train(replace(study, rows=None))
    n_words = (X["premise"] + " " + X["hypothesis"]).str.split().str.len().to_numpy()
    n_rows = study.rows or study.choose(60, _SHORTEST_PAIRS, len(y))
    rows = np.sort(np.argsort(n_words, kind="stable")[:n_rows])
    return X.iloc[rows], y[rows]
