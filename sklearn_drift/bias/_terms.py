"""The bias of some words or phrases."""

from collections.abc import Collection
from typing import Any

from ..feature_extraction import TermsExtractor
from ._base import ExtractorClassifier


class TermsOnly(ExtractorClassifier):
    """Predict the label of a text, or of a pair, from which of some terms it holds.

    Parameters
    ----------
    terms : collection of str
        Words or phrases, such as identity terms. They match whole words in any letter case, and
        ``"muslim*"`` any word that starts so.
    estimator : classifier with ``predict_proba``, optional
        Gets a 0 or a 1 for each term. None is a logistic regression.

    Attributes
    ----------
    extractor_, estimator_, classes_
        As in :class:`BiasModel`.

    Examples
    --------
    >>> from sklearn_drift import TermsOnly
    >>> X = ["Mondays are awful.", "I hate mondays!", "What a day.", "Lovely weather."]
    >>> TermsOnly(["mondays"]).fit(X, [1, 1, 0, 0]).predict(["I love Mondays."])
    array([1])
    """

    def __init__(self, terms: Collection[str], estimator: Any = None) -> None:
        self.terms = terms
        self.estimator = estimator

    def _make_extractor(self) -> TermsExtractor:
        return TermsExtractor(self.terms)
