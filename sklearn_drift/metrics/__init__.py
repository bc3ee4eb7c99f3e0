"""Reports for challenge sets, and scores that do not reward a shortcut."""

from ._by_label import ByLabel as ByLabel
from ._checks import check_bias_proba as check_bias_proba
from ._checks import check_predictions as check_predictions
from ._excess import excess_false_positives
from ._groups import read_slices as read_slices
from ._groups import slice_report, worst_group_accuracy
from ._hans import collapse_to_entailment, hans_report
from ._scorer import DebiasedScorer, make_debiased_scorer
from ._scorer import weights_and_scoring as weights_and_scoring
from ._scorer import with_x_bias as with_x_bias
from ._weights import debiasing_weights
from ._weights import weigh_rows as weigh_rows

__all__ = [
    "DebiasedScorer",
    "collapse_to_entailment",
    "debiasing_weights",
    "excess_false_positives",
    "hans_report",
    "make_debiased_scorer",
    "slice_report",
    "worst_group_accuracy",
]
