"""One metric on one test set: its score on any of the rows, and how that varies."""

import copy
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from sklearn import config_context
from sklearn.exceptions import UndefinedMetricWarning
from sklearn.metrics import check_scoring, get_scorer

from ..._rows import Rows
from ..._targets import Classes
from ..._validation import take_rows
from ...metrics import ByLabel
from ._jackknife import Formula, Units, formula_for
from ._replay import Replay, positions
from ._warnings import caught

# Where y has one value, scikit-learn returns a number by convention, and not always with a warning.
_NEED_TWO_VALUES = ("average_precision", "matthews", "r2", "explained_variance", "d2_")
_FOR_CHOICES = ("accuracy", "neg_log_loss", "neg_brier_score")
_SCORER = type(get_scorer("accuracy"))


@dataclass(frozen=True, eq=False)
class Metric:
    name: Any
    scoring: Any  # a name or a callable; for several labels a row, it may be a ByLabel
    rows: Rows  # with the weights, if the score is debiased

    @classmethod
    def plain(cls, name: Any, scoring: Any, rows: Rows, by_label: bool = False) -> "Metric":
        """scikit-learn's metric, in the form that suits the kind of target."""
        check_scoring(scoring=scoring)
        is_named = isinstance(scoring, str)
        if rows.target.has_options and is_named and scoring not in _FOR_CHOICES:
            raise ValueError(
                f"For choices, scoring must be one of {_FOR_CHOICES} or a callable. {scoring!r} "
                "would take the options' positions for classes."
            )
        takes_whole_rows = not is_named or scoring == "accuracy" or scoring.endswith("_samples")
        if rows.target.is_multi_label and (by_label or not takes_whole_rows):
            weighted = replace(rows, weight=np.ones(rows.y.shape))
            return cls(name, ByLabel(scoring, rows.target.classes), weighted)
        return cls(name, scoring, rows)

    @property
    def is_by_label(self) -> bool:
        return isinstance(self.scoring, ByLabel)

    @property
    def known_as(self) -> str:
        """scikit-learn's name for the metric, or nothing for a callable."""
        scoring = self.scoring.scoring if self.is_by_label else self.scoring
        return scoring if isinstance(scoring, str) else ""

    @cached_property
    def scorer(self) -> Any:
        return check_scoring(scoring=self.scoring)

    def formula(self, run: Replay) -> tuple[str, Formula] | None:
        """The output that the metric reads and its closed form, if it has one."""
        if self.is_by_label and self.scoring.average == "weighted":
            return None
        found = formula_for(self.known_as, np.arange(2) if self.is_by_label else run.classes)
        if found is None:
            return None
        method, formula = found
        if method == "decision_function" and method not in run.outputs:
            method = "predict_proba"
        if self.known_as == "accuracy" and self.rows.target.has_options:  # to see the ties
            method = "predict_proba" if "predict_proba" in run.outputs else method
        if self.is_by_label:
            formula = partial(_by_label, formula, self.scoring.average)
        return method, formula


