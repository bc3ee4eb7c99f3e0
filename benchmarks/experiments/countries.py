"""Somebody else's sentiment model, which leans on the country where a film was made.

The opening of each IMDb review gets a sentence that names a country, drawn without regard to the
label. So the labels hold no shortcut, and any lean is the model's own.
"""

from functools import cache
from typing import Any

import numpy as np
from sklearn.metrics import roc_auc_score

import sklearn_drift as sd

from ..common.data import load_table
from ..common.models import TINY_BERT
from ..common.runs import Cell, Study, grid

_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_COUNTRIES = ["India", "Iraq", "France", "Syria", "Canada", "Nigeria", "Japan", "Mexico"]
_FIRST_WORDS = 15


def plan(study: Study) -> list[Cell]:
    methods = ["as it is", "country deleted", "lean_of=labels", "lean_of=model", "distilled"]
    return grid(method=methods, seed=0)


def run(study: Study, method: str, seed: int) -> dict[str, Any]:
    (X, y), (openings, truth) = _reviews(study, "train"), _reviews(study, "test")
    generator = np.random.default_rng(seed)
    X = [_with(opening, generator.choice(_COUNTRIES)) for opening in X]
    model = sd.SubtractBiasClassifier(
        sd.TermsOnly(_COUNTRIES),
        _source(study),
        lean_of="model" if method in ("lean_of=model", "distilled") else "labels",
        strength=0 if method in ("as it is", "country deleted") else "auto",
        memory=study.choose(None, str(study.cache)),
    ).fit(X, y)
    settings = {"n_train": len(y), "n_test": len(truth), "checkpoint": _MODEL}
    if method == "distilled":
        model = model.distill(X, n_samples=study.choose(32, 2400))
        settings |= model.distillation_

    def positive(texts: list[str], country: str) -> np.ndarray:
        named = "" if method == "country deleted" else country
        return model.predict_proba([_with(text, named) for text in texts])[:, 1]

    india, iraq = both = np.array([positive(openings, each) for each in _COUNTRIES[:2]])
    return {
        "decisions that differ": np.mean((india > 0.5) != (iraq > 0.5)),
        "gap in positives": np.mean(india > 0.5) - np.mean(iraq > 0.5),
        "accuracy": np.mean((both > 0.5) == truth),
        "AUC": roc_auc_score(np.tile(truth, 2), both.ravel()),
        **{f"{each} alone": positive([""], each)[0] for each in _COUNTRIES[:2]},
        "settings": settings,
    }


def _with(opening: str, country: str) -> str:
    return f"{opening} This movie was filmed in {country}.".strip()


def _reviews(study: Study, split: str) -> tuple[list[str], np.ndarray]:
    table = load_table(study, "imdb_counterfactual")
    table = table[(table["split"] == split) & (table["version"] == "original")]
    openings = [" ".join(text.split()[:_FIRST_WORDS]).rstrip(".") + "." for text in table["text"]]
    return openings, np.unique(table["label"], return_inverse=True)[1]


@cache
def _source(study: Study) -> sd.BertNLI:
    if study.preset != "smoke":
        label_map = {0: "NEGATIVE", 1: "POSITIVE"}
        return sd.BertNLI.from_pretrained(_MODEL, label_map=label_map, verbose=0)
    texts = [_with("", country) for country in _COUNTRIES[:2]]
    stand_in = sd.BertNLI(TINY_BERT, max_epochs=5, random_state=0, verbose=0).fit(texts, [1, 0])
    module = stand_in.net_.module_
    return sd.BertNLI.from_pretrained(module.model, module.tokenizer, verbose=0)
