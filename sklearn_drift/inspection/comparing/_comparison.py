"""The result of a comparison, as frames, a plot and a page."""

import os
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..._base import PublicPickleMixin
from .._shared import for_notebook, new_axes, picture, write_page
from ._plot import draw, panel_size, panels
from ._report import Report


class ModelComparison(PublicPickleMixin):
    """What :func:`compare_models` or :func:`compare_predictions` found.

    It shows as tables, in a terminal or a notebook.

    Attributes
    ----------
    summary : pandas.DataFrame
        Indexed by ``test``, ``model`` and, with several metrics, ``metric``. ``score`` is the mean
        over the seeds and ``sd`` their standard deviation, which is NaN for a single run. ``gain``
        is over the baseline, with its 95% interval from ``gain_low`` to ``gain_high``. Those are
        NaN where no interval would hold. ``moved_threshold`` is there if it was asked for.
    slices : pandas.DataFrame
        The same, and the number of rows ``n``, with a last level ``slice``. A score that is
        undefined on a slice, as an AUC is on one class, is NaN.
    settings : dict
        The ``scoring``, the ``seeds``, ``n_train``, and ``n_test`` for each test set.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from sklearn.dummy import DummyClassifier
    >>> from sklearn.naive_bayes import GaussianNB
    >>> from sklearn_drift.inspection import compare_models
    >>> X, y = load_iris(return_X_y=True)
    >>> models = {"guess": DummyClassifier(), "Bayes": GaussianNB()}
    >>> comparison = compare_models(models, X[::2], y[::2], {"rest": (X[1::2], y[1::2])})
    >>> comparison.summary["score"].round(2).tolist()
    [0.33, 0.96]
    """

    def __init__(
        self, summary: pd.DataFrame, slices: pd.DataFrame, settings: dict[str, Any]
    ) -> None:
        self.summary = summary
        self.slices = slices
        self.settings = settings
        self._details: dict[str, Any] = {}  # plain values, so that a pickle names no private class

    @property
    def changed(self) -> pd.DataFrame:
        """The rows of ``slices`` whose gain differs from 0 after Bonferroni's correction.

        The correction is for all the slices and models of one test and metric.
        """
        keys = {self._in_frames(key) for key in self._report.details.get("changed", ())}
        return self.slices[np.array([key in keys for key in self.slices.index], dtype=bool)]

    @property
    def no_interval(self) -> dict[tuple[Any, ...], str]:
        """Why a gain has no interval, by its index in ``summary`` or ``slices``."""
        reasons = self._report.details.get("reasons", {})
        return {self._in_frames(key): why for key, why in reasons.items()}

    def plot(self, ax: Any = None, *, test: Any = None, metric: Any = None) -> Any:
        """Plot each model's gain on the later test sets against its cost on the first.

        With one test set, the gains alone are drawn. A hollow mark is the moved threshold.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw, if there is one panel. By default, in a new figure.
        test : optional
            The name of the one test set to draw. By default each later one gets a panel.
        metric : optional
            The name of the one metric to draw. By default each gets a panel.

        Returns
        -------
        matplotlib Axes, or an array of them
        """
        report = self._report
        if test is not None and test not in report.tests:
            raise ValueError(f"No test set is named {test!r}. They are {report.tests}.")
        if metric is not None and metric not in report.metrics:
            raise ValueError(f"No metric is named {metric!r}. They are {report.metrics}.")
        drawn = panels(report) if test is None else [(test, each) for each in report.metrics]
        drawn = [panel for panel in drawn if metric is None or panel[1] == metric]
        if ax is not None and len(drawn) > 1:
            raise ValueError(
                f"One Axes holds one test set and metric. Pass test= and metric=, from {drawn}."
            )
        all_axes = [ax]
        if ax is None:
            n_columns = min(len(drawn), 2)
            n_lines = -(-len(drawn) // n_columns)
            width, height = panel_size(report)
            first = new_axes(width * n_columns, height * n_lines)
            figure = first.figure
            first.remove()
            all_axes = [figure.add_subplot(n_lines, n_columns, at + 1) for at in range(len(drawn))]
        for axes, panel in zip(all_axes, drawn, strict=True):
            draw(report, *panel, axes)
        return all_axes[0] if len(all_axes) == 1 else np.array(all_axes)

    def to_html(
        self, path: str | os.PathLike[str], *, title: str | None = None, notes: str | None = None
    ) -> None:
        """Write one page that needs no other file. It holds plots if matplotlib is installed.

        Parameters
        ----------
        path : str or path
            The file to write.
        title : str, optional
            The page's heading.
        notes : str, optional
            Plain text to follow the opening sentences, such as where the data come from.
        """
        report = self._report
        pictures = {
            panel: picture(partial(draw, report, *panel), panel_size(report))
            for panel in panels(report)
            if len(report.models) > 1 and not report.about(panel[0]).get("is_not_debiased")
        }
        top = report.headline and (report.headline["test"], report.headline["metric"])
        pictures = dict(sorted(pictures.items(), key=lambda each: each[0] != top))
        values = {"report": report, "notes": notes, "pictures": pictures}
        write_page(path, title or "Comparison of models", "comparison.html", **values)

    def __repr__(self) -> str:
        report = self._report
        metrics = [key[2] if len(key) > 2 else report.metrics[0] for key in self.summary.index]
        digits = {metric: report.digits(metric) for metric in report.metrics}
        cells = [
            ["" if np.isnan(value) else f"{value:.{digits[metric]}f}" for value in row]
            for metric, row in zip(metrics, self.summary.to_numpy(), strict=True)
        ]
        lines = [pd.DataFrame(cells, self.summary.index, self.summary.columns).to_string()]
        missing = (
            (key[0], why) for key, why in self.no_interval.items() if key in set(self.summary.index)
        )
        lines += [f"No interval on {test}: {why}." for test, why in dict.fromkeys(missing)]
        said = report.warnings("test") + report.warnings("model")
        return "\n".join(lines + [f"Warning for {name}: {text}" for name, text in said])

    def _repr_html_(self) -> str:
        return for_notebook("comparison_cell.html", report=self._report)

    def _migrate(self, version: int) -> None:
        self.__dict__.setdefault("_details", {})

    @property
    def _report(self) -> Report:
        return Report(self.summary, self.slices, self.settings, self._details)

    def _in_frames(self, key: tuple[Any, ...]) -> tuple[Any, ...]:
        return key if "metric" in self.summary.index.names else key[:2] + key[3:]
