"""Find a shortcut, and plot it and the cost of removing it."""

from ._audit import BiasAudit, audit_bias
from ._bias_display import BiasDisplay
from ._hans_display import HansDisplay
from ._tradeoff_display import TradeoffDisplay

__all__ = ["BiasAudit", "BiasDisplay", "HansDisplay", "TradeoffDisplay", "audit_bias"]
