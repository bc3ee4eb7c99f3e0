"""The bias step, which algorithms, audit, scorer and displays all take through ``BiasOffsets``."""

from ._labels import (
    check_bias_proba,
    check_column_labels,
    check_groups,
    check_predictions,
    distinct,
    unmatched,
)
from ._offsets import (
    BiasOffsets,
    bias_proba,
    fit_bias,
    held_out_proba,
    keeping_prior,
    saw_x_bias,
    step_from_format_1,
)
from ._sources import bias_input, check_bias, is_precomputed
