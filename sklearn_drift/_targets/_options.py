"""A choice among each row's own options, under a softmax over those."""

import random
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

import numpy as np
import pandas as pd

from .._validation import check_same_length
from ._base import Predictions
from ._choices import read_choices
from ._softmax import Softmax, floor


@dataclass(frozen=True, eq=False)
class Options(Softmax):
    """``classes`` is 0, 1, 2, ..., and ``counts`` each row's number of options.

    Past a row's last option, its probabilities and offsets are 0 and its raw scores ``-inf``.
    """

    counts: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    name = "options"
    has_options = True
    wording = Softmax.wording | {
        "pull": "Such an option is {toward} {amount} more often than another in its row.",
        "against": "Where the right answer goes against it",
        "others": "the other rows",
        "shares": "Position of the right option",
        "constant": "option {answer}",
    }
    noun = "option"
    description = "a choice among options"
    taken_by = (
        "ResidualFitClassifier, SubtractBiasClassifier or ReweightClassifier, with OptionStyle or "
        "LinearChoice as the bias model, and LinearChoice or BertChoice as the main model"
    )

    @classmethod
    def of(cls, counts: np.ndarray) -> Self:
        return cls(np.arange(counts.max(initial=0)), counts)

    @classmethod
    def read(cls, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        counts = read_choices(X, of).counts
        check_same_length(len(counts), y, name, of)
        indices = np.asarray(y, dtype=object).reshape(len(counts), -1)
        for row, ((index, *more), count) in enumerate(zip(indices, counts, strict=True)):
            if not more and pd.isna(index):
                raise ValueError(f"Row {row} of {name} is missing, as for a tie. Drop such rows.")
            if more or not isinstance(index, Real | np.bool_) or index not in range(count):
                raise ValueError(
                    f"Row {row} of {name} is {indices[row].squeeze()}, but must be the index of "
                    f"one of its {count} options, from 0 to {count - 1}. Drop rows that are ties."
                )
        return cls.of(counts), indices[:, 0].astype(np.int64)

    def check(self, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        return self.read(X, y, name, of)

    def on(self, X: Any) -> Self:
        return self.of(read_choices(X).counts)

    def like(self, proba: np.ndarray) -> Self:
        return type(self)(np.arange(proba.shape[1]), np.count_nonzero(proba, axis=1))

    def take(self, positions: np.ndarray) -> Self:
        return self.of(self.counts[positions])

    @property
    def mask(self) -> np.ndarray:
        return self.classes < self.counts[:, None]

    def spread(self, scores: np.ndarray) -> np.ndarray:
        """Lay out one score for each option as raw scores."""
        raw = np.full(self.mask.shape, -np.inf)
        raw[self.mask] = scores
        return raw

    def check_trainable(self, y: np.ndarray) -> None:
        if len(self.classes) < 2:
            raise ValueError("There is nothing to fit: no row of X has two options or more.")

    def answers(self, y: np.ndarray) -> np.ndarray:
        """cross_val_predict fails if ``classes_`` goes on past the last position in ``y``."""
        return self.classes[: y.max(initial=1) + 1]

    def learnable(self, y: np.ndarray) -> bool:
        return len(y) > 0

    def peers(self, y: np.ndarray) -> np.ndarray:
        """An option is known by being right or wrong, and not by its position."""
        return (2 * self.counts[:, None] + self.indicator(y)) * self.mask

    def encode(self, y: np.ndarray, name: str = "y") -> np.ndarray:
        return y

    def baseline(self, frequencies: np.ndarray, n_samples: int) -> np.ndarray:
        """Equal odds, since an option's position is a shortcut only to a model that is told it."""
        return self.mask / self.counts[:, None]

    def floor(self, proba: np.ndarray) -> np.ndarray:
        return floor(proba) * self.mask

    def offsets(self, proba: np.ndarray) -> np.ndarray:
        return np.where(proba > 0, self.link(proba), 0)

    def centre(self, raw: np.ndarray) -> np.ndarray:
        return (raw - raw.mean(axis=1, keepdims=True, where=self.mask)) * self.mask

    def decide(self, proba: np.ndarray, X: Any = None) -> np.ndarray:
        """A hash of the texts breaks ties, so that no metric credits an option's position."""
        if not len(proba):
            return np.zeros(0, np.int64)
        best, decided = proba == proba.max(axis=1, keepdims=True), proba.argmax(axis=1)
        if X is not None and len(tied := np.flatnonzero(best.sum(axis=1) > 1)):
            _, texts, counts = read_choices(X)
            for row, end in zip(tied, counts.cumsum()[tied], strict=True):
                options = texts[end - counts[row] : end]
                places = sorted(np.flatnonzero(best[row]), key=options.__getitem__)
                decided[row] = random.Random(ascii(sorted(options))).choice(places)
        return decided

    def accuracy(self, model: Any, X: Any, y: np.ndarray, weight: Any, **params: Any) -> float:
        return float(np.average(self.credit(model.predict_proba(X, **params), y), weights=weight))

    def strata(self, y: np.ndarray) -> np.ndarray:
        return np.zeros_like(y)

    def check_proba(self, proba: Any, name: str) -> np.ndarray:
        values = self._trimmed(proba)
        if values.shape == self.mask.shape and (strays := (values * ~self.mask).any(axis=1)).any():
            raise ValueError(f"Row {strays.argmax()} of {name} must be 0 past its last option.")
        return super().check_proba(values, name)

    def check_offset(self, offset: Any, n_samples: int, name: str = "offset") -> np.ndarray | None:
        return (
            None if offset is None else super().check_offset(self._trimmed(offset), n_samples, name)
        )

    def select(self, predicted: Any, labels: Any, role: str) -> np.ndarray:
        return self.check_proba(predicted, f"The {role} model's output")

    def align(self, predicted: Any, labels: Any, frequencies: np.ndarray) -> np.ndarray:
        return self.select(predicted, labels, "bias")

    def auc(self, proba: np.ndarray, y: np.ndarray) -> float:
        """How often the right option outscores a wrong one of its row."""
        lead = self.gold(proba, y)[:, None] - proba
        return np.mean(np.sign(lead[self.mask & ~self.indicator(y)]) + 1) / 2

    @classmethod
    def of_output(cls, X: Any, output: np.ndarray, names: Any) -> Self:
        return cls.of(read_choices(X).counts)

    def predictions(self, X: Any, decided: Any, proba: Any, names: Any, source: str) -> Predictions:
        if proba is None:
            return Predictions(self, self.read(X, decided, source)[1])
        proba = self._trimmed(np.column_stack([1 - proba, proba]) if proba.ndim == 1 else proba)
        self.check_proba(proba, source)
        return Predictions(self, self.decide(proba, X), proba)

    @property
    def directions(self) -> list[Any]:
        return ["chosen", "rejected"]

    def scores(self, found: Predictions) -> np.ndarray:
        return self.outcome(found)[self.mask][:, None] * [1, -1]

    def against(self, y: np.ndarray, carries: np.ndarray, toward: int | None) -> tuple[Any, ...]:
        by_row = self.spread(carries) > 0
        right, exposed = self.gold(by_row, y), by_row.any(axis=1)
        if toward is not None:
            exposed = right if toward else exposed & ~right
        return np.ones(len(y), bool), exposed, self.counts

    def owners(self) -> np.ndarray:
        return self.mask.nonzero()[0]

    def mistaken(self, y: np.ndarray) -> np.ndarray:
        return (y + 1) % self.counts

    def _trimmed(self, values: Any) -> np.ndarray:
        """A fold's rows may have fewer options than those that the values were made for."""
        values = np.asarray(values, dtype=np.float64)
        return values[:, : len(self.classes)] if values.ndim == 2 else values


def chooses(model: Any) -> bool:
    """Whether a model of choices is, or is anywhere within, ``model``."""
    if isinstance(model, list | tuple):
        return any(map(chooses, model))
    if isinstance(model, type) or not hasattr(model, "get_params"):
        return False
    own = getattr(type(model), "_kinds", None) == (Options,)
    return own or chooses(list(model.get_params(deep=False).values()))
