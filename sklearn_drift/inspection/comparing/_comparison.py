"""The result of a comparison, as frames, a plot and a page."""

import base64
import io
import os
from html import escape
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..._base import PublicPickleMixin
from ..._staging import staged
from .._shared import AS_TEXT, REFERENCE_LINE, add_legend, new_axes, one_line, tidy
from ._comparison_page import as_page, decimals, for_notebook

_PANEL = 4.6, 3.9


class ModelComparison(PublicPickleMixin):
    """What :func:`compare_models` found. It shows as tables, in a terminal or a notebook.

    Attributes
    ----------
    summary : pandas.DataFrame
        Indexed by ``test`` and ``model``. ``score`` is the mean over the seeds and ``sd`` their
        standard deviation, which is NaN for a single run. ``gain`` is over the baseline, with its
        95% interval from ``gain_low`` to ``gain_high``.
    slices : pandas.DataFrame
        The same, and the number of rows ``n``, indexed by ``test``, ``model`` and ``slice``. A
        score that is undefined on a slice, as an AUC is on one class, is NaN.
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

    def plot(self, ax: Any = None, *, test: Any = None) -> Any:
        """Plot each model's gain on the later test sets against its cost on the first.

        With one test set, the gains alone are drawn.

        Parameters
        ----------
        ax : matplotlib Axes, optional
            Where to draw, if there is one panel. By default, in a new figure.
        test : optional
            The name of the one test set to draw. By default each later one gets a panel.

        Returns
        -------
        matplotlib Axes, or an array of them
        """
        if test is not None and test not in self._tests():
            raise ValueError(f"No test set is named {test!r}. They are {self._tests()}.")
        panels = self._panels() if test is None else [test]
        if ax is not None and len(panels) > 1:
            raise ValueError(f"One Axes holds one test set. Pass test=, one of {panels}.")
        all_axes = [ax]
        if ax is None:
            n_columns = min(len(panels), 2)
            n_lines = -(-len(panels) // n_columns)
            width, height = self._panel_size()
            first = new_axes(width * n_columns, height * n_lines)
            figure = first.figure
            first.remove()
            all_axes = [figure.add_subplot(n_lines, n_columns, at + 1) for at in range(len(panels))]
        for axes, name in zip(all_axes, panels, strict=True):
            self._draw(axes, name)
        return all_axes[0] if len(all_axes) == 1 else np.array(all_axes)

    def to_html(self, path: str | os.PathLike[str]) -> None:
        """Write one page that needs no other file. It holds plots if matplotlib is installed."""
        pictures = map(self._picture, self._panels()) if find_spec("matplotlib") else ()
        page = as_page(self, "".join(pictures))
        path = Path(path).expanduser()
        with staged(path.parent) as staging:
            (staging / path.name).write_text(page, encoding="utf-8", errors="replace")

    def __repr__(self) -> str:
        return self.summary.to_string(
            float_format=f"{{:.{decimals(self.summary)}f}}".format, na_rep=""
        )

    def _repr_html_(self) -> str:
        return for_notebook(self)

    def _tests(self) -> list[Any]:
        return self.summary.index.unique("test").tolist()

    def _models(self) -> list[Any]:
        return self.summary.index.unique("model").tolist()

    def _panels(self) -> list[Any]:
        return self._tests()[1:] or self._tests()

    def _panel_size(self) -> tuple[float, float]:
        return _PANEL[0], _PANEL[1] + 0.12 * len(self._models())

    def _draw(self, ax: Any, test: Any) -> None:
        first, gains = self._tests()[0], self.summary.xs(test, level="test")
        costs = self.summary.xs(first, level="test")
        reach, cost_reach = (each["gain_high"] - each["gain"] for each in (gains, costs))
        scoring, handles = one_line(self.settings["scoring"]), []
        for place, marker in zip(range(len(gains)), cycle("osD^vPX"), strict=False):
            style = {"fmt": marker, "color": f"C{place - 1}" if place else "0.25", "elinewidth": 1}
            gain, spread = gains["gain"].iloc[place], reach.iloc[place]
            if test == first:
                handles.append(ax.errorbar(gain, place, xerr=spread, **style))
            else:
                cost, cost_spread = -costs["gain"].iloc[place], cost_reach.iloc[place]
                handles.append(ax.errorbar(cost, gain, spread, cost_spread, **style))
        ax.axvline(0, zorder=0, **REFERENCE_LINE)
        ax.set_title(one_line(test), **AS_TEXT)
        ax.locator_params(nbins=6)
        tidy(ax, "both")
        if test == first:
            ax.set_yticks(range(len(gains)), map(one_line, self._models()), **AS_TEXT)
            ax.set_ylim(len(gains) - 0.5, -0.5)
            ax.set_xlabel(f"Gain in {scoring}", **AS_TEXT)
            return
        ax.axhline(0, zorder=0, **REFERENCE_LINE)
        ax.set_xlabel(f"Cost on {one_line(first)}", **AS_TEXT)
        ax.set_ylabel(f"Gain in {scoring}", **AS_TEXT)
        short = max(len(one_line(name)) for name in self._models()) < 22
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "fontsize": "small"}
        add_legend(ax, handles, self._models(), ncols=1 + short, **below)

    def _picture(self, test: Any) -> str:
        from matplotlib.figure import Figure

        figure, image = Figure(self._panel_size(), layout="constrained"), io.BytesIO()
        self._draw(figure.subplots(), test)
        figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
        source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
        return f'<img alt="The gains on {escape(str(test))}, as in its table" src="{source}">'
