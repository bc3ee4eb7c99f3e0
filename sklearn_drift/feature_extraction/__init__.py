"""Transformers that keep only what should not decide the label."""

from ._base import BiasedFeatureExtractor
from ._hypothesis import HypothesisExtractor

__all__ = ["BiasedFeatureExtractor", "HypothesisExtractor"]
