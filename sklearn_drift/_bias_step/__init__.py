"""The bias step, which the algorithms, the audit, the scorer and the displays all take."""

from ._folds import CrossFit
from ._labels import (
    check_bias_proba,
    check_column_labels,
    check_label_types,
    check_predictions,
    distinct,
    unmatched,
)
from ._lean import safe_strength, size_of_the_lean
from ._offsets import (
    BiasOffsets,
    BiasScores,
    bias_scores,
    fit_to_labels,
    fit_to_lean,
    predict_bias,
    restore_from_format_1,
    saw_x_bias,
    strength_limit,
)
from ._priors import NOTHING_EXPLAINED, inverse_ratios, log_losses, useful_strength
from ._sources import bias_input, check_bias, is_precomputed
