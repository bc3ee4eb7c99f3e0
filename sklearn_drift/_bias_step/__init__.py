"""The bias step, which algorithms, audit, scorer and displays all take through ``BiasOffsets``."""

from ._labels import (
    check_bias_proba,
    check_column_labels,
    check_groups,
    check_label_types,
    check_predictions,
    distinct,
    unmatched,
)
from ._offsets import BiasOffsets
from ._priors import NOTHING_EXPLAINED, inverse_ratios, log_losses, useful_strength
from ._sources import bias_input, check_bias, is_precomputed, saw_x_bias
