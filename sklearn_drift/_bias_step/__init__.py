"""The bias step, which the algorithms, the audit, the scorer and the displays all take."""

from ._folds import CrossFit, default_splitter
from ._lean import size_of_the_lean, within_labels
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
from ._shortcut import Place, Shortcut
from ._sources import CrossFitted, bias_input, check_bias, is_precomputed