class Scores:
    """One run's score on any rows of a test set. It is NaN where the metric is undefined."""

    def __init__(self, metric: Metric, run: Replay) -> None:
        self.metric, self.closed_form = metric, metric.formula(run)
        self.y, self.run, self.target, self.credit = metric.rows.y, run, metric.rows.target, None
        if self.closed_form and metric.known_as == "accuracy" and "predict" not in run.outputs:
            proba, self.closed_form = run.outputs["predict_proba"], ("predict", self.closed_form[1])
            self.run = Replay({"predict": proba.argmax(axis=1)}, run.classes)
            self.credit = self.target.credit(proba, self.y)
        is_slow = metric.known_as and isinstance(self.y[0], str)  # scikit-learn is, with names
        if metric.rows.target.one_class_a_row and (self.closed_form or is_slow):
            self.y, outputs = positions(self.y, run.classes), dict(run.outputs)
            if "predict" in outputs:
                outputs["predict"] = positions(outputs["predict"], run.classes)
            self.run = Replay(outputs, np.arange(len(run.classes)))
        if self.target.one_class_a_row:
            self.target = Classes(self.run.classes)

    def of(self, run: Replay) -> "Scores":
        """The scores of another run, whose labels are coded as this one's are."""
        other = copy.copy(self)
        other.run, other.credit = run, None
        return other

    def weight(self, rows: np.ndarray) -> np.ndarray:
        given = self.metric.rows.weight
        return np.ones(len(rows)) if given is None else given[rows]

    def on(self, rows: np.ndarray, y: Any = None, predicted: Any = None) -> float:
        """The score, with other labels ``y`` or decisions ``predicted`` for these rows if given."""
        if self.closed_form:
            return self.without_each(rows, np.zeros(len(rows), int), y, predicted)[-1]
        y, run = self.y[rows] if y is None else y, self.run.take(rows)
        if predicted is not None:
            run.outputs["predict"] = predicted
        if self.metric.known_as.startswith(_NEED_TWO_VALUES) and (y == y[0]).all():
            return np.nan
        given = self.metric.rows
        if isinstance(self.metric.scorer, _SCORER) and (padded := self._padded(rows, y, run)):
            with suppress(TypeError):  # it takes no weights
                return self._call(*padded)
        X = rows
        if not self.metric.known_as:  # plain indexing saves a third of the time on small slices
            X = given.X[rows] if type(given.X) is np.ndarray else take_rows(given.X, rows)
        return self._call(run, X, y, None if given.weight is None else given.weight[rows])

    def without_each(
        self, rows: np.ndarray, units: np.ndarray, y: Any = None, predicted: Any = None
    ) -> np.ndarray:
        """The score without each unit in turn, and last with all. It needs a closed form."""
        assert self.closed_form
        method, formula = self.closed_form
        output = self.run.outputs[method][rows] if predicted is None else predicted
        with np.errstate(divide="ignore", invalid="ignore"):
            counted = Units(units, units.max() + 1, self.weight(rows))
            if self.credit is not None and y is None and predicted is None:
                return counted.means(self.credit[rows])
            return formula(self.y[rows] if y is None else y, output, counted)

    def _padded(self, rows: np.ndarray, y: np.ndarray, run: Replay) -> tuple[Any, ...] | None:
        """Add a row of no weight for each class, or a metric guesses which column is which."""
        if not self.metric.rows.target.one_class_a_row or "predict" in run.outputs:
            return None
        if len(set(y.tolist())) == len(run.classes):
            return None
        weight, extra = self.weight(rows), np.zeros(len(run.classes), int)
        run = run.take(np.r_[np.arange(len(y)), extra])
        return run, None, np.r_[y, run.classes], np.r_[weight, extra]

    def _call(self, run: Replay, X: Any, y: np.ndarray, weight: Any) -> float:
        weights = {} if weight is None else {"sample_weight": weight}
        with caught() as said, config_context(skip_parameter_validation=True):
            try:
                score = float(self.metric.scorer(run, X, y, **weights))
            except (ValueError, ZeroDivisionError):
                return np.nan
        # An average over classes counts an undefined one as 0, and is still a score.
        is_undefined = any(issubclass(each.category, UndefinedMetricWarning) for each in said)
        return np.nan if is_undefined and score == 0 else score


def _by_label(
    formula: Formula, average: str, y: np.ndarray, output: np.ndarray, units: Units
) -> np.ndarray:
    """As ``ByLabel`` scores. The weights have a column for each label."""

    def scores(labels: Any) -> np.ndarray:
        gold, found, weight = (each[:, labels].ravel() for each in (y, output, units.weight))
        of_cell = units.of_row.repeat(len(gold) // len(y))
        found = np.column_stack([1 - found, found]) if found.dtype.kind == "f" else found
        return formula(gold, found, Units(of_cell, units.count, weight))

    if average == "micro":
        return scores(slice(None))
    varying = np.flatnonzero(np.ptp(y, axis=0))
    total = sum((np.nan_to_num(scores(label)) for label in varying), np.zeros(units.count + 1))
    return total / len(varying)
