"""How long a large comparison takes, apart from fitting. It needs no data."""

import time
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin

from sklearn_drift.inspection import compare_models

from ..common.runs import Cell, Study, grid


def plan(study: Study) -> list[Cell]:
    return grid(design=["disjoint slices", "overlapping slices and groups"])


def run(study: Study, design: str) -> dict[str, Any]:
    """Three models with three seeds each, accuracy and AUC, and 20 slices."""
    n_rows, rng = study.choose(200, 200_000), np.random.default_rng(0)
    y = rng.choice(["no", "yes"], n_rows)
    X = (y == "yes")[:, None] + rng.normal(size=(n_rows, 3))
    test = {"X": X, "y": y, "slices": rng.integers(20, size=n_rows)}
    if "groups" in design:  # each slice holds half of the rows
        test["slices"] = pd.DataFrame(rng.random((n_rows, 20)) < 0.5)
        test["groups"] = rng.integers(n_rows // 10, size=n_rows)
    models, start = {column: _Noisy(column) for column in range(3)}, time.process_time()
    compare_models(
        models, X[:99], y[:99], {"test": test}, scoring=["accuracy", "roc_auc"], verbose=0
    )
    return {"CPU seconds": round(time.process_time() - start, 1), "settings": {"n_rows": n_rows}}


def table(runs: pd.DataFrame) -> pd.DataFrame:
    return runs


class _Noisy(ClassifierMixin, BaseEstimator):
    """Reads one column, differently for each seed. It takes no time to fit."""

    def __init__(self, column: int, random_state: int | None = None) -> None:
        self.column = column
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X: np.ndarray) -> np.ndarray:
        noise = np.random.default_rng(self.random_state).normal(size=len(X))
        return expit(np.outer(X[:, self.column] - 0.5 + 0.1 * noise, [-1, 1]))

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]
