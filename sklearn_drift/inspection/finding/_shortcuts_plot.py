"""The suspects as a bar chart."""

from typing import Any

import numpy as np
import pandas as pd

from .._shared import AS_TEXT, add_legend, as_percent, one_line, tidy

NO_SUSPECTS = "No suspect stands out from chance in what was searched."
_CUES_IN_A_NAME = 6
_COLOURS = {True: "C3", False: "0.65"}


def name_of(row: pd.Series) -> str:
    if row.kind != "words":
        return " and ".join(row.cues)
    more = ["\N{HORIZONTAL ELLIPSIS}"] * (len(row.cues) > _CUES_IN_A_NAME)
    return ", ".join([*row.cues[:_CUES_IN_A_NAME], *more])


def height_for(summary: pd.DataFrame) -> float:
    return 1.6 + 0.42 * max(len(summary), 1)


def draw(ax: Any, summary: pd.DataFrame, target: Any) -> Any:
    from matplotlib.patches import Patch

    if summary.empty:
        ax.text(0.5, 0.5, NO_SUSPECTS, ha="center", transform=ax.transAxes)
        ax.set_axis_off()
        return ax
    places, rows = np.arange(len(summary)), [row for _, row in summary.iterrows()]
    pull = summary["pull"].clip(lower=0)
    bars = ax.barh(places, pull, 0.65, color=summary["harmful"].map(_COLOURS).tolist())
    harm = [f"{row.extra_errors:,.0f} extra errors" if row.harmful else "" for row in rows]
    ax.bar_label(bars, harm, padding=4, size="small")
    ax.set_yticks(places, list(map(_label, rows)), size="small", **AS_TEXT)
    ax.tick_params(axis="y", length=0)
    ax.set(xlim=(0, 1.35 * pull.max() or 1), ylim=(len(rows) - 0.4, -0.6))
    ax.set_xlabel(target.wording["axis"])
    if not target.is_continuous:
        ax.set_xticks([tick for tick in ax.get_xticks() if tick <= min(1, ax.get_xlim()[1])])
        as_percent(ax.xaxis)
    tidy(ax, "x")
    if summary["p_value"].notna().any():
        patches = [Patch(color=colour) for colour in _COLOURS.values()]
        above = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 2, "borderaxespad": 0}
        add_legend(ax, patches, ["harmful", "no harm shown"], **above)
    return ax


def _label(row: pd.Series) -> str:
    way = "errs here" if row.toward is None else f"toward {row.toward}"
    place = f"in {row['where']}, " if row.kind in ("words", "length") else ""
    return f"{row.name}: {one_line(name_of(row))}\n{one_line(place + way)}"
