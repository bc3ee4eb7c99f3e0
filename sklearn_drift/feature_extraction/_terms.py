"""Which of some words or phrases a text holds."""

from collections.abc import Collection
from typing import Any, Self

import numpy as np
from scipy.sparse import csr_array
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .._base import all_or_nothing
from .._text import as_form, as_texts, distinct_terms
from ._base import BiasedFeatureExtractor


# The output is sparse, which no frame can wrap.
class TermsExtractor(BiasedFeatureExtractor, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """Mark which terms occur in a single text, or in either sentence of a pair.

    Terms match whole words in any letter case: "man" is in "The Man's hat", not in "woman". A
    trailing ``*`` matches any ending of the word. In scripts that put no spaces between words, such
    as Thai and Chinese, a term matches wherever its letters occur.

    Parameters
    ----------
    terms : collection of str
        Words or phrases. Those that differ only in case or spacing count as one.

    Attributes
    ----------
    terms_ : list of str
        The term of each column: in the order given, or sorted if ``terms`` is a set.

    Examples
    --------
    >>> from sklearn_drift.feature_extraction import TermsExtractor
    >>> extractor = TermsExtractor(["man", "new york"])
    >>> extractor.fit_transform(["A woman in New York.", "The man's hat."]).toarray()
    array([[0., 1.],
           [1., 0.]])
    """

    def __init__(self, terms: Collection[str]) -> None:
        self.terms = terms

    @all_or_nothing
    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the terms, and note whether ``X`` holds pairs or single texts."""
        super().fit(X, y)
        self.terms_ = distinct_terms(self.terms)
        self._n_texts = as_texts(X).shape[1]
        return self

    def transform(self, X: Any) -> csr_array:
        """Return a sparse matrix with 1 where a row holds a term."""
        check_is_fitted(self)
        texts = as_form(X, self._n_texts, "The terms were fitted on")
        terms = self._conventions.terms(self.terms_)
        found: list[int] = []
        row_ends = [0]
        for row in texts.tolist():
            found += sorted(set().union(*map(terms.found_in, row)))
            row_ends.append(len(found))
        # scikit-learn's trees take only 32-bit indices.
        indices = np.array(found, dtype=np.int32), np.array(row_ends, dtype=np.int32)
        return csr_array((np.ones(len(found)), *indices), shape=(len(texts), len(self.terms_)))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the term of each column."""
        check_is_fitted(self)
        return np.array(self.terms_, dtype=object)

    def _check_before_fitting(self, X: Any, who: str) -> None:
        distinct_terms(self.terms)
        if X is not None:
            as_texts(X)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = True
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags
