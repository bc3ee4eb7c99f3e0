"""Scoring a model of three NLI classes on a test set that may have only two, as HANS does."""

from typing import Any

import numpy as np


def is_right(model: Any, X: Any, y: np.ndarray) -> np.ndarray:
    """For each row, 1 if the model is right and 0 if it is not."""
    predicted, y = model.predict(X), np.asarray(y)
    if "non-entailment" in y:
        predicted, y = predicted == "entailment", y == "entailment"
    return (predicted == y).astype(float)


def entailment_column(model: Any) -> int:
    return list(model.classes_).index("entailment")
