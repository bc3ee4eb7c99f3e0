"""Neural main models: scikit-learn estimators that each hold a skorch net."""

from .transformer import BertNLI
from .words import ESIM, DecomposableAttention

__all__ = ["ESIM", "BertNLI", "DecomposableAttention"]
