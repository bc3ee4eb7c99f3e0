"""Reports for challenge sets, and scores that do not reward a shortcut."""

from ._groups import worst_group_accuracy
from ._hans import collapse_to_entailment, hans_report
from ._scorer import DebiasedScorer, make_debiased_scorer
from ._weights import debiasing_weights

__all__ = [
    "DebiasedScorer",
    "collapse_to_entailment",
    "debiasing_weights",
    "hans_report",
    "make_debiased_scorer",
    "worst_group_accuracy",
]
