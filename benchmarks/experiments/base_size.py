"""Plain training against DRiFt at base size: RoBERTa on HANS, and BERT on SNLI's hard subset.

Both models of a pair get the same rows, seed and steps. No setting is chosen on a test set.
"""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import sem
from sklearn.frozen import FrozenEstimator

import sklearn_drift as sd

from ..common.data import Data, load
from ..common.models import BERT_BASE, TINY_BERT, describe
from ..common.outputs import Remembered
from ..common.runs import Cell, Study, grid, percent_table
from ..common.threshold import MovedThreshold
from .hans import score_hans

_MODELS = {"roberta": "FacebookAI/roberta-base", "bert": BERT_BASE}
_BIASES = {
    "overlap": sd.WordOverlap,
    "handcrafted": sd.Handcrafted,
    "hypothesis": sd.HypothesisOnly,
}
_TESTS = {"roberta": ("mnli_dev_matched", "hans_eval"), "bert": ("snli_test", "snli_test_hard")}
_SHORTEST_PAIRS = 40_000


def plan(study: Study) -> list[Cell]:
    seeds = range(study.choose(1, 1, 3))
    cells = grid(main="bert", method="plain", bias="none", seed=seeds)
    cells += grid(main="bert", method="drift", bias="hypothesis", seed=seeds)
    if study.preset != "cpu":
        cells += grid(main="roberta", method="plain", bias="none", seed=seeds)
        cells += grid(main="roberta", method=["drift", "subtract"], bias="overlap", seed=seeds)
    if study.preset == "paper":
        cells += grid(main="roberta", method="drift", bias="handcrafted", seed=seeds)
    return cells


def run(study: Study, main: str, method: str, bias: str, seed: int) -> dict[str, Any]:
    plain, settings = trained(study, main, "none", seed)
    model: Any = plain
    if method == "drift":
        model, settings = trained(study, main, bias, seed)
    elif method == "subtract":
        model = sd.SubtractBiasClassifier(
            _BIASES[bias](), FrozenEstimator(plain), random_state=seed
        )
        settings = settings | {"strength": model.fit(*training_rows(study, main)).strength_}
    ordinary, hard = (load(study, name) for name in _TESTS[main])
    figures = {}
    for name, rows in {"ordinary": ordinary, "challenge": hard}.items():
        right, before = _is_right(model, *rows), _is_right(plain, *rows)
        figures[name] = right.mean()
        if model is not plain:
            gains = 1.0 * right - before
            figures |= {f"{name}: gain": gains.mean(), f"{name}: margin": 1.96 * sem(gains)}
    if main == "roberta":
        figures |= score_hans(model, *hard)
        if model is not plain:
            moved = MovedThreshold(plain, *ordinary, figures["ordinary"])
            figures["moved threshold"] = _is_right(moved, *hard).mean()
    return figures | {"settings": settings}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    """Each gain has its 95% interval over the test rows, so each seed has its own row."""
    shown = pd.DataFrame(index=runs.index)
    for name in ("ordinary", "challenge"):
        figures = 100 * runs.reindex(columns=[name, f"{name}: gain", f"{name}: margin"])
        shown[name] = figures[name].round(1)
        shown[f"{name}: gain"] = [
            "" if np.isnan(gain) else f"{gain:+z.1f} ({gain - margin:z.1f} to {gain + margin:z.1f})"
            for _, gain, margin in figures.to_numpy()
        ]
    return shown.join((100 * runs.filter(["moved threshold", "HANS AUC"])).round(1))


def table_in_full(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs)


def _is_right(model: Any, X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    predicted = model.predict(X)
    if "non-entailment" in y:  # HANS has two classes
        return (predicted == "entailment") == (y == "entailment")
    return predicted == y


@cache
def training_rows(study: Study, main: str) -> Data:
    """All of SNLI's sample; of MultiNLI, on a CPU, the pairs with the fewest words."""
    if main == "bert":
        return load(study, "snli_train")
    X, y = load(study, "mnli_train")
    if study.data is not None and any(study.data.rglob("mnli_train_more.jsonl.gz")):
        more = load(study, "mnli_train_more")
        X, y = pd.concat([X, more[0]], ignore_index=True), np.r_[y, more[1]]
    n_words = (X["premise"] + " " + X["hypothesis"]).str.split().str.len().to_numpy()
    n_rows = study.choose(60, _SHORTEST_PAIRS, len(y))
    rows = np.sort(np.argsort(n_words, kind="stable")[:n_rows])
    return X.iloc[rows], y[rows]


@cache
def trained(study: Study, main: str, bias: str, seed: int) -> tuple[Remembered, dict[str, Any]]:
    """The model and its settings. A finished run is read from its checkpoint."""
    model: Any = sd.BertNLI(
        study.choose(TINY_BERT, _MODELS[main]),
        max_epochs=1,
        device=study.device,
        checkpoint_dir=study.cache / "checkpoints" / f"{main}-{bias}-{seed}",
        checkpoint_every=50,
        random_state=seed,
    )
    if bias != "none":
        # The paper scores the rows in sample, and keeps no prior. SNLI takes every default.
        paper: Any = {} if main == "bert" else {"cv": None, "keep_prior": False}
        model = sd.ResidualFitClassifier(_BIASES[bias](), model, random_state=seed, **paper)
    X, y = training_rows(study, main)
    model.fit(X, y)
    outputs = study.cache / "outputs" / f"{study.folder.name}-{main}-{bias}-{seed}-{len(y)}"
    return Remembered(getattr(model, "main_", model), outputs), describe(model) | {
        "n_train": len(y)
    }
