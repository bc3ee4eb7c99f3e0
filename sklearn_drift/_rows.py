"""Labelled rows on their way to an inner model."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from ._validation import take_rows


@dataclass(frozen=True)
class Rows:
    """``X`` with everything that must stay in step with it."""

    X: Any
    y: np.ndarray
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    soft_targets: np.ndarray | None = None

    def take(self, positions: np.ndarray) -> "Rows":
        values = (getattr(self, field.name) for field in fields(self))
        taken: list[Any] = [None if v is None else take_rows(v, positions) for v in values]
        return Rows(*taken)

    def weight_or_ones(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weight is None else self.weight
