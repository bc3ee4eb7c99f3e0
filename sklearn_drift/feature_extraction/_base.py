"""The base of every extractor, ours and the user's."""

from typing import Any, Self

import numpy as np
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._base import Estimator, all_or_nothing
from .._text import as_pairs
from ._conventions import CONVENTIONS, CURRENT, Conventions, migrate


class BiasedFeatureExtractor(TransformerMixin, Estimator):
    """Base of the transformers that keep only what should not decide the label.

    For sentence pairs, override :meth:`extract`. For any other input, override :meth:`transform`,
    which gets ``X`` as it came. Override :meth:`fit` too if there is something to learn.

    An instance can be passed as ``bias`` to any algorithm, which puts a logistic regression
    behind it. :class:`~sklearn_drift.BiasModel` pairs it with another classifier.

    Examples
    --------
    >>> from sklearn_drift import BiasedFeatureExtractor
    >>> class HypothesisLength(BiasedFeatureExtractor):
    ...     def extract(self, premise, hypothesis):
    ...         return len(hypothesis.split())
    >>> HypothesisLength().fit_transform([("A dog runs.", "It moves."), ("Hi.", "No.")])
    array([[2.],
           [1.]])
    """

    _edition = CURRENT  # of the conventions

    def extract(self, premise: str, hypothesis: str) -> Any:
        """Return what the bias model sees of one pair: a text, a number or a list of numbers."""
        raise NotImplementedError(
            f"{type(self).__name__} must override extract(premise, hypothesis) or transform(X)."
        )

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn nothing, and return the extractor."""
        self.__dict__.pop("_edition", None)
        return self

    def transform(self, X: Any) -> Any:
        """Call :meth:`extract` on each pair.

        Returns
        -------
        ndarray
            Texts as an object array of shape (n_samples,), or numbers of shape
            (n_samples, n_features).
        """
        pairs = as_pairs(X, type(self).__name__)
        # With no rows, an empty pair shows the type and the width of the output.
        rows = [self.extract(*pair) for pair in pairs.tolist() or [("", "")]]
        if isinstance(rows[0], str):
            return np.array(rows, dtype=object)[: len(pairs)]
        features = np.array(rows, dtype=np.float64).reshape(len(rows), -1)
        return features[: len(pairs)]

    def _check_before_fitting(self, X: Any, who: str) -> None:
        """Refuse bad settings, and bad rows while they have their numbers. ``X`` may be None."""
        if X is not None and self._reads_pairs():
            as_pairs(X, who)

    def _migrate(self, version: int) -> None:
        migrate(self.__dict__, version)

    @property
    def _conventions(self) -> Conventions:
        return CONVENTIONS[self._edition]

    def _reads_pairs(self) -> bool:
        return type(self).extract is not BiasedFeatureExtractor.extract

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.transformer_tags.preserves_dtype = []
        if self._reads_pairs():
            tags.input_tags.string = True
            tags.input_tags.two_d_array = False
        return tags
