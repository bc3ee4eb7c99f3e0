"""The bias step, which algorithms, audit, scorer and displays all take through ``BiasOffsets``."""

from ._bins import check_target, is_continuous, quantile_bins
from ._labels import (
    check_bias_proba,
    check_column_labels,
    check_groups,
    check_label_types,
    check_predictions,
    distinct,
    unmatched,
)
from ._offsets import (
    NOTHING_EXPLAINED,
    BiasOffsets,
    as_applied,
    bias_proba,
    fit_bias,
    held_out_proba,
    if_of_use,
    saw_x_bias,
    step_from_format_1,
)
from ._priors import inverse_ratios, log_losses, useful_strength
from ._sources import bias_input, check_bias, is_precomputed
