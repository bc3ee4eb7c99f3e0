"""What the kinds of target that are predicted by probabilities share."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score

from .._validation import column_names
from ._base import Predictions, Target

_MOST_SHARES = 10


@dataclass(frozen=True, eq=False)
class Discrete(Target):
    """A target that is predicted by probabilities, with a column for each of ``classes``.

    Raw scores are what offsets are added to: log-probabilities, or log-odds.
    """

    classes: np.ndarray
    noun: ClassVar[str]  # what one column stands for

    @abstractmethod
    def check_trainable(self, y: np.ndarray) -> None:
        """Refuse rows from which nothing can be learned."""

    @abstractmethod
    def learnable(self, y: np.ndarray) -> Any:
        """Whether a model can learn from ``y``; with several labels a row, for each label."""

    @abstractmethod
    def encode(self, y: np.ndarray, name: str = "y") -> np.ndarray:
        """Each row's column; for several labels a row, the 0/1 matrix."""

    @abstractmethod
    def indicator(self, y: np.ndarray) -> np.ndarray:
        """The probabilities of a model that is always right."""

    @abstractmethod
    def floor(self, proba: np.ndarray) -> np.ndarray:
        """Keep probabilities far enough from 0 that their raw scores are finite."""

    @abstractmethod
    def link(self, proba: np.ndarray) -> np.ndarray:
        """Probabilities to raw scores."""

    @abstractmethod
    def inverse(self, raw: np.ndarray) -> np.ndarray:
        """Raw scores to probabilities."""

    @abstractmethod
    def centre(self, raw: np.ndarray) -> np.ndarray:
        """Finite raw scores, less any part that does not change the probabilities."""

    @abstractmethod
    def decide(self, proba: np.ndarray, X: Any = None) -> np.ndarray:
        """Probabilities to predictions, in the form of ``y``. ``X`` breaks ties among options."""

    @abstractmethod
    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Each row's log loss."""

    @abstractmethod
    def strata(self, y: np.ndarray) -> np.ndarray:
        """A number for each row, which folds and draws keep in proportion."""

    @abstractmethod
    def check_proba(self, proba: Any, name: str) -> np.ndarray:
        """Check probabilities that a user gave, and return them floored, in our column order."""

    @abstractmethod
    def select(self, predicted: Any, labels: Any, role: str) -> np.ndarray:
        """Our columns of what a model predicted, given its own ``classes_``."""

    def answers(self, y: np.ndarray) -> np.ndarray:
        """The ``classes_`` of a classifier that is fitted on ``y``."""
        return self.classes

    def accuracy(self, model: Any, X: Any, y: np.ndarray, weight: Any, **params: Any) -> float:
        return accuracy_score(y, model.predict(X, **params), sample_weight=weight)

    def frequencies(self, y: np.ndarray, weight: np.ndarray | None) -> np.ndarray:
        """The mean of each column of ``indicator``."""
        return np.average(self.indicator(y), axis=0, weights=weight)

    def baseline(self, frequencies: np.ndarray, n_samples: int) -> np.ndarray:
        """The probabilities of a model that sees nothing of the rows."""
        return self.floor(np.tile(frequencies, (n_samples, 1)))

    def align(self, predicted: Any, labels: Any, frequencies: np.ndarray) -> np.ndarray:
        """A bias model's output as floored probabilities of our columns."""
        return self.check_proba(self.select(predicted, labels, "bias"), "The bias model's output")

    def offsets(self, proba: np.ndarray) -> np.ndarray:
        """Raw scores that are all finite."""
        return self.link(proba)

    def divide(self, proba: np.ndarray, prior: np.ndarray) -> np.ndarray:
        """What the probabilities say beyond ``prior``."""
        return self.floor(self.inverse(self.link(proba) - self.link(prior)))

    def parts(self, y: np.ndarray, proba: np.ndarray) -> Iterator[tuple[Any, Any, np.ndarray]]:
        """The target, encoded ``y`` and probabilities of each softmax within the whole."""
        yield replace(self, classes=np.arange(len(self.classes))), self.encode(y), proba

    def from_parts(self, values: list[Any]) -> np.ndarray:
        """Join what was found for each part, with a last axis for the part's own columns."""
        return values[0]

    def by_part(self, values: Any) -> Any:
        """One number for each part, as users see it: a float, or an array with one a label."""
        return float(np.ravel(values)[0])

    def like(self, proba: np.ndarray) -> Self:
        """The target of the rows that have these floored probabilities."""
        return self

    def check_offset(self, offset: Any, n_samples: int, name: str = "offset") -> np.ndarray | None:
        if offset is None:
            return None
        offset, shape = np.asarray(offset, dtype=np.float64), (n_samples, len(self.classes))
        if offset.shape != shape:
            raise ValueError(
                f"{name} has shape {offset.shape}, expected {shape}: a row for each sample and a "
                f"column for each {self.noun}, in the order {self.classes.tolist()}."
            )
        if len(bad := np.flatnonzero(~np.isfinite(offset).all(axis=1))):
            raise ValueError(
                f"{name} must be finite, but row {bad[0]} is {offset[bad[0]].tolist()}. If it "
                "holds log-probabilities, clip the probabilities above 0 first."
            )
        return offset

    @property
    def directions(self) -> list[Any]:
        return self.classes.tolist()

    def scores(self, found: Predictions) -> np.ndarray:
        return self.outcome(found)

    def outcome(self, found: Predictions) -> np.ndarray:
        """The probabilities, or else the decisions as 0 and 1."""
        return self.indicator(found.decided).astype(float) if found.proba is None else found.proba

    def miss(self, found: Predictions, y: np.ndarray) -> np.ndarray:
        return abs(self.outcome(found) - self.indicator(y)).max(axis=1)

    def constant(self, y: np.ndarray, weight: np.ndarray) -> Predictions:
        shares = self.frequencies(y, weight)[None]
        return Predictions(self, self.decide(shares), shares)

    def never_predicted(self, decided: np.ndarray, y: np.ndarray) -> list[Any]:
        lacking = self.indicator(y).any(axis=0) & ~self.indicator(decided).any(axis=0)
        return [] if self.has_options else self.classes[lacking].tolist()

    def described(self, y: np.ndarray) -> str:
        shares = pd.Series(self.frequencies(y, None), self.classes)
        shown = shares[shares > 0].sort_values(ascending=False, kind="stable")
        listed = [
            f"{name} ({100 * share:.3g}%)" for name, share in shown.iloc[:_MOST_SHARES].items()
        ]
        rest = [f"and {len(shown) - len(listed)} more"] * (len(shown) > len(listed))
        return f"{self.wording['shares']}: {', '.join(listed + rest)}."

    def in_column_order(self, proba: Any, name: str) -> np.ndarray:
        """A frame's columns are matched by name, and an array's are taken to be in order."""
        columns, values = column_names(proba), np.asarray(proba, dtype=np.float64)
        classes = self.classes.tolist()
        if values.ndim != 2 or values.shape[1] != len(classes):
            raise ValueError(
                f"{name} has shape {values.shape}, but needs one column of probabilities for each "
                f"of the {self.name} {classes}."
            )
        given, wanted = list(map(str, columns or ())), list(map(str, classes))
        if set(given) == set(wanted):
            return values[:, [given.index(label) for label in wanted]]
        if columns not in (None, list(range(len(classes)))):
            raise ValueError(f"{name} has the columns {columns}. Name them {classes}.")
        return values
