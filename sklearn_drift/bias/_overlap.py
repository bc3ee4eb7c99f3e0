"""The bias of words copied from the premise."""

from typing import Any

from ..feature_extraction import OverlapExtractor
from ._base import ExtractorClassifier


class WordOverlap(ExtractorClassifier):
    """Predict the label of a pair from how much of the hypothesis is in the premise.

    The features are those of :class:`~sklearn_drift.feature_extraction.OverlapExtractor`.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        None is a logistic regression.

    Attributes
    ----------
    extractor_, estimator_, classes_
        As in :class:`BiasModel`.

    Examples
    --------
    >>> from sklearn_drift import WordOverlap
    >>> X = [("A dog runs fast.", "A dog runs."), ("A dog runs fast.", "Cats sleep.")]
    >>> bias = WordOverlap().fit(X, ["entailment", "neutral"])
    >>> bias.predict([("The judge near the actor danced.", "The actor danced.")])
    array(['entailment'], dtype=object)
    """

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def _make_extractor(self) -> OverlapExtractor:
        return OverlapExtractor()
