"""How offsets, weights and labels reach each kind of inner model."""

from ._fit import check_before_fit, fit_inner, seeded_clone
from ._kinds import (
    final_step,
    is_own_neural,
    needs_encoded_labels,
    probability_labels,
    require_offset,
    require_weights,
    takes_validation,
)

__all__ = [
    "check_before_fit",
    "final_step",
    "fit_inner",
    "is_own_neural",
    "needs_encoded_labels",
    "probability_labels",
    "require_offset",
    "require_weights",
    "seeded_clone",
    "takes_validation",
]
