"""One panel of a comparison: each model's gain on a test set against its cost on the first."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from .._shared import AS_TEXT, REFERENCE_LINE, add_legend, one_line, tidy
from ._report import Report


def panel_size(report: Report) -> tuple[float, float]:
    return 4.6, 3.9 + 0.12 * len(report.models)


def panels(report: Report) -> list[tuple[Any, Any]]:
    """The test and the metric of each."""
    later = [test for test in report.tests if test != report.cost_test(test)]
    return [(test, metric) for test in later or report.tests for metric in report.metrics]


def draw(report: Report, test: Any, metric: Any, ax: Any) -> None:
    first = report.cost_test(test)
    gains, costs = report.of(test, metric), report.of(first, metric)
    moved = gains.get("moved_threshold", gains["score"] * np.nan) - gains["score"].iloc[0]
    handles, names, hollow = [], list(report.models), []
    for place, marker in zip(range(len(gains)), cycle("osD^vPX"), strict=False):
        color = f"C{place - 1}" if place else "0.25"
        style = {"fmt": marker, "color": color, "elinewidth": 1}
        gain, cost = gains.iloc[place], costs.iloc[place]
        if test == first:
            handles.append(ax.errorbar(gain["gain"], place, xerr=_reach(gain), **style))
            point = moved.iloc[place], place
        else:
            reaches = _reach(gain), _reach(cost)[::-1]
            handles.append(ax.errorbar(-cost["gain"], gain["gain"], *reaches, **style))
            point = -cost["gain"], moved.iloc[place]
        if np.isfinite(moved.iloc[place]):
            hollow += ax.plot(*point, marker, color=color, fillstyle="none", markersize=9)
    ax.axvline(0, zorder=0, **REFERENCE_LINE)
    ax.set_title(one_line(report.title(test)), **AS_TEXT)
    ax.locator_params(nbins=6)
    tidy(ax, "both")
    if test == first:
        ax.set_yticks(range(len(gains)), map(one_line, names), **AS_TEXT)
        ax.set_ylim(len(gains) - 0.5, -0.5)
        ax.set_xlabel(f"Gain in {one_line(metric)}", **AS_TEXT)
        handles, names = [], []
    else:
        ax.axhline(0, zorder=0, **REFERENCE_LINE)
        ax.set_xlabel(f"Cost on {one_line(first)}", **AS_TEXT)
        ax.set_ylabel(f"Gain in {one_line(metric)}", **AS_TEXT)
    if hollow:
        handles, names = [*handles, hollow[0]], [*names, "moved threshold"]
    if handles:
        short = max(len(one_line(name)) for name in names) < 22
        below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.17), "fontsize": "small"}
        add_legend(ax, handles, names, ncols=1 + short, **below)


def _reach(row: pd.Series) -> np.ndarray:
    return abs(np.array([[row["gain_low"]], [row["gain_high"]]]) - row["gain"])
