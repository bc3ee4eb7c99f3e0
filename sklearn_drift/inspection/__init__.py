"""Find a shortcut, and check what removing it gained and cost."""

from .comparing import ModelComparison, compare_models, compare_predictions
from .displays import BiasDisplay, HansDisplay, TradeoffDisplay
from .finding import (
    BiasAudit,
    Shortcuts,
    SuspectExtractor,
    audit_bias,
    find_shortcuts,
    shortcut_reliance,
)
from .probing import ProbeResults, probe_model

__all__ = [
    "BiasAudit",
    "BiasDisplay",
    "HansDisplay",
    "ModelComparison",
    "ProbeResults",
    "Shortcuts",
    "SuspectExtractor",
    "TradeoffDisplay",
    "audit_bias",
    "compare_models",
    "compare_predictions",
    "find_shortcuts",
    "probe_model",
    "shortcut_reliance",
]
