"""Ready-made bias models."""

from ._choice import LinearChoice, OptionStyle
from ._choice import option_style as option_style
from ._columns import ColumnsOnly
from ._hypothesis import HypothesisOnly
from ._model import BiasModel
from ._model import as_bias_model as as_bias_model
from ._model import sees_only_a_shortcut as sees_only_a_shortcut
from ._overlap import WordOverlap
from ._product import BiasProduct
from ._terms import TermsOnly
from ._weak import WeakLearner
from ._word_vectors import CBOW, Handcrafted

__all__ = [
    "CBOW",
    "BiasModel",
    "BiasProduct",
    "ColumnsOnly",
    "Handcrafted",
    "HypothesisOnly",
    "LinearChoice",
    "OptionStyle",
    "TermsOnly",
    "WeakLearner",
    "WordOverlap",
]
