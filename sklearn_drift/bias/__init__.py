"""Ready-made bias models."""

from ._hypothesis import HypothesisOnly
from ._model import BiasModel

__all__ = ["BiasModel", "HypothesisOnly"]
