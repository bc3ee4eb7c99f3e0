"""Several labels a row, each under its own sigmoid."""

from collections.abc import Iterator, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from scipy.special import expit, logit

from .._validation import check_same_length, column_names, n_rows
from ._base import PROBABILITY_FLOOR, Predictions
from ._classes import Classes
from ._discrete import Discrete

_ONE_LABEL = Classes(np.array([0, 1]))


class Labels(Discrete):
    """``classes`` holds the names of a frame's columns, or else 0, 1, 2, ..."""

    name = "labels"
    noun = "label"
    description = "several labels a row"
    taken_by = (
        "ResidualFitClassifier or SubtractBiasClassifier, around OffsetLogisticRegression, "
        "XGBClassifier or BertNLI; or fit one label at a time"
    )
    is_multi_label = True
    wording = Discrete.wording | {
        "errs": "gives that label",
        "shares": "Rows with each label",
        "constant": "each label's commoner value",
        "accuracy": "The share of rows with all labels right; if debiased or by label, of labels.",
    }

    @classmethod
    def read(cls, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        check_same_length(n_rows(X, of), y, name, of)
        names = column_names(y)
        if names is not None and len(set(names)) < len(names):
            raise ValueError(f"{name} must name each label once, but has the columns {names}.")
        if names is not None:
            y = np.column_stack([np.asarray(y[each]) for each in names])
        elif issparse(y):
            y = y.toarray()
        cells = np.asarray(y if isinstance(y, np.ndarray) and y.ndim > 1 else list(y), dtype=object)
        valid = pd.DataFrame(cells).isin([0, 1]).all(axis=1).to_numpy()
        if cells.ndim != 2 or not valid.all():
            raise ValueError(
                f"With several labels a row, {name} must be a matrix of 0 and 1 with a column for "
                f"each label, but row {valid.argmin()} is {cells[valid.argmin()]!s:.80}. "
                "MultiLabelBinarizer makes one from lists of labels."
            )
        return cls(pd.Index(names or range(cells.shape[1])).to_numpy()), cells.astype(np.int64)

    def check(self, X: Any, y: Any, name: str = "y", of: str = "X") -> tuple[Self, np.ndarray]:
        given, matrix = self.read(X, y, name, of)
        by_position = column_names(y) is None and len(given.classes) == len(self.classes)
        return self, matrix if by_position else matrix[:, self._columns_in(given.classes, name)]

    def as_given(self, y: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(y, columns=self.classes)

    def check_trainable(self, y: np.ndarray) -> None:
        if not len(y):
            raise ValueError("There is nothing to fit: X has 0 samples.")

    def learnable(self, y: np.ndarray) -> np.ndarray:
        return np.logical_and(y.any(axis=0), ~y.all(axis=0))

    def encode(self, y: np.ndarray, name: str = "y") -> np.ndarray:
        return y

    def indicator(self, y: np.ndarray) -> np.ndarray:
        return y

    def floor(self, proba: np.ndarray) -> np.ndarray:
        return proba.clip(PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)

    def link(self, proba: np.ndarray) -> np.ndarray:
        return logit(self.floor(proba))

    def inverse(self, raw: np.ndarray) -> np.ndarray:
        return expit(raw)

    def centre(self, raw: np.ndarray) -> np.ndarray:
        return raw

    def decide(self, proba: np.ndarray, X: Any = None) -> np.ndarray:
        return (proba > 0.5).astype(np.int64)

    def losses(self, raw: np.ndarray, y: np.ndarray) -> np.ndarray:
        return (np.logaddexp(0, raw) - y * raw).sum(axis=1)

    def strata(self, y: np.ndarray) -> np.ndarray:
        """Each row's rarest label, so that a rare one is spread over the folds."""
        rarest_first = y[:, np.argsort(y.sum(axis=0), kind="stable")]
        return np.where(y.any(axis=1), rarest_first.argmax(axis=1) + 1, 0)

    def check_proba(self, proba: Any, name: str) -> np.ndarray:
        values = self.in_column_order(proba, name)
        if not (valid := ((values >= 0) & (values <= 1)).all(axis=1)).all():
            raise ValueError(
                f"{name} must hold a probability from 0 to 1 for each label, but row "
                f"{valid.argmin()} is {values[valid.argmin()].tolist()}. For logits, pass "
                "scipy.special.expit(logits)."
            )
        return self.floor(values)

    def select(self, predicted: Any, labels: Any, role: str) -> np.ndarray:
        if isinstance(labels, list):  # as forests have it: the classes of each label
            labels = np.arange(len(labels))
        elif np.array_equal(labels, [0, 1]):  # as XGBoost has it: the values of every label
            labels = np.arange(np.shape(predicted)[1])
        return np.asarray(predicted, float)[:, self._columns_in(labels, f"The {role} model")]

    def parts(self, y: np.ndarray, proba: np.ndarray) -> Iterator[tuple[Any, Any, np.ndarray]]:
        for label, column in zip(y.T, proba.T, strict=True):
            yield _ONE_LABEL, label, np.column_stack([1 - column, column])

    def from_parts(self, values: list[Any]) -> np.ndarray:
        return np.stack([each[..., -1] for each in values], axis=-1)

    def by_part(self, values: Any) -> np.ndarray:
        return np.resize(values, len(self.classes))

    @classmethod
    def of_output(cls, X: Any, output: np.ndarray, names: Any) -> Self:
        is_named = not isinstance(names, list) and np.shape(names) == output.shape[-1:]
        return cls(names if is_named else np.arange(output.shape[-1]))

    def predictions(self, X: Any, decided: Any, proba: Any, names: Any, source: str) -> Predictions:
        if np.ndim(decided if proba is None else proba) < 2:
            raise ValueError(f"y has several labels a row, so {source} needs a column for each.")
        decided, proba = (
            each if each is None or names is None else self.select(each, names, "given")
            for each in (decided, proba)
        )
        if proba is not None:
            self.check_proba(proba, source)
        decided = self.decide(proba) if decided is None else self.check(X, decided, source)[1]
        return Predictions(self, decided, proba)

    def at_threshold(self, found: Predictions, threshold: Any) -> Predictions:
        if isinstance(threshold, Mapping | pd.Series):
            threshold = pd.Series(threshold, dtype=float).reindex(self.classes)
        each = np.asarray(threshold, dtype=float)
        if each.shape not in [(), self.classes.shape] or not ((each >= 0) & (each <= 1)).all():
            raise ValueError(
                f"threshold must be one probability, or one for each of {self.directions!r:.300}."
            )
        return found._replace(decided=1 * (found.proba >= each))

    def shift(self, before: Predictions, after: Predictions) -> np.ndarray:
        return abs(after.proba - before.proba).max(axis=1)

    def wrong(self, decided: np.ndarray, y: np.ndarray, toward: int | None = None) -> np.ndarray:
        return (decided != y).any(axis=1) if toward is None else (decided != y)[:, toward]

    def against(self, y: np.ndarray, carries: np.ndarray, toward: int | None) -> tuple[Any, ...]:
        if toward is None:
            return np.ones(len(y), bool), carries, self.strata(y)
        return y[:, toward] == 0, carries & (y[:, toward] == 0), np.zeros(len(y), int)

    def mistaken(self, y: np.ndarray) -> np.ndarray:
        return 1 - y

    def readable(self, y: np.ndarray) -> list[Any]:
        return [tuple(self.classes[row > 0].tolist()) for row in y]

    def _columns_in(self, theirs: np.ndarray, owner: str) -> list[int]:
        """Where our labels are among theirs: by name if both have names, else by position."""
        ours, others = self.classes.tolist(), theirs.tolist()
        lacks_names = any(each == list(range(len(each))) for each in (ours, others))
        if set(ours) == set(others) or (set(ours) < set(others) and not lacks_names):
            return [others.index(label) for label in ours]
        if lacks_names and len(ours) == len(others):
            return list(range(len(ours)))
        raise ValueError(f"{owner} has the labels {others!r:.300}, and needs {ours!r:.300}.")


def is_matrix(y: Any) -> bool:
    """Whether each row has several values. A single column holds classes."""
    shape: Any = getattr(y, "shape", ())
    if len(shape) > 1:
        return shape[1] > 1
    rows = y if np.iterable(y) else ()
    are_lists = isinstance(next(iter(rows), None), list | tuple | np.ndarray)
    return are_lists and any(np.size(row) != 1 for row in rows)
