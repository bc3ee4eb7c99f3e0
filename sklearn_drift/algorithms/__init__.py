"""Meta-estimators that train a main model not to lean on a shortcut."""

from ._base import DebiasingClassifier as DebiasingClassifier
from ._confidence import ConfidenceRegularizedClassifier
from ._distill import VARIANTS_IN_A_SET as VARIANTS_IN_A_SET
from ._distill import chances_by as chances_by
from ._distill import raw_scores as raw_scores
from ._distill import taught as taught
from ._group_dro import GroupDROClassifier
from ._last_layer import LastLayerClassifier
from ._learned_mixin import LearnedMixinClassifier
from ._main_model import MainClassifier as MainClassifier
from ._main_model import describe as describe
from ._main_model import main_has_probabilities as main_has_probabilities
from ._remove import RemoveBiasedClassifier
from ._residual import ResidualFitClassifier
from ._reweight import ReweightClassifier
from ._reweight_regressor import ReweightRegressor
from ._subtract import SubtractBiasClassifier
from ._train_twice import JustTrainTwiceClassifier

__all__ = [
    "ConfidenceRegularizedClassifier",
    "GroupDROClassifier",
    "JustTrainTwiceClassifier",
    "LastLayerClassifier",
    "LearnedMixinClassifier",
    "RemoveBiasedClassifier",
    "ResidualFitClassifier",
    "ReweightClassifier",
    "ReweightRegressor",
    "SubtractBiasClassifier",
]
