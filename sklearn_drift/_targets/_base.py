"""The interface of a kind of target, after scikit-learn's links and losses."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

# Low enough that a row which the bias model is sure of gives no gradient, even to Adam.
PROBABILITY_FLOOR = 1e-12


class Predictions(NamedTuple):
    """A model's decisions for some rows, and its probabilities if it has any."""

    target: Any
    decided: np.ndarray
    proba: Any = None


class Target(ABC):
    """A kind of ``y``. It is never pickled: an estimator keeps ``name`` and its ``classes_``."""

    name: ClassVar[str]
    description: ClassVar[str]  # for the error of an estimator that cannot take this kind
    taken_by: ClassVar[str]
    default_scoring: ClassVar[str] = "accuracy"
    one_class_a_row: ClassVar[bool] = False  # from a set of classes that all rows share
    is_multi_label: ClassVar[bool] = False
    is_continuous: ClassVar[bool] = False
    has_options: ClassVar[bool] = False  # so that a column means something else in each row
    # The phrases of pages and plots that differ by kind. A kind overrides some.
    wording: ClassVar[dict[str, Any]] = {
        "amount": "{points:z,.0f} points",
        "pull": (
            "The probability of \u201c{toward}\u201d is {amount} higher on rows with it than on "
            "{others} without."
        ),
        "axis": "Pull: the extra probability on rows with the cue",
        "against": "On rows with it that are not \u201c{toward}\u201d",
        "errs": "is wrong",
        "others": "similar rows without it",
        "constant": "{answer}",
        "accuracy": "The share of rows that are predicted right.",
    }

    @classmethod
    @abstractmethod
    def read(cls, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        """Return the target of these rows, and their checked ``y``."""

    def check(self, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        """As ``read``, for further rows of a target that is known."""
        return self, self.read(X, y, name, of)[1]

    def on(self, X: Any) -> Self:
        """The target of new rows that have no ``y``."""
        return self

    def take(self, positions: np.ndarray) -> Self:
        """The target of some of the rows."""
        return self

    def seen_in(self, y: np.ndarray) -> Self:
        """The target of a model that is fitted on these rows alone, which may lack a class."""
        return self

    def as_given(self, y: np.ndarray) -> Any:
        """``y`` in a form from which one of our estimators reads this same target."""
        return y

    @classmethod
    def refusal(cls, who: str) -> ValueError:
        return ValueError(f"{who} cannot take {cls.description}. Use {cls.taken_by}.")

    # Evaluation. A unit is a row, or in choices an option.

    @classmethod
    @abstractmethod
    def of_output(cls, X: Any, output: np.ndarray, names: Any) -> Self:
        """The target of a model's output, when there is no ``y``."""

    @abstractmethod
    def predictions(self, X: Any, decided: Any, proba: Any, names: Any, source: str) -> Predictions:
        """Check a model's outputs, one of which may be None. ``names`` labels the columns."""

    def at_threshold(self, found: Predictions, threshold: Any) -> Predictions:
        raise ValueError(f"threshold needs two classes or several labels, not {self.description}.")

    @property
    @abstractmethod
    def directions(self) -> list[Any]:
        """The ways in which a model can lean."""

    @abstractmethod
    def scores(self, found: Predictions) -> np.ndarray:
        """For each unit, a column for each direction, which rises as the model leans that way."""

    @abstractmethod
    def shift(self, before: Predictions, after: Predictions) -> np.ndarray:
        """How far each row's prediction has moved."""

    @abstractmethod
    def miss(self, found: Predictions, y: np.ndarray) -> np.ndarray:
        """How far off each row's prediction is."""

    def wrong(self, decided: np.ndarray, y: np.ndarray, toward: int | None = None) -> np.ndarray:
        """Which rows are errors; with ``toward``, those that count in that direction."""
        return decided != y

    def against(self, y: np.ndarray, carries: np.ndarray, toward: int | None) -> tuple[Any, ...]:
        """For a cue in some units: the rows to compare, those that go against it, and strata."""
        return np.ones(len(y), bool), carries, np.zeros(len(y), int)

    @abstractmethod
    def constant(self, y: np.ndarray, weight: np.ndarray) -> Predictions:
        """The best answer of a model that sees nothing of the rows, for one row."""

    def owners(self) -> np.ndarray | None:
        """The row of each unit, if a row has several."""
        return None

    def never_predicted(self, decided: np.ndarray, y: np.ndarray) -> list[Any]:
        return []

    @abstractmethod
    def described(self, y: np.ndarray) -> str:
        """A sentence on what these rows' ``y`` holds."""

    def readable(self, y: np.ndarray) -> list[Any]:
        """Each row's answer, as a person would read it."""
        return list(y)
