"""scikit-learn estimators that train a model not to lean on a known shortcut."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ._version import __version__ as __version__

if TYPE_CHECKING:
    from ._bias_step import BiasOffsets
    from ._logistic import OffsetLogisticRegression
    from .algorithms import (
        ConfidenceRegularizedClassifier,
        GroupDROClassifier,
        JustTrainTwiceClassifier,
        LastLayerClassifier,
        LearnedMixinClassifier,
        RemoveBiasedClassifier,
        ResidualFitClassifier,
        ReweightClassifier,
        ReweightRegressor,
        SubtractBiasClassifier,
    )
    from .bias import (
        CBOW,
        BiasModel,
        BiasProduct,
        ColumnsOnly,
        Handcrafted,
        HypothesisOnly,
        LinearChoice,
        OptionStyle,
        TermsOnly,
        WeakLearner,
        WordOverlap,
    )
    from .feature_extraction import BiasedFeatureExtractor, HypothesisExtractor
    from .invariance import InvariantClassifier, Probe
    from .neural import (
        ESIM,
        BertChoice,
        BertNLI,
        DecomposableAttention,
        DriftTrainer,
        ImageClassifier,
    )
    from .remedies import DebiasSearchCV, ShortcutEraser

__all__ = [
    "CBOW",
    "ESIM",
    "BertChoice",
    "BertNLI",
    "BiasModel",
    "BiasOffsets",
    "BiasProduct",
    "BiasedFeatureExtractor",
    "ColumnsOnly",
    "ConfidenceRegularizedClassifier",
    "DebiasSearchCV",
    "DecomposableAttention",
    "DriftTrainer",
    "GroupDROClassifier",
    "Handcrafted",
    "HypothesisExtractor",
    "HypothesisOnly",
    "ImageClassifier",
    "InvariantClassifier",
    "JustTrainTwiceClassifier",
    "LastLayerClassifier",
    "LearnedMixinClassifier",
    "LinearChoice",
    "OffsetLogisticRegression",
    "OptionStyle",
    "Probe",
    "RemoveBiasedClassifier",
    "ResidualFitClassifier",
    "ReweightClassifier",
    "ReweightRegressor",
    "ShortcutEraser",
    "SubtractBiasClassifier",
    "TermsOnly",
    "WeakLearner",
    "WordOverlap",
]

_SUBPACKAGES = ("datasets", "exceptions", "feature_extraction", "inspection", "metrics")
# Searched in order, so that torch is imported only for a name that needs it.
_HOMES = (
    "_logistic",
    "algorithms",
    "feature_extraction",
    "bias",
    "_bias_step",
    "remedies",
    "invariance",
    "neural",
)


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in __all__:
        for home in _HOMES:
            module = import_module(f"{__name__}.{home}")
            if hasattr(module, name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
