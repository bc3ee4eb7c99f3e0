"""Checking what removing a shortcut gained and cost."""

from ._compare import compare_models
from ._comparison import ModelComparison
from ._gains import gains
from ._metrics import Metric, Scores
from ._models import request_for
from ._predictions import compare_predictions
from ._rehearsal import methods_read
from ._replay import aligned_output, labels_of, replay_of
from ._thresholds import Margin, log_probabilities
from ._warnings import Caught, caught, one_of_each, postponed, show
