"""Plots in the style of scikit-learn's displays."""

from ._bias_display import BiasDisplay
from ._hans_display import HansDisplay
from ._tradeoff_display import TradeoffDisplay
