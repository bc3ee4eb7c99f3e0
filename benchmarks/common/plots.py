"""The one kind of plot that most experiments need."""

from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd

from .runs import over_seeds


def name_of(cell: tuple[Any, ...]) -> str:
    return ", ".join(str(part) for part in cell if part != "none")


def draw_dots(runs: pd.DataFrame, figure: Any, panels: dict[str, dict[str, str]]) -> None:
    """A line for each model, with a dot for each figure and a bar for its spread over the seeds.

    ``panels`` maps each panel's axis label to its figures, and those to their names in its legend.
    """
    means, spreads = 100 * over_seeds(runs).mean(), 100 * over_seeds(runs).std()
    names = [name_of(cell) for cell in means.index]
    figure.set_size_inches(4.5 + 2.2 * len(panels), 2 + 0.27 * len(names))
    all_axes = figure.subplots(1, len(panels), sharey=True, squeeze=False).flat
    for axes, (label, figures) in zip(all_axes, panels.items(), strict=True):
        # Each figure gets its own height within the line, so that equal ones stay visible.
        shifts = np.linspace(-0.4, 0.4, len(figures) + 2)[1:-1]
        for (column, name), shift, marker in zip(figures.items(), shifts, cycle("osD^v")):
            places = np.arange(len(names)) + shift
            axes.errorbar(means[column], places, xerr=spreads[column], fmt=marker, ms=4, label=name)
        axes.set_yticks(range(len(names)), names)
        axes.set(xlabel=label, ylim=(len(names) - 0.5, -0.5))
        axes.grid(color="0.92")
        if len(figures) > 1:
            columns = 1 if len(panels) > 1 else 3
            axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=columns, frameon=False)
