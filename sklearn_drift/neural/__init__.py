"""Neural main models: scikit-learn estimators that each hold a skorch net."""

from ._bert import BertNLI
from ._word_models import ESIM, DecomposableAttention

__all__ = ["ESIM", "BertNLI", "DecomposableAttention"]
