"""Find a shortcut, and check what removing it gained and cost."""

from .comparing import ModelComparison, compare_models
from .displays import BiasDisplay, HansDisplay, TradeoffDisplay
from .finding import BiasAudit, audit_bias, shortcut_reliance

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
