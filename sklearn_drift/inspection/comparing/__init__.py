"""Checking what removing a shortcut gained and cost."""

from ._compare import compare_models
from ._comparison import ModelComparison
from ._predictions import compare_predictions
from ._thresholds import Margin, log_probabilities
