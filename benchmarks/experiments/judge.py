"""A simulated judge of two answers, which may favour the longer one."""

import warnings
from typing import Any

import numpy as np
from scipy.special import softmax

import sklearn_drift as sd

from ..common.runs import Cell, Study, grid

# The judge's weight on the log length, and how much longer, in logs, the better answer is.
_CASES = {
    "leaning judge, length says nothing": (4, 0),
    "leaning judge, length is a true cue": (4, 0.5),
    "fair judge, length says nothing": (0, 0),
    "fair judge, length is a true cue": (0, 0.5),
}


def plan(study: Study) -> list[Cell]:
    return grid(case=list(_CASES), seed=range(study.choose(1, 10)))


def run(study: Study, case: str, seed: int) -> dict[str, Any]:
    generator, sizes = np.random.default_rng(seed), study.choose((200, 200), (1000, 20_000))
    (proba, y, rows, _), (given, truth, new, fair) = (_judged(generator, n, case) for n in sizes)
    figures = {"as it is": np.mean(given.argmax(axis=1) == truth)}
    for lean_of in ("labels", "model"):
        clf = sd.SubtractBiasClassifier(sd.OptionStyle(), "precomputed", lean_of=lean_of)
        with warnings.catch_warnings(action="ignore", category=sd.exceptions.BiasModelWarning):
            clf.fit(proba, y, X_bias=rows)
        figures[f"lean_of={lean_of}"] = clf.score(given, truth, X_bias=new)
    settings = {"n_train": sizes[0], "n_test": sizes[1]}
    return figures | {"with no lean": np.mean(fair == truth), "settings": settings}


def _judged(generator: np.random.Generator, n_rows: int, case: str) -> tuple[Any, ...]:
    """The judge's probabilities, the labels, the rows, and its decisions if it had no lean."""
    lean, link = _CASES[case]
    y = generator.integers(2, size=n_rows)
    better = np.eye(2)[y]
    lengths = np.exp(4 + link * better + generator.normal(0, 0.6, better.shape)).astype(int)
    merit = 4 * better + generator.normal(0, 2, better.shape)
    rows = [{"options": ["x" * length for length in pair]} for pair in lengths]
    return softmax(merit + lean * np.log1p(lengths), axis=1), y, rows, merit.argmax(axis=1)
