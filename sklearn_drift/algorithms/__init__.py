"""Meta-estimators that train a main model not to lean on what a bias model has learned."""

from ._base import DebiasingClassifier as DebiasingClassifier
from ._confidence import ConfidenceRegularizedClassifier
from ._learned_mixin import LearnedMixinClassifier
from ._remove import RemoveBiasedClassifier
from ._residual import ResidualFitClassifier
from ._reweight import ReweightClassifier
from ._subtract import SubtractBiasClassifier

__all__ = [
    "ConfidenceRegularizedClassifier",
    "LearnedMixinClassifier",
    "RemoveBiasedClassifier",
    "ResidualFitClassifier",
    "ReweightClassifier",
    "SubtractBiasClassifier",
]
