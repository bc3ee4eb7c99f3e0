"""Results of the inspection tools, as users store them, with what each showed when it was made."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

import sklearn_drift as sd
from sklearn_drift.datasets import make_biased_nli
from sklearn_drift.inspection import audit_bias, compare_predictions, find_shortcuts, probe_model


def inputs():
    """Return ``{form: (X, y, probabilities that lean on something)}``."""
    rng = np.random.default_rng(0)
    y, noise = rng.integers(2, size=600), rng.normal(size=600)
    table = pd.DataFrame({"site": rng.choice(list("abc"), 600), "age": rng.normal(size=600)})
    table["day"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(300, size=600), "D")
    lean = 3 * (table["site"] == "a") + 3 * (table["age"] > 1) + 3 * (table["day"] > "2020-08-01")
    texts = [f"the film was {'long' if each else 'seen'} today" for each in rng.random(600) < 0.3]
    choices = [{"options": ["a" * n, "b" * m]} for n, m in rng.integers(5, 90, size=(600, 2))]
    longer = np.array([len(row["options"][1]) - len(row["options"][0]) for row in choices])
    pairs, labels = make_biased_nli(600, random_state=0)

    vectors = pd.Series(list(rng.normal(size=(600, 8)) + 4 * (table[["site"]] == "a").to_numpy()))
    images = [np.full((4, 4), 200 if site == "a" else 50, np.uint8) for site in table["site"]]

    def leaning(logits):
        second = 1 / (1 + np.exp(1.5 - y - noise - np.asarray(logits)))
        return np.c_[1 - second, second]

    return {
        "table": (table, y, leaning(lean - 2)),
        "texts": (texts, y, leaning([3 * ("long" in text) for text in texts])),
        "choices": (choices, y, leaning(longer / 10 + 1)),
        "embeddings": (vectors, y, leaning(3 * (table["site"] == "a") - 1)),
        "images": (images, y, leaning(3 * (table["site"] == "a") - 1)),
        "pairs": (pairs, labels, sd.HypothesisOnly().fit(pairs, labels).predict_proba(pairs)),
    }


def shown(results, X):
    found, audit, bias, comparison = results
    return {
        "pull": found.summary["pull"].tolist(),
        "examples": found.examples(0).index.tolist(),
        "slices": found.slices(X, *found.summary.index).sum().tolist(),
        "bias": bias.predict_proba(X)[:20].tolist(),
        "audit": audit.summary["bits_gained"].tolist(),
        "comparison": comparison.summary["score"].tolist(),
    }


def probed():
    """A probe's results, and its spreads."""
    texts, y, _ = inputs()["texts"]
    main = make_pipeline(CountVectorizer(), sd.OffsetLogisticRegression())
    probes = probe_model(main.fit(texts, y), texts, sd.Probe(["long", "seen"]), verbose=0)
    return probes, probes.summary["spread"].tolist()


def store():
    Path("findings").mkdir()
    Path("findings/probes.pkl").write_bytes(pickle.dumps(probed()))
    for form, (X, y, proba) in inputs().items():
        found = find_shortcuts(proba, X, y, encoder=None, verbose=0)
        bias = found.bias(*found.summary.index).fit(X, y)
        predictions = {"model": proba, "bias": bias.predict_proba(X)}
        results = found, audit_bias(X, y, encoder=None), bias, compare_predictions(predictions, y)
        Path(f"findings/{form}.pkl").write_bytes(pickle.dumps(results))
        Path(f"findings/{form}.json").write_text(json.dumps(shown(results, X)))
