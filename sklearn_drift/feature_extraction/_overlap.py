"""How much of the hypothesis is copied from the premise."""

from typing import Any

import numpy as np

from ._base import BiasedFeatureExtractor


class OverlapExtractor(BiasedFeatureExtractor):
    """Measure the words that a hypothesis shares with its premise.

    Letter case and punctuation are ignored. The features are:

    - ``share_in_premise``: the share of the hypothesis's words that the premise holds;
    - ``all_in_premise``: 1 if it holds them all;
    - ``subsequence``: 1 if it holds them in one unbroken run;
    - ``length_difference``: the premise's words less the hypothesis's, over the words of both.

    The first three are 0 for a hypothesis with no words.

    Examples
    --------
    >>> from sklearn_drift.feature_extraction import OverlapExtractor
    >>> OverlapExtractor().fit_transform([("The dog near the cat ran.", "Dog ran.")])
    array([[1. , 1. , 0. , 0.5]])
    """

    def extract(self, premise: str, hypothesis: str) -> list[float]:
        """Return the four features of one pair."""
        stated, claimed = map(self._conventions.words, (premise, hypothesis))
        known = set(stated)
        share = sum(word in known for word in claimed) / max(len(claimed), 1)
        subsequence = share == 1 and f" {' '.join(claimed)} " in f" {' '.join(stated)} "
        return [share, share == 1, subsequence, length_difference(stated, claimed)]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each feature."""
        names = ["share_in_premise", "all_in_premise", "subsequence", "length_difference"]
        return np.array(names, dtype=object)


def length_difference(premise: list[str], hypothesis: list[str]) -> float:
    return (len(premise) - len(hypothesis)) / max(len(premise) + len(hypothesis), 1)
