"""What the ``bias`` argument stands for: a model to fit, a frozen one, or probabilities."""

from dataclasses import dataclass
from typing import Any

from .._validation import check_same_length, n_rows
from ..bias import as_bias_model


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """A bias step that is done, as the ``bias`` of several algorithms that fit the same rows."""

    step: Any  # a fitted BiasOffsets

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """So that an algorithm can see which kind of target the bias model takes."""
        return {"bias": self.step.bias}


def is_precomputed(bias: Any) -> bool:
    return isinstance(bias, str) and bias == "precomputed"


def check_bias(bias: Any) -> Any:
    """Return "precomputed", or a classifier."""
    return bias if is_precomputed(bias) else as_bias_model(bias)


def bias_input(bias: Any, X: Any, X_bias: Any, hint: str = "") -> Any:
    """Return what the bias model is to see."""
    if X_bias is not None:
        check_same_length(n_rows(X), X_bias, "X_bias")
        return X_bias
    if is_precomputed(bias):
        raise ValueError(f'With bias="precomputed", pass the probabilities as X_bias.{hint}')
    return X
