"""Keeping a slow model's probabilities, so that no pair goes through it twice."""

from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin

_PAIRS_IN_A_FILE = 1000


class Remembered(ClassifierMixin, BaseEstimator):
    """A fitted model of pairs, with its outputs kept in a folder that no other model uses."""

    def __init__(self, model: Any, folder: Path) -> None:
        self.model = model
        self.folder = folder

    def fit(self, X: Any, y: Any) -> None:
        raise TypeError("The model is already fitted. Wrap it in a FrozenEstimator.")

    @property
    def classes_(self) -> np.ndarray:
        return self.model.classes_

    def predict_proba(self, X: pd.DataFrame) -> np.ndarray:
        pairs = list(zip(X["premise"], X["hypothesis"], strict=True))
        known: dict[tuple[str, str], list[float]] = {}
        for path in self.folder.glob("*.joblib"):
            known |= joblib.load(path)
        # Pairs of like length make full batches.
        new = sorted(set(pairs) - known.keys(), key=lambda pair: (len("".join(pair)), pair))
        for start in range(0, len(new), _PAIRS_IN_A_FILE):
            known |= self._predict_and_keep(new[start : start + _PAIRS_IN_A_FILE])
        return np.array([known[pair] for pair in pairs])

    def predict(self, X: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]

    def _predict_and_keep(self, pairs: list[tuple[str, str]]) -> dict[tuple[str, str], list[float]]:
        found = dict(zip(pairs, self.model.predict_proba(pairs).tolist(), strict=True))
        self.folder.mkdir(parents=True, exist_ok=True)
        partial = self.folder / f"{joblib.hash(pairs)}.partial"
        joblib.dump(found, partial)
        partial.replace(partial.with_suffix(".joblib"))
        return found

    def __sklearn_is_fitted__(self) -> bool:
        return True
