"""The bias models over summed word vectors."""

from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from .._rows import Rows
from .._text import SharesEmbeddingsMixin, as_pairs
from ..feature_extraction import CBOWExtractor, HandcraftedExtractor
from ._base import ExtractorClassifier
from ._mlp import MLP_CODE, ROWS_AT_ONCE, fit_mlp


class _VectorBias(SharesEmbeddingsMixin, ExtractorClassifier):
    def __init__(
        self,
        estimator: Any = None,
        *,
        embeddings: Any = None,
        max_vocab: int = 100_000,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.embeddings = embeddings
        self.max_vocab = max_vocab
        self.random_state = random_state

    def _fit_estimator(self, train: Rows, seed: int | None) -> Any:
        if self.estimator is None:
            return fit_mlp(train, seed)
        return super()._fit_estimator(train, seed)

    def _predict_proba(self, X: Any) -> np.ndarray:
        pairs, predict = as_pairs(X, type(self).__name__), super()._predict_proba
        return np.vstack([predict(pairs[block]) for block in gen_batches(len(pairs), ROWS_AT_ONCE)])

    def _default_code(self, name: str) -> str:
        return MLP_CODE if name == "estimator" else "..."


class CBOW(_VectorBias):
    """Predict the label of a pair from its two bags of words.

    The features are those of :class:`~sklearn_drift.feature_extraction.CBOWExtractor`.

    Parameters
    ----------
    estimator : classifier with ``predict_proba``, optional
        None is scaling and an MLP with one hidden layer of 200, stopped early by log loss.
    embeddings : path, mapping or str, optional
        A GloVe or word2vec text file (plain, gz or zip), a mapping from words to vectors, or the
        name or folder of a Hub model. None is ``google/bert_uncased_L-2_H-128_A-2``.
    max_vocab : int, default=100_000
        How many vectors to keep besides those of the training words.
    random_state : int, RandomState or None, default=None
        Seeds the MLP, or an ``estimator`` whose own seed is None.

    Attributes
    ----------
    extractor_ : CBOWExtractor
        The fitted extractor.
    estimator_ : classifier
        The fitted classifier, which takes the extractor's output.
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.

    Examples
    --------
    >>> from sklearn_drift import CBOW
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(200, random_state=0)
    >>> vectors = {"actually": [1, 0], "clearly": [0, 1]}
    >>> bias = CBOW(embeddings=vectors, random_state=0).fit(X, y)
    >>> bias.predict([("The car is hot.", "Actually the car is cold.")])
    array(['contradiction'], dtype=object)
    """

    def _make_extractor(self) -> CBOWExtractor:
        return CBOWExtractor(embeddings=self.embeddings, max_vocab=self.max_vocab)


class Handcrafted(_VectorBias):
    """Predict the label of a pair from its length, negation and overlapping words.

    The features are those of :class:`~sklearn_drift.feature_extraction.HandcraftedExtractor`.
    The parameters and attributes are those of :class:`CBOW`.

    Examples
    --------
    >>> from sklearn_drift import Handcrafted
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(200, random_state=0)
    >>> vectors = {"actually": [1, 0], "clearly": [0, 1]}
    >>> bias = Handcrafted(embeddings=vectors, random_state=0).fit(X, y)
    >>> bias.predict([("The car is hot.", "Actually the car is cold.")])
    array(['contradiction'], dtype=object)
    """

    def _make_extractor(self) -> HandcraftedExtractor:
        return HandcraftedExtractor(embeddings=self.embeddings, max_vocab=self.max_vocab)
