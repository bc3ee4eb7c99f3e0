"""The plot on the page of a search."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from ..inspection._shared import AS_TEXT, REFERENCE_LINE, add_legend, as_percent, one_line, tidy

PLOT_SIZE = 5.6, 4.2


def draw(results: pd.DataFrame, best: Any, metric: str, ax: Any) -> None:
    """Each remedy's gain against its lean, with the pick filled in."""
    tried, handles = results[results["lean"].notna()], []
    for place, ((name, row), marker) in enumerate(zip(tried.iterrows(), cycle("osD^vPX"))):
        reach = abs(np.array([[row["gain_low"]], [row["gain_high"]]], float) - row["gain"])
        style = {"color": f"C{place - 1}" if place else "0.25", "elinewidth": 1, "markersize": 8}
        fill = {"fmt": marker, "fillstyle": "full" if name == best else "none"}
        handles.append(ax.errorbar(row["lean"], row["gain"], reach, **style, **fill))
    ax.axhline(0, zorder=0, **REFERENCE_LINE)
    ax.axvline(0, zorder=0, **REFERENCE_LINE)
    ax.set_xlabel("Lean on the shortcut (0 is fair)")
    ax.set_ylabel(f"Gain in debiased {one_line(metric)}", **AS_TEXT)
    if metric in ("accuracy", "balanced_accuracy"):
        as_percent(ax.yaxis)
    tidy(ax, "both")
    names = [f"{name} (picked)" if name == best else name for name in tried.index]
    below = {"loc": "upper center", "bbox_to_anchor": (0.5, -0.16), "fontsize": "small"}
    add_legend(ax, handles, names, ncols=3, **below)
