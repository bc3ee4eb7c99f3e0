"""The rows of a search."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._rows import Rows
from .._validation import take_rows

N_BINS = 10  # of a continuous target, as in ReweightRegressor


@dataclass(frozen=True)
class Data:
    """``groups`` are numbers, or None."""

    rows: Rows
    X_bias: Any
    groups: Any

    @property
    def seen(self) -> Any:
        """What the bias model sees."""
        return self.rows.X if self.X_bias is None else self.X_bias

    def take(self, positions: np.ndarray) -> "Data":
        X_bias = None if self.X_bias is None else take_rows(self.X_bias, positions)
        groups = None if self.groups is None else self.groups[positions]
        return Data(self.rows.take(positions), X_bias, groups)

    def for_training(self, positions: np.ndarray) -> "Data":
        """The rows of a fold, whose target may lack a rare class."""
        fold = self.take(positions)
        return replace(fold, rows=replace(fold.rows, target=fold.rows.target.seen_in(fold.rows.y)))

    def for_bias_model(self) -> Rows:
        """The rows as it sees them, with a continuous target in bins."""
        rows = replace(self.rows, X=self.seen)
        return rows.binned(N_BINS)[0] if rows.target.is_continuous else rows

    def strata(self) -> np.ndarray:
        rows = self.for_bias_model()
        return rows.target.strata(rows.y)
