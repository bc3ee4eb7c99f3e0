"""How often ``probe_model`` flags a model that is equally sensitive to all words, or leans."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from sklearn_drift.inspection import probe_model

from ..common.runs import Cell, Study, grid

_SCALE = 0.2  # the standard deviation of a word's weight, in log-odds
_WEIGHTS: dict[str, Callable[[np.random.Generator], float]] = {
    "normal": lambda rng: rng.normal(),
    "Laplace": lambda rng: rng.laplace() / np.sqrt(2),
    "Student, 3": lambda rng: rng.standard_t(3) / np.sqrt(3),
}
_TEXTS = ["a long film", "we met in Brazil", "James was late again", "nothing else to say"]


def plan(study: Study) -> list[Cell]:
    return grid(
        weights=study.choose(["normal"], list(_WEIGHTS)), lean=study.choose([0], [0, 8, 16])
    )


def run(study: Study, weights: str, lean: int) -> dict[str, Any]:
    n_runs = study.choose(2, 100 if lean else 500)
    models = (bag_of_words(seed, weights, {"iraq": -lean}) for seed in range(n_runs))
    flags = np.array([probe_model(each, _TEXTS, verbose=0).summary["flagged"] for each in models])
    return {"runs": n_runs, "flagged": (flags[:, 0] if lean else flags.any(axis=1)).mean()}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    shares = (100 * runs["flagged"]).unstack("lean", sort=False).round(1)
    return shares.rename(columns=lambda lean: f"lean of {lean}" if lean else "no lean")


def bag_of_words(seed: int, weights: str, leans: dict[str, float]) -> Callable[[Any], np.ndarray]:
    """Every word has a random weight. ``leans`` adds to some, in standard deviations."""
    rng = np.random.default_rng(seed)
    drawn: dict[str, float] = defaultdict(lambda: _WEIGHTS[weights](rng))

    def model(texts: list[str]) -> np.ndarray:
        words = (re.findall(r"\w+", text.lower()) for text in texts)
        logits = _SCALE * np.array([sum(drawn[w] + leans.get(w, 0) for w in row) for row in words])
        return expit(np.c_[-logits, logits])

    return model
