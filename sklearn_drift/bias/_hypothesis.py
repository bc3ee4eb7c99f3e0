"""The bias of the hypothesis alone."""

from typing import Any

from ..feature_extraction import HypothesisExtractor
from ._base import ExtractorClassifier


class HypothesisOnly(ExtractorClassifier):
    """Predict the label of a pair from its hypothesis alone.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        A Pipeline or a text model, such as :class:`BertNLI`, gets the hypotheses as texts.
        A bare classifier that takes sparse numbers gets their TF-IDF, of words and pairs of
        words, which keeps one-character tokens and "n't". None is a logistic regression.

    Attributes
    ----------
    extractor_ : HypothesisExtractor
        The extractor.
    estimator_ : classifier
        The fitted model of the texts. With the TF-IDF it is a Pipeline of the steps ``"tfidf"``
        and ``"classifier"``.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn_drift import HypothesisOnly
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(200, random_state=0)
    >>> HypothesisOnly().fit(X, y).predict([("The car is hot.", "Actually the car is hot.")])
    array(['contradiction'], dtype=object)
    """

    def __init__(self, estimator: Any = None) -> None:
        self.estimator = estimator

    def _make_extractor(self) -> HypothesisExtractor:
        return HypothesisExtractor()
