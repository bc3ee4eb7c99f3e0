"""A bias model made of the user's own extractor."""

from typing import Any

from sklearn.utils import Tags

from .._rows import Rows
from ..feature_extraction import BiasedFeatureExtractor
from ._base import BiasClassifier, ExtractorClassifier, input_tags
from ._choice import OptionStyle
from ._hypothesis import HypothesisOnly


class BiasModel(ExtractorClassifier):
    """Predict the label from what an extractor keeps of each row.

    Parameters
    ----------
    extractor : transformer
        A :class:`BiasedFeatureExtractor`, or any other transformer.
    estimator : classifier with ``predict_proba``, optional
        None is a logistic regression. If the extractor outputs texts, they reach ``estimator``
        as in :class:`HypothesisOnly`.

    Attributes
    ----------
    extractor_ : transformer
        The fitted extractor.
    estimator_ : classifier
        The fitted classifier, which takes the extractor's output.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn_drift import BiasedFeatureExtractor, BiasModel
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> class FirstWord(BiasedFeatureExtractor):
    ...     def extract(self, premise, hypothesis):
    ...         return hypothesis.partition(" ")[0]
    >>> X, y = make_biased_nli(200, random_state=0)
    >>> BiasModel(FirstWord()).fit(X, y).predict([("It is hot.", "Actually it is hot.")])
    array(['contradiction'], dtype=object)
    """

    def __init__(self, extractor: Any, estimator: Any = None) -> None:
        self.extractor = extractor
        self.estimator = estimator

    def _make_extractor(self) -> Any:
        return self.extractor

    def _check_before_fit(self, train: Rows, validation: Rows | None = None) -> None:
        if isinstance(self.extractor, type) or not hasattr(self.extractor, "transform"):
            raise ValueError(
                f"extractor must be a transformer, such as HypothesisExtractor(), and "
                f"{self.extractor!r} is not."
            )
        super()._check_before_fit(train, validation)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan &= input_tags(self.estimator).allow_nan
        return tags


def as_bias_model(bias: Any) -> Any:
    """Return the classifier that the ``bias`` argument stands for."""
    if bias is None:
        return HypothesisOnly()
    if isinstance(bias, BiasedFeatureExtractor):
        return BiasModel(bias)
    if isinstance(bias, type) or not hasattr(bias, "predict_proba"):
        raise ValueError(
            f"The bias model must be a classifier with predict_proba or a BiasedFeatureExtractor, "
            f"such as HypothesisOnly(), and {bias!r} is neither."
        )
    return bias


def sees_only_a_shortcut(model: Any) -> bool:
    if isinstance(model, BiasModel):  # whose extractor may be any transformer
        return isinstance(model.extractor, BiasedFeatureExtractor)
    return isinstance(model, BiasClassifier | OptionStyle)
