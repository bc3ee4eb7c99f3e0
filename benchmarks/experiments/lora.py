"""DRiFt on a small language model with a cheat word: adapters against full fine-tuning."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import sklearn_drift as sd
from sklearn_drift.datasets import inject_cheat

from ..common.data import Data, load
from ..common.memory import in_fresh_process, peak_bytes
from ..common.models import TINY_BERT, describe
from ..common.runs import Cell, Study, grid, over_seeds
from .cheat import FirstWord

_SMOL_LM = "HuggingFaceTB/SmolLM2-135M-Instruct"
_RATE = 0.7
# With two classes, a word that is drawn at random is right half of the time.
_SHARE_RIGHT = _RATE + (1 - _RATE) / 2


def plan(study: Study) -> list[Cell]:
    seeds = range(study.choose(1, 1, 3))
    return grid(tuning=["LoRA", "full"], method=["plain", "DRiFt"], seed=seeds)


def run(study: Study, tuning: str, method: str, seed: int) -> dict[str, Any]:
    if study.preset == "smoke":
        return _measure(study, tuning, method, seed)
    return in_fresh_process(_measure, study, tuning, method, seed)


def table(runs: pd.DataFrame) -> pd.DataFrame:
    means = over_seeds(runs).mean()
    peak = means.pop("peak (MB)")
    return (100 * means).round(1).join(peak.round().astype(int))


def _measure(study: Study, tuning: str, method: str, seed: int) -> dict[str, Any]:
    X, y = _two_classes(load(study, "snli_train"), study.rows or study.choose(24, 1280, 20_000))
    X_dev, y_dev = _two_classes(load(study, "snli_dev"), study.choose(40, 1000, 7000))
    X, _ = inject_cheat(X, y, rate=_RATE, random_state=seed)
    X_dev, _ = inject_cheat(X_dev, y_dev, rate=0, random_state=seed)
    model: Any = sd.BertNLI(
        study.choose(TINY_BERT, _SMOL_LM),
        lora=8 if tuning == "LoRA" else None,
        max_epochs=1,
        batch_size=16,
        device=study.device,
        random_state=seed,
        verbose=0,
    )
    if method == "DRiFt":
        model = sd.ResidualFitClassifier(sd.BiasModel(FirstWord()), model)
    model.fit(X, y)
    peak = peak_bytes() / 1e6

    proba = model.predict_proba(X_dev)
    correct = model.classes_[proba.argmax(axis=1)] == y_dev
    word_is_right = X_dev["hypothesis"].str.split().str[0].to_numpy() == y_dev
    helped, misled = correct[word_is_right].mean(), correct[~word_is_right].mean()
    main = getattr(model, "main_", model)
    used = {"lr_": main.lr_, "n_train": len(y), "n_dev": len(y_dev)}
    return {
        "random word": np.mean(correct),
        "random word, AUC": roc_auc_score(y_dev, proba[:, 1]),
        "wrong word": misled,
        "as in training": _SHARE_RIGHT * helped + (1 - _SHARE_RIGHT) * misled,
        "peak (MB)": peak,
        "settings": describe(model) | used,
    }


def _two_classes(data: Data, n_rows: int) -> Data:
    X, y = data
    rows = np.flatnonzero(y != "neutral")[:n_rows]
    return X.iloc[rows], y[rows]
