"""Plot accuracy on HANS for each heuristic and class."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd

from ..._base import PublicPickleMixin
from ..._validation import check_groups, check_labels, n_rows
from ...metrics import collapse_to_entailment, hans_report
from .._shared import AS_TEXT, REFERENCE_LINE, add_legend, as_percent, new_axes, one_line, tidy

_CLASSES = {"accuracy_entailment": "Entailed", "accuracy_non_entailment": "Not entailed"}


class HansDisplay(PublicPickleMixin):
    """Accuracy on HANS for each heuristic and class, of one model or of several side by side.

    A model that follows the heuristics is right on the entailed cases and wrong on the others.
    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    report : pandas.DataFrame, or a dict of them
        From :func:`~sklearn_drift.metrics.hans_report`. A dict's keys name the models.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
    bars_ : list of matplotlib BarContainer
        For each model, the bars of the entailed cases and then of the others.

    Examples
    --------
    >>> from sklearn_drift.inspection import HansDisplay
    >>> gold = ["entailment", "non-entailment"]
    >>> predicted = {"plain": ["entailment", "entailment"], "DRiFt": ["entailment", "neutral"]}
    >>> display = HansDisplay.from_predictions(gold, predicted, ["subsequence"] * 2)
    >>> [bars.datavalues.tolist() for bars in display.bars_]
    [[1.0, 0.0], [1.0, 1.0]]
    """

    def __init__(self, report: pd.DataFrame | Mapping[Any, pd.DataFrame]) -> None:
        self.report = report

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        heuristic: Any,
        *,
        method: str = "argmax",
        entailment: Any = "entailment",
        ax: Any = None,
    ) -> Self:
        """Predict HANS and plot the result.

        Parameters
        ----------
        estimator : fitted classifier, or a dict of them
            A dict's keys name the models.
        X, y, heuristic
            The pairs, their gold labels, and the heuristic that each tests.
        method : {"argmax", "sum"}, default="argmax"
            As in :func:`~sklearn_drift.metrics.collapse_to_entailment`. "sum" needs
            ``predict_proba``.
        entailment : str or int, default="entailment"
            The label that means entailment, to the estimator and in ``y``.
        ax : matplotlib Axes, optional
            By default, those of a new figure.
        """
        if method not in ("argmax", "sum"):
            raise ValueError(f"method must be 'argmax' or 'sum', not {method!r}.")
        y = check_labels(y, n_rows(X))
        check_groups(heuristic, len(y), "heuristic", "y_true")

        def predict(model: Any) -> np.ndarray:
            if method == "argmax":
                return model.predict(X)
            proba, classes = model.predict_proba(X), model.classes_
            names = collapse_to_entailment(proba, classes, method=method, entailment=entailment)
            other = next(label for label in classes if label != entailment)
            return np.where(names == "entailment", entailment, other)

        y_pred = _for_each(estimator, predict)
        return cls.from_predictions(y, y_pred, heuristic, entailment=entailment, ax=ax)

    @classmethod
    def from_predictions(
        cls,
        y_true: Any,
        y_pred: Any,
        heuristic: Any,
        *,
        entailment: Any = "entailment",
        ax: Any = None,
    ) -> Self:
        """Plot predicted labels.

        Parameters
        ----------
        y_true, y_pred, heuristic, entailment
            As in :func:`~sklearn_drift.metrics.hans_report`. ``y_pred`` may also be a dict from
            models' names to their predictions.
        ax : matplotlib Axes, optional
            By default, those of a new figure.
        """
        report = _for_each(
            y_pred, lambda labels: hans_report(y_true, labels, heuristic, entailment=entailment)
        )
        return cls(report).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display on ``ax``, or in a new figure."""
        reports = self.report if isinstance(self.report, Mapping) else {None: self.report}
        if not reports:
            raise ValueError("There is nothing to plot: the dict of models is empty.")
        table = pd.concat(reports.values(), axis=1, keys=range(len(reports))).drop(index="all")
        # A subcase has rows of one class only, so it gets no place under the other.
        blocks = {
            title: table.xs(column, axis=1, level=1).dropna(how="all")
            for column, title in _CLASSES.items()
        }
        accuracy = pd.concat(blocks)
        titles, heuristics = (accuracy.index.get_level_values(level) for level in (0, 1))
        places = np.arange(len(accuracy)) + 0.7 * (titles != titles[0])
        if ax is None:
            ax = new_axes(7.2, 1.8 + len(accuracy) * (0.15 + 0.18 * len(reports)))

        self.figure_, self.ax_, self.bars_ = ax.figure, ax, []
        height = 0.8 / len(reports)
        for model, values in accuracy.items():
            bars = ax.barh(places - 0.4 + (model + 0.5) * height, values, 0.92 * height)
            ax.bar_label(bars, fmt="{:.0%}", padding=3, size="small")
            self.bars_.append(bars)
        chance = ax.axvline(0.5, zorder=0.9, **REFERENCE_LINE)
        ax.set_yticks(places, [one_line(name) for name in heuristics], **AS_TEXT)
        for title in titles.unique():
            top = places[titles == title][0] - 0.5
            ax.annotate(title, (0, top), (4, 0), textcoords="offset points", weight="bold")
        ax.set(xlabel="Accuracy", xlim=(0, 1.08), ylim=(places[-1] + 0.6, -1.1))
        ax.tick_params(axis="y", length=0)
        as_percent(ax.xaxis)
        tidy(ax, "x")
        named = self.bars_ if isinstance(self.report, Mapping) else []
        names = [*list(reports)[: len(named)], "chance"]
        add_legend(ax, [*named, chance], names, loc="lower left", bbox_to_anchor=(0, 1), ncols=4)
        return self


def _for_each(models: Any, function: Any) -> Any:
    if isinstance(models, Mapping):
        return {name: function(model) for name, model in models.items()}
    return function(models)
