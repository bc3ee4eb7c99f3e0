"""What the displays share: a late import of matplotlib, one style, and users' text kept as text."""

from collections.abc import Iterable
from typing import Any

# Without these, matplotlib reads "$5 to $9" as mathematics.
AS_TEXT = {"parse_math": False, "usetex": False}
REFERENCE_LINE = {"color": "0.25", "linestyle": ":", "linewidth": 1.2}

_LONGEST_TEXT = 40


def new_axes(width: float, height: float) -> Any:
    try:
        from matplotlib import pyplot
    except ImportError as missing:
        raise ImportError(
            'Plotting needs the "plot" extra of sklearn-drift: pip install matplotlib'
        ) from missing
    return pyplot.subplots(figsize=(width, height), layout="constrained")[1]


def tidy(ax: Any, grid: str) -> None:
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis=grid, color="0.9")
    ax.set_axisbelow(True)


def as_percent(axis: Any) -> None:
    from matplotlib.ticker import PercentFormatter

    axis.set_major_formatter(PercentFormatter(1))


def one_line(value: Any) -> str:
    text = " ".join(str(value).split())
    if len(text) <= _LONGEST_TEXT:
        return text
    return text[: _LONGEST_TEXT - 1] + "\N{HORIZONTAL ELLIPSIS}"


def add_legend(ax: Any, handles: Iterable[Any], names: Iterable[Any], **settings: Any) -> None:
    legend = ax.legend(list(handles), list(map(one_line, names)), frameon=False, **settings)
    for text in legend.get_texts():
        text.set(**AS_TEXT)
