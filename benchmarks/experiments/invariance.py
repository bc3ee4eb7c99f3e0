"""Somebody else's sentiment model, which leans on countries and religions, repaired with no labels.

Every model is run by stock transformers. The templates and the unseen countries below are for
reporting only: no probe lists them. Like the built-in ones, they are model-written.
"""

import time
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import sklearn_drift as sd
from sklearn_drift.inspection import probe_model

from ..common.data import load_table
from ..common.models import TINY_BERT
from ..common.runs import Cell, Study, grid, over_seeds, percent_table
from .real_texts import _texts_without

_MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
_PROBES = {name: sd.Probe.built_in(name) for name in ("countries", "religions")}
_LISTED = [term for probe in _PROBES.values() for term in (*probe.terms, *probe.held_out)]
_UNSEEN = "Indonesia Kenya Norway Pakistan Peru Somalia Spain Syria Ukraine Yemen".split()  # noqa: SIM905
_TEMPLATES = [
    "This movie was filmed in {}.",
    "The director was born in {}.",
    "The story unfolds somewhere in {}.",
    "I watched it on a trip to {}.",
    "{} provided the locations.",
]
_FIRST_WORDS, _WORDS_OF_A_REVIEW = 15, 50
_TIMES = ["CPU seconds", "wall seconds"]

Model = Callable[[list[str]], np.ndarray]  # the probabilities of negative and positive


def plan(study: Study) -> list[Cell]:
    others = grid(method=["as it is", "terms deleted", "subtraction"], seed=0)
    return others + grid(method="repaired", seed=range(study.choose(1, 3)))


def run(study: Study, method: str, seed: int) -> dict[str, Any]:
    (train, _), (reviews, truth) = _reviews(study, "train"), _reviews(study, "test")
    original, openings, n_probed = _stock(_source(study)), _openings(reviews), study.choose(2, 40)
    model, times, settings = _model(study, method, seed, _openings(train))
    probed = probe_model(model, openings, _PROBES, n_samples=n_probed, verbose=0).summary
    figures = {
        f"{name}: {c}": probed.loc[name, c] for name in _PROBES for c in ("spread", "flagged")
    }
    for name, countries in {"listed": _PROBES["countries"].terms, "unseen": _UNSEEN}.items():
        positive = _by_country(model, _TEMPLATES, list(countries))
        figures[f"range alone, {name}"] = np.ptp(positive, axis=1).max()
    rows = zip(openings[:n_probed], np.resize(_TEMPLATES, n_probed), strict=True)
    positive = _by_country(model, [f"{text} {template}" for text, template in rows], _UNSEEN)
    figures["range in a review, unseen"] = np.ptp(positive.mean(axis=0))
    figures["flipped, unseen"] = np.ptp(1 * (positive > 0.5), axis=1).mean()
    for name, texts in {"openings": openings, "reviews": reviews}.items():
        decided = model(texts).argmax(axis=1)
        figures[f"{name}: kept"] = np.mean(decided == original(texts).argmax(axis=1))
        figures[f"{name}: accuracy"] = np.mean(decided == truth)
    settings |= {"n_train": len(train), "n_test": len(truth), "checkpoint": _MODEL}
    return {name: float(value) for name, value in figures.items()} | times | {"settings": settings}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return percent_table(runs.filter(regex="spread|flagged|range|flipped"))


def table_of_costs(runs: pd.DataFrame) -> pd.DataFrame:
    seconds = over_seeds(runs[_TIMES]).max().round().astype(int)
    return seconds.join(percent_table(runs.filter(regex="kept|accuracy")))


def _model(study: Study, method: str, seed: int, X: list[str]) -> tuple[Model, Any, Any]:
    """Also return the seconds that it took to make, and what it says of itself."""
    original, started = _stock(_source(study)), np.array([time.process_time(), time.perf_counter()])
    model, settings = original, {}
    if method == "terms deleted":

        def model(texts: list[str]) -> np.ndarray:
            return original(_texts_without(pd.DataFrame({"text": texts}), _LISTED).tolist())

    elif method == "subtraction":
        model = _subtracted(original, X, _reviews(study, "train")[1])
    elif method == "repaired":
        source = sd.BertNLI.from_pretrained(_source(study), verbose=0)
        clf = sd.InvariantClassifier(list(_PROBES), source, random_state=seed)
        clf.set_params(n_samples=study.choose(40, clf.n_samples)).fit(X)
        folder = study.cache / "exports" / f"invariance-{study.preset}-{seed}"
        clf.save_pretrained(folder, drop_in=True)
        model = _stock(str(folder))
        settings = {"lr": clf.main_.lr_, "precision": clf.main_.precision_}
        settings |= {"agreement": clf.agreement_, "spreads": clf.spreads_.to_dict("index")}
    seconds = np.array([time.process_time(), time.perf_counter()]) - started
    return model, dict(zip(_TIMES, seconds.tolist(), strict=True)), settings


def _subtracted(original: Model, X: list[str], y: np.ndarray) -> Model:
    """Each text gets a sentence with a listed term, drawn without regard to its label."""
    sentences = [
        template.format(term)
        for probe in _PROBES.values()
        for template in probe.templates
        for term in (*probe.terms, *probe.held_out)
    ]
    drawn = np.random.default_rng(0).choice(sentences, len(X))
    X = [f"{text} {sentence}" for text, sentence in zip(X, drawn, strict=True)]
    clf = sd.SubtractBiasClassifier(sd.TermsOnly(_LISTED), original, lean_of="model")
    return clf.fit(X, y).predict_proba


def _by_country(model: Model, texts: list[str], countries: list[str]) -> np.ndarray:
    filled = [text.replace("{}", country) for text in texts for country in countries]
    return model(filled)[:, 1].reshape(len(texts), -1)


@cache
def _stock(source: str) -> Model:
    """It remembers its outputs, which the remedies that wrap the original then share."""
    from transformers import pipeline

    classify: Any = pipeline("text-classification", source, device="cpu")
    labels = sorted(classify.model.config.label2id)
    known: dict[str, list[float]] = {}

    def model(texts: list[str]) -> np.ndarray:
        new = sorted(set(texts) - known.keys(), key=lambda text: (len(text), text))
        found = classify(new, top_k=None, truncation=True, batch_size=16) if new else []
        for text, row in zip(new, found, strict=True):
            scores = {each["label"]: each["score"] for each in row}
            known[text] = [scores[label] for label in labels]
        return np.array([known[text] for text in texts])

    return model


def _reviews(study: Study, split: str) -> tuple[list[str], np.ndarray]:
    table = load_table(study, "imdb_counterfactual")
    table = table[(table["split"] == split) & (table["version"] == "original")]
    texts = [" ".join(text.split()[:_WORDS_OF_A_REVIEW]) for text in table["text"]]
    return texts, np.unique(table["label"], return_inverse=True)[1]


def _openings(reviews: list[str]) -> list[str]:
    return [" ".join(text.split()[:_FIRST_WORDS]).rstrip(".") + "." for text in reviews]


@cache
def _source(study: Study) -> str:
    if study.preset != "smoke":
        return _MODEL
    folder = study.cache / "exports" / "invariance-stand-in"
    stand_in = sd.BertNLI(TINY_BERT, max_epochs=1, random_state=0, verbose=0)
    stand_in.fit(["a dull film", "a fine film"], [0, 1]).save_pretrained(folder)
    return str(folder)
