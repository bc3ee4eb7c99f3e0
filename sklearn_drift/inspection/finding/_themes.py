"""Group terms into themes by their meaning."""

import warnings

import numpy as np
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
from sklearn.preprocessing import normalize

from ..columns import NEGATIONS

DEFAULT_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_MOST_DISTANCE = 0.68  # the mean cosine distance at which two themes still join
_PLAIN_WORDS = sorted(ENGLISH_STOP_WORDS)[::5]


class Themes:
    """Loads the encoder when first needed. ``failure`` says why it could not, if so."""

    def __init__(self, encoder: str | None) -> None:
        self.encoder, self.failure = encoder, ""

    def of(self, terms: list[str]) -> list[list[int]]:
        """The positions of each theme's terms. Negations are one theme, with any encoder."""
        negations = [n for n, term in enumerate(terms) if NEGATIONS.intersection(term.split())]
        others = np.setdiff1d(np.arange(len(terms)), negations)
        labels = self._clusters([terms[number] for number in others])
        themes = [others[labels == label].tolist() for label in np.unique(labels)]
        return [*themes, negations] if negations else themes

    def _clusters(self, terms: list[str]) -> np.ndarray:
        if len(terms) < 2 or self.encoder is None or self.failure:
            return np.arange(len(terms))
        from ...neural.transformer import embed_terms  # torch is loaded only for this

        try:
            vectors = normalize(embed_terms(self.encoder, terms + _PLAIN_WORDS))
        except ValueError as error:
            self.failure = (
                f"The encoder {self.encoder!r} could not be loaded, so words are not grouped by "
                "meaning, and a theme of rare words may be missed. Pass the folder of a sentence "
                "encoder as encoder, or encoder=None to accept this."
            )
            warnings.warn(f"{self.failure} {error}", stacklevel=2)
            return np.arange(len(terms))
        # All common words lie near one direction. Left in, it joins them into vague themes.
        vectors, plain = np.split(vectors, [len(terms)])
        vectors = normalize(vectors - plain.mean(axis=0)) * vectors.any(axis=1, keepdims=True)
        distances = squareform((1 - vectors @ vectors.T).clip(0), checks=False)
        return fcluster(linkage(distances, "average"), _MOST_DISTANCE, "distance")
