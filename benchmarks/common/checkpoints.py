"""Models that were trained on MultiNLI by others: as they are, subtracted from, and repaired."""

import json
import time
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

import sklearn_drift as sd

from .data import load
from .mnli import frozen_bias
from .models import TINY_BERT, describe, make_bias
from .outputs import Remembered
from .runs import Study

HUB_NAMES = {
    "cross-encoder": "cross-encoder/nli-MiniLM2-L6-H768",
    "bart": "facebook/bart-large-mnli",
}
_GAMMAS = {"drawn": 2, "drawn-hard": 4}
REPAIRS = ("drift", "reweight", *_GAMMAS, "distill")
# The number of training pairs, if not all, and the strength.
SUBTRACTIONS: dict[str, tuple[int | None, Any]] = {
    "subtract": (None, "auto"),
    "strength 1": (None, 1),
    "4000 pairs": (4000, "auto"),
    "4000 pairs, strength 1": (4000, 1),
}
_MOST_WORDS = 30  # short rows train several times as fast


@cache
def as_it_is(study: Study, main: str) -> FrozenEstimator:
    model = sd.BertNLI.from_pretrained(_source(study, main), max_length=128, device=study.device)
    return FrozenEstimator(Remembered(model, _folder(study, "outputs", main)))


def subtracted(
    study: Study, main: str, bias: str, method: str = "subtract"
) -> sd.SubtractBiasClassifier:
    """``method`` is a key of ``SUBTRACTIONS``."""
    n_rows, strength = SUBTRACTIONS[method]
    # With all the pairs, the bias model is the one that the other experiments share.
    bias_model = make_bias(study, bias, seed=0) if n_rows else frozen_bias(study, bias)
    if main == "bart" and study.preset == "cpu":
        n_rows = 1000  # on which its lean is measured
    X, y = load(study, "mnli_train")
    model = sd.SubtractBiasClassifier(bias_model, as_it_is(study, main), strength=strength)
    return model.fit(X[:n_rows], y[:n_rows])


def repaired(
    study: Study, main: str, method: str, bias: str, seed: int, **recipe: Any
) -> tuple[Any, Any]:
    """Return the export of a short training, run by stock transformers, and the settings."""
    name = "-".join(map(str, [main, method, bias, seed, *chain(*recipe.items())]))
    export = _folder(study, "exports", name)
    record = export / "settings.json"
    if not record.exists():
        start = time.perf_counter()
        model, settings = _repair(study, main, method, bias, seed, recipe)
        settings["seconds"] = round(time.perf_counter() - start)
        model.save_pretrained(export, drop_in=True)
        record.write_text(json.dumps(settings, default=str))
    stock = Remembered(_Stock(export, study.device), _folder(study, "outputs", name))
    return stock, json.loads(record.read_text())


def _repair(
    study: Study, main: str, method: str, bias: str, seed: int, recipe: dict[str, Any]
) -> tuple[Any, dict[str, Any]]:
    X, y = load(study, "mnli_train")
    n_words = (X["premise"] + " " + X["hypothesis"]).str.split().str.len()
    rows, n_train = np.flatnonzero(n_words <= _MOST_WORDS), study.choose(30, 2400)
    if method == "distill":
        source = sd.BertNLI.from_pretrained(_source(study, main), device=study.device, verbose=0)
        # The default's own measurement, from the outputs that are kept.
        strength = recipe.pop("strength", None) or subtracted(study, main, bias).strength_
        teacher = sd.SubtractBiasClassifier(frozen_bias(study, bias), source, strength=strength)
        teacher.fit(X, y)
        student = teacher.distill(X.iloc[rows], n_samples=n_train, random_state=seed, **recipe)
        used = {"lr": student.lr_, "precision": student.precision_, "strength": strength}
        return student, used | student.distillation_
    settings: Any = {"max_epochs": 1, "lr": 2e-5, "device": study.device, "verbose": 0}
    parts = frozen_bias(study, bias), sd.BertNLI(_source(study, main), **settings)
    inverse = sd.ReweightClassifier(*parts, weighting="inverse")
    model = sd.ResidualFitClassifier(*parts) if method == "drift" else inverse
    if method in _GAMMAS:
        model.set_params(gamma=_GAMMAS[method], n_samples=n_train)
    else:
        rows = np.random.default_rng(seed).choice(rows, n_train, replace=False)
    model.set_params(random_state=seed).fit(X.iloc[rows], y[rows])
    return model, describe(model) | {"n_train": n_train}


class _Stock:
    """An export, run with nothing of this library."""

    def __init__(self, folder: Path, device: str) -> None:
        from transformers import pipeline

        self.classify: Any = pipeline("text-classification", str(folder), device=device)
        self.classes_ = np.unique(list(self.classify.model.config.label2id or ()))

    def predict_proba(self, pairs: list[tuple[str, str]]) -> np.ndarray:
        rows = [{"text": first, "text_pair": second} for first, second in pairs]
        found = self.classify(rows, top_k=None, truncation=True, batch_size=16)
        by_label = [{each["label"]: each["score"] for each in row} for row in found]
        return np.array([[row[label] for label in self.classes_] for row in by_label])


def _source(study: Study, main: str) -> str:
    if study.preset != "smoke":
        return HUB_NAMES[main]
    folder = _folder(study, "exports", "stand-in")
    if not folder.exists():
        tiny = sd.BertNLI(TINY_BERT, max_epochs=1, random_state=0, verbose=0)
        tiny.fit(*load(study, "mnli_train")).save_pretrained(folder)
    return str(folder)


def _folder(study: Study, kind: str, name: str) -> Path:
    """A Hub model's outputs serve any study. What is trained here belongs to one."""
    shared = name in HUB_NAMES and study.preset != "smoke"
    return study.cache / kind / (name if shared else f"{study.folder.name}-{name}")
