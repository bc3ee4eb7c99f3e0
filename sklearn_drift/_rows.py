"""Labelled rows on their way to an inner model."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ._targets import Classes, Number, Target
from ._validation import check_weights, refuse_torch_dataset, take_rows


@dataclass(frozen=True)
class Rows:
    """``X`` with all that must stay in step with it. ``columns`` holds the rest, by name."""

    X: Any
    y: np.ndarray
    target: Any  # a Target; all but a Number are Discrete
    weight: np.ndarray | None = None
    offset: np.ndarray | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def checked(
        cls, X: Any, y: Any, weight: Any = None, kind: type[Target] = Classes, name: str = "y"
    ) -> "Rows":
        refuse_torch_dataset(X)
        target, y = kind.read(X, y, name)
        return cls(X, y, target, check_weights(weight, len(y)))

    def validation(self, X_val: Any, y_val: Any) -> "Rows":
        """Held-out rows of the same target."""
        if X_val is None or y_val is None:
            raise ValueError("Validation needs both X_val and y_val.")
        target, y_val = self.target.check(X_val, y_val, "y_val", "X_val")
        return Rows(X_val, y_val, target)

    def take(self, positions: np.ndarray) -> "Rows":
        X, y, weight, offset = (
            None if values is None else take_rows(values, positions)
            for values in (self.X, self.y, self.weight, self.offset)
        )
        columns = {name: column[positions] for name, column in self.columns.items()}
        return Rows(X, np.asarray(y), self.target.take(positions), weight, offset, columns)

    def binned(self, n_bins: int) -> tuple["Rows", np.ndarray]:
        """A continuous target as the classes that a bias model predicts, and the bins' edges."""
        bins, edges = Number.bins(self.y, n_bins, self.weight)
        return replace(self, y=bins, target=Classes(np.unique(bins))), edges

    def parts(self, proba: np.ndarray) -> Iterator[tuple["Rows", np.ndarray]]:
        """The rows and their probabilities; with several labels a row, those of each label."""
        for target, y, part in self.target.parts(self.y, proba):
            yield replace(self, y=y, target=target), part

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

    def frequencies(self) -> np.ndarray:
        return self.target.frequencies(self.y, self.weight)

    def baseline(self) -> np.ndarray:
        return self.target.baseline(self.frequencies(), len(self.y))
