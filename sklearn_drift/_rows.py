"""Labelled rows on their way to an inner model."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ._validation import check_labels, check_weights, encode_labels, n_rows, take_rows


@dataclass(frozen=True)
class Rows:
    """``X`` with all that must stay in step with it. ``columns`` holds the rest, by name."""

    X: Any
    y: np.ndarray
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def checked(cls, X: Any, y: Any, sample_weight: Any = None) -> "Rows":
        return cls(X, check_labels(y, n_rows(X)), check_weights(sample_weight, n_rows(X)))

    def take(self, positions: np.ndarray) -> "Rows":
        values = self.X, self.y, self.weight, self.offset
        taken: list[Any] = [v if v is None else take_rows(v, positions) for v in values]
        taken.append({name: column[positions] for name, column in self.columns.items()})
        return Rows(*taken)

    def weight_or_ones(self) -> np.ndarray:
        return np.ones(len(self.y)) if self.weight is None else self.weight

    def at_full_weight(self) -> "Rows":
        """Raise weights whose mean is under 1, beside which a model's penalty would be large."""
        if self.weight is None or (mean := self.weight[self.weight > 0].mean()) >= 1:
            return self
        return replace(self, weight=self.weight / mean)

    def is_plain(self) -> bool:
        """Whether there is nothing but ``X`` and ``y``, so that a model may drop or add rows."""
        return self.weight is None and self.offset is None and not self.columns

    def frequencies(self, classes: np.ndarray) -> np.ndarray:
        totals = np.bincount(encode_labels(self.y, classes), self.weight, minlength=len(classes))
        return totals / totals.sum()
