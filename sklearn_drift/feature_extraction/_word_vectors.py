"""The extractors that sum word vectors."""

from abc import ABCMeta, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing
from .._text import SharesEmbeddingsMixin, as_pairs, check_embeddings, load_vectors, words_of
from .._validation import check_count
from ._base import BiasedFeatureExtractor
from ._overlap import length_difference

_WORDS_AT_ONCE = 4096


def _hub_vectors(*arguments: Any) -> Any:
    from ..neural.transformer import hub_vectors  # torch is loaded only for a Hub model

    return hub_vectors(*arguments)


class _VectorExtractor(SharesEmbeddingsMixin, BiasedFeatureExtractor, metaclass=ABCMeta):
    _scalar_names: tuple[str, ...] = ()
    _vector_names: tuple[str, ...]

    def __init__(self, *, embeddings: Any = None, max_vocab: int = 100_000) -> None:
        self.embeddings = embeddings
        self.max_vocab = max_vocab

    @abstractmethod
    def _features(self, premise: list[str], hypothesis: list[str]) -> list[Any]:
        """Return the parts of one pair's row, from its words."""

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Keep the vectors of the words of ``X``, and of ``max_vocab`` others."""
        texts = set(as_pairs(X, type(self).__name__).ravel())
        words = {word for text in texts for word in words_of(text)}
        found = load_vectors(self.embeddings, words, self.max_vocab, _hub_vectors)
        self.vocabulary_, self.vectors_ = found
        return super().fit(X, y)

    def extract(self, premise: str, hypothesis: str) -> np.ndarray:
        """Return the features of one pair."""
        parts = self._features(words_of(premise), words_of(hypothesis))
        return np.concatenate(parts, dtype=np.float32)

    def transform(self, X: Any) -> np.ndarray:
        """Return a float32 row for each pair. A word with no vector adds nothing to a sum."""
        width = len(self.get_feature_names_out())
        pairs = as_pairs(X, type(self).__name__)
        features = np.empty((len(pairs), width), dtype=np.float32)
        for row, pair in enumerate(pairs.tolist()):
            features[row] = self.extract(*pair)
        return features

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the name of each feature; a vector's are numbered from 0."""
        check_is_fitted(self)
        axes = range(self.vectors_.shape[1])
        numbered = [f"{name}_{axis}" for name in self._vector_names for axis in axes]
        return np.array([*self._scalar_names, *numbered], dtype=object)

    def _sum(self, words: list[str]) -> np.ndarray:
        rows = [self.vocabulary_[word] for word in words if word in self.vocabulary_]
        total = np.zeros(self.vectors_.shape[1], dtype=np.float32)
        for start in range(0, len(rows), _WORDS_AT_ONCE):
            total += self.vectors_.take(rows[start : start + _WORDS_AT_ONCE], axis=0).sum(axis=0)
        return total

    def _check_before_fitting(self, X: Any, who: str) -> None:
        check_embeddings(self.embeddings)
        check_count(self.max_vocab, "max_vocab", 0)
        super()._check_before_fitting(X, who)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        return tags


class CBOWExtractor(_VectorExtractor):
    """Sum each sentence's word vectors, losing their order.

    With ``p`` the premise's sum and ``h`` the hypothesis's, a row is ``p, h, p - h, p * h``.
    Letter case and punctuation are ignored.

    Parameters
    ----------
    embeddings : path, mapping or str, optional
        A GloVe or word2vec text file (plain, gz or zip), a mapping from words to vectors, or the
        name or folder of a Hub model. None is ``google/bert_uncased_L-2_H-128_A-2``.
    max_vocab : int, default=100_000
        How many vectors to keep besides those of the training words.

    Attributes
    ----------
    vocabulary_ : dict
        Each word's row in ``vectors_``.
    vectors_ : ndarray of shape (n_words, n_dimensions)
        The vectors that were kept.

    Examples
    --------
    >>> from sklearn_drift.feature_extraction import CBOWExtractor
    >>> extractor = CBOWExtractor(embeddings={"dogs": [1], "run": [2], "sleep": [4]})
    >>> extractor.fit_transform([("Dogs run.", "Dogs sleep.")])
    array([[ 3.,  5., -2., 15.]], dtype=float32)
    """

    _vector_names = ("premise", "hypothesis", "difference", "product")

    def _features(self, premise: list[str], hypothesis: list[str]) -> list[Any]:
        p, h = self._sum(premise), self._sum(hypothesis)
        return [p, h, p - h, p * h]


class HandcraftedExtractor(_VectorExtractor):
    """Extract the surface features of a pair that are known to predict its label.

    Letter case and punctuation are ignored. The features are:

    - ``length_difference``: the absolute difference in the number of words, over the words of both;
    - ``negation``: 1 if the hypothesis holds "not" or "n't";
    - ``jaccard``: the distinct words in both sentences, over those in either;
    - ``shared_*``: the summed vectors of the hypothesis's words that the premise holds;
    - ``new_*``: the same for those that it does not.

    The parameters and attributes are those of :class:`CBOWExtractor`.

    Examples
    --------
    >>> from sklearn_drift.feature_extraction import HandcraftedExtractor
    >>> extractor = HandcraftedExtractor(embeddings={"dogs": [1], "run": [2], "do": [4]})
    >>> extractor.fit_transform([("Dogs run.", "Dogs don't run.")]).round(2)
    array([[0.33, 1.  , 0.5 , 3.  , 4.  ]], dtype=float32)
    """

    _scalar_names = ("length_difference", "negation", "jaccard")
    _vector_names = ("shared", "new")

    def _features(self, premise: list[str], hypothesis: list[str]) -> list[Any]:
        stated, claimed = set(premise), set(hypothesis)
        negation = "not" in claimed or "n't" in claimed
        jaccard = len(stated & claimed) / max(len(stated | claimed), 1)
        signed = length_difference(premise, hypothesis)
        return [
            [self._conventions.length_difference(signed), negation, jaccard],
            self._sum([word for word in hypothesis if word in stated]),
            self._sum([word for word in hypothesis if word not in stated]),
        ]
