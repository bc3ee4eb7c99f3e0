"""Plot how sure a bias model is, and the cues that give each label away."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ..._base import PublicPickleMixin
from ..._bias_step import (
    CrossFit,
    bias_input,
    check_bias,
    is_precomputed,
    predict_bias,
)
from ..._rows import Rows
from ..._targets import Classes, kind_of
from ..._validation import (
    check_classes,
    check_count,
    check_labels,
    encode_labels,
    n_rows,
)
from ...algorithms import DebiasingClassifier
from ...metrics import check_bias_proba
from .._shared import AS_TEXT, REFERENCE_LINE, add_legend, as_percent, new_axes, one_line, tidy
from ..finding import find_cues, seen_by, strongest


class BiasDisplay(PublicPickleMixin):
    """How sure a bias model is of each row's gold label, beside the strongest cues.

    Rows at the right of the histogram are given away by the shortcut, and a debiased model learns
    little from them. Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
        The gold labels.
    gold_proba : ndarray of shape (n_samples,)
        The bias model's probability of each row's gold label.
    cues : pandas.DataFrame, optional
        As :attr:`BiasAudit.cues`. Without any, only the histogram is drawn.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
        The histogram.
    cues_ax_ : matplotlib Axes or None
        The cues.

    Examples
    --------
    >>> from sklearn_drift import HypothesisOnly
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> from sklearn_drift.inspection import BiasDisplay
    >>> X, y = make_biased_nli(300, random_state=0)
    >>> display = BiasDisplay.from_estimator(HypothesisOnly(), X, y)
    >>> [label.get_text() for label in display.cues_ax_.get_yticklabels()]
    ['actually', 'clearly', 'indeed']
    """

    def __init__(
        self, *, y: np.ndarray, gold_proba: np.ndarray, cues: pd.DataFrame | None = None
    ) -> None:
        self.y = y
        self.gold_proba = gold_proba
        self.cues = cues

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        X_bias: Any = None,
        cv: Any = 5,
        random_state: Any = None,
        n_cues: int = 5,
        ax: Any = None,
        cues_ax: Any = None,
    ) -> Self:
        """Score the rows with a bias model, find their cues, and plot both.

        Parameters
        ----------
        estimator : bias model, or a fitted algorithm
            An unfitted bias model is cross-fitted. A fitted one, or the ``bias_`` of a fitted
            algorithm such as :class:`~sklearn_drift.ResidualFitClassifier`, is used as it is, so
            give it rows that it has not seen.
        X, y, X_bias, cv, random_state
            As in :func:`audit_bias`.
        n_cues, ax, cues_ax
            As in :meth:`plot`.
        """
        check_count(n_cues, "n_cues", 0)
        if not (kind := kind_of(y, estimator)).one_class_a_row:
            raise ValueError(f"BiasDisplay cannot take {kind.description}. Use audit_bias.")
        y = check_labels(y, n_rows(X))
        labels = check_classes(y)
        if isinstance(estimator, DebiasingClassifier):
            check_is_fitted(estimator)
            bias, labels = estimator.bias_, estimator.classes_
            proba = predict_bias(estimator.offsets_, X, X_bias)
        else:
            bias = check_bias(estimator)
            seen = bias_input(bias, X, X_bias)
            if not is_precomputed(bias) and _is_fitted(bias):
                proba, labels = bias.predict_proba(seen), bias.classes_
            else:
                proba = CrossFit(bias, cv, random_state).held_out(Rows(seen, y, Classes(labels)))
        if is_precomputed(bias):
            X_bias = None  # it holds probabilities, which are no cues
        cues = None
        if n_cues:
            data = X if X_bias is None else X_bias
            cues = find_cues(seen_by([bias], data, are_rows=X_bias is None)[1], Rows.checked(X, y))
        return cls.from_predictions(
            y, proba, labels=labels, cues=cues, n_cues=n_cues, ax=ax, cues_ax=cues_ax
        )

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        bias_proba: Any,
        *,
        labels: Any = None,
        cues: pd.DataFrame | None = None,
        n_cues: int = 5,
        ax: Any = None,
        cues_ax: Any = None,
    ) -> Self:
        """Plot a bias model's probabilities, such as ``numpy.exp(clf.bias_log_proba_)``.

        Parameters
        ----------
        y, bias_proba, labels
            As in :func:`~sklearn_drift.metrics.debiasing_weights`.
        cues : pandas.DataFrame, optional
            The ``cues`` of an audit, or some of their rows.
        n_cues, ax, cues_ax
            As in :meth:`plot`.
        """
        rows, proba = check_bias_proba(y, bias_proba, labels)
        display = cls(y=rows.y, gold_proba=rows.target.gold(proba, rows.y), cues=cues)
        return display.plot(ax, cues_ax=cues_ax, n_cues=n_cues)

    def plot(self, ax: Any = None, *, cues_ax: Any = None, n_cues: int = 5) -> Self:
        """Draw the display.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw the histogram. By default, in a new figure.
        cues_ax : matplotlib Axes, optional
            Where to draw the cues. By default they take half of the place of ``ax``.
        n_cues : int, default=5
            The most cues to show for each label.
        """
        check_count(n_cues, "n_cues", 0)
        cues = pd.DataFrame() if self.cues is None else strongest(self.cues, n_cues)
        classes = np.unique(self.y)
        if ax is None:
            ax = new_axes(11 if len(cues) else 6.4, max(4.2, 1.2 + 0.24 * len(cues)))
        self.figure_, self.ax_, self.cues_ax_ = ax.figure, ax, None
        self._plot_histogram(classes)
        if len(cues):
            self.cues_ax_ = _split(ax) if cues_ax is None else cues_ax
            _plot_cues(self.cues_ax_, cues, classes)
        return self

    def _plot_histogram(self, classes: np.ndarray) -> None:
        ax, edges = self.ax_, np.linspace(0, 1, 21)
        below, bars = np.zeros(len(edges) - 1), []
        for code, label in enumerate(classes):
            share = np.histogram(self.gold_proba[self.y == label], edges)[0] / len(self.y)
            bars.append(ax.bar(edges[:-1] + 0.025, share, 0.046, below, color=f"C{code}"))
            below = below + share
        ax.set(
            title="How sure the bias model is",
            xlabel="Probability that it gives the gold label",
            ylabel="Share of all rows",
            xlim=(0, 1),
            ylim=(0, 1.3 * below.max()),
        )
        # The room for the legend can reach past 100%.
        ax.set_yticks([tick for tick in ax.get_yticks() if tick <= min(1, ax.get_ylim()[1])])
        as_percent(ax.yaxis)
        tidy(ax, "y")
        add_legend(ax, bars, classes, loc="upper center", ncols=3, columnspacing=1.2)


def _plot_cues(ax: Any, cues: pd.DataFrame, classes: np.ndarray) -> None:
    codes = encode_labels(cues["label"].to_numpy(), classes, "cues")
    places = np.arange(len(cues)) + 0.5 * np.cumsum(np.diff(codes, prepend=codes[0]) != 0)
    bars = ax.barh(places, cues["rate"], 0.75, color=[f"C{code}" for code in codes])
    ax.bar_label(bars, [f"{n:,} rows" for n in cues["count"]], padding=4, size="small")
    base = ax.vlines(cues["base_rate"], places - 0.5, places + 0.5, **REFERENCE_LINE)
    names = cues["cue"]
    if cues["column"].nunique() > 1:
        names = cues["column"] + ": " + names
    ax.set_yticks(places, [one_line(name) for name in names], **AS_TEXT)
    ax.set(
        title="Cues that give each label away",
        xlabel="Share of the cue's rows that have the label",
        xticks=np.linspace(0, 1, 6),
        xlim=(0, 1.22),
        ylim=(places[-1] + 0.8, places[0] - 1 - 0.08 * len(cues)),
    )
    ax.tick_params(axis="y", length=0)
    as_percent(ax.xaxis)
    tidy(ax, "x")
    add_legend(ax, [base], ["the label's share of all rows"], loc="upper right", borderaxespad=0)


def _is_fitted(estimator: Any) -> bool:
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        return False
    return True


def _split(ax: Any) -> Any:
    """Shrink ``ax`` to the left half of its place, and return new axes in the right half."""
    if ax.get_subplotspec() is None:
        raise ValueError("ax is not a subplot, so it cannot be split. Pass cues_ax, or n_cues=0.")
    halves = ax.get_subplotspec().subgridspec(1, 2)
    ax.set_subplotspec(halves[0])
    return ax.figure.add_subplot(halves[1])
