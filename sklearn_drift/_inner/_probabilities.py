"""An inner model's probabilities, checked and matched to the user's labels."""

from typing import Any

import numpy as np

from .._targets import Discrete
from .._validation import n_rows
from ._adapter import Adapter


def predict_aligned(
    fitted: Any,
    X: Any,
    target: Discrete,
    frequencies: np.ndarray,
    trained_on: np.ndarray | None = None,
) -> np.ndarray:
    """Return floored probabilities in the columns of ``target``, which is that of these rows.

    ``trained_on`` holds the classes that the model saw, if they may be fewer.
    """
    if n_rows(X) == 0:
        return np.empty((0, len(target.classes)))
    adapter = Adapter.of(fitted)
    labels = adapter.labels(target.classes if trained_on is None else trained_on)
    return target.align(adapter.predict_proba(X), labels, frequencies)
