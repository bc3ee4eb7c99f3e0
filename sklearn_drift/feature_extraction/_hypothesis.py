"""The hypothesis without its premise."""

from typing import Any

import numpy as np

from ._base import BiasedFeatureExtractor


# Never wrapped in a frame, whose column names a vectorizer would take for the texts.
class HypothesisExtractor(BiasedFeatureExtractor, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Keep the hypothesis of each pair, as a 1-D object array that a vectorizer can follow.

    Examples
    --------
    >>> from sklearn_drift import HypothesisExtractor
    >>> HypothesisExtractor().fit_transform([("A dog runs.", "Nobody moves.")])
    array(['Nobody moves.'], dtype=object)
    """

    def extract(self, premise: str, hypothesis: str) -> str:
        """Return the hypothesis."""
        return hypothesis

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of the one output."""
        return np.array(["hypothesis"], dtype=object)
