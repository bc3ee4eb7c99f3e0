"""Transformers that keep only what should not decide the label."""

from ._base import BiasedFeatureExtractor
from ._columns import ColumnsExtractor
from ._hypothesis import HypothesisExtractor
from ._overlap import OverlapExtractor
from ._terms import TermsExtractor
from ._word_vectors import CBOWExtractor, HandcraftedExtractor

__all__ = [
    "BiasedFeatureExtractor",
    "CBOWExtractor",
    "ColumnsExtractor",
    "HandcraftedExtractor",
    "HypothesisExtractor",
    "OverlapExtractor",
    "TermsExtractor",
]
