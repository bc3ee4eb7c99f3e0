"""Find a shortcut, and check what removing it gained and cost."""

from ._audit import BiasAudit, audit_bias
from ._bias_display import BiasDisplay
from ._compare import compare_models
from ._comparison import ModelComparison
from ._hans_display import HansDisplay
from ._reliance import shortcut_reliance
from ._tradeoff_display import TradeoffDisplay

__all__ = [
    "BiasAudit",
    "BiasDisplay",
    "HansDisplay",
    "ModelComparison",
    "TradeoffDisplay",
    "audit_bias",
    "compare_models",
    "shortcut_reliance",
]
