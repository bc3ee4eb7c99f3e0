"""What the HTML pages share. Every value is escaped, unless this module made it."""

import base64
import io
import math
import os
from collections.abc import Callable, Iterable, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ..._staging import staged

# It names no text colour and reaches nothing outside the class, so it suits any notebook's theme.
_STYLE = """
.drift { overflow-wrap: break-word; }
.drift h2 { font-size: 1.3em; margin: 1.6em 0 0.4em; }
.drift h3 { font-size: 1.1em; margin: 1.4em 0 0.3em; }
.drift p, .drift ul, .drift dl { margin: 0.5em 0; }
.drift dt { font-weight: bold; margin-top: 0.4em; }
.drift dd { margin-left: 1.2em; }
.drift small { font-weight: normal; opacity: 0.8; }
.drift img { width: 28em; max-width: 100%; }
.drift summary { cursor: pointer; margin-top: 0.6em; }
.drift blockquote { margin: 0.5em 0; padding: 0.1em 0.7em; border-left: 3px solid #8885;
  overflow-wrap: anywhere; }
.drift code { background: #8882; padding: 0.1em 0.3em; font-size: 0.9em; overflow-wrap: anywhere; }
.drift .lead { font-size: 1.1em; }
.drift .notes { white-space: pre-line; }
.drift .warning { border-left: 4px solid #d98200; background: #d9820018; padding: 0.3em 0.6em; }
.drift .scrolls { overflow-x: auto; margin: 0.5em 0; }
.drift table { border-collapse: collapse; width: 100%; font-size: 0.9em; table-layout: auto; }
.drift th, .drift td { border-bottom: 1px solid #8885; padding: 0.3em 0.4em; text-align: right;
  vertical-align: top; font-variant-numeric: tabular-nums; }
.drift .words { text-align: left; overflow-wrap: anywhere; min-width: 5.5em; }
.drift .band th { background: #8882; }
@media (max-width: 30em) {
  .drift table { font-size: 0.8em; }
  .drift th, .drift td { padding: 0.3em 0.2em; }
}
@media print {
  .drift h2, .drift h3, .drift summary, .drift .band { break-after: avoid; }
  .drift tr, .drift img, .drift .warning { break-inside: avoid; }
  .drift img { width: 49%; }
  .drift .scrolls { overflow: visible; }
  .drift summary { list-style: none; }
  .drift details::details-content { content-visibility: visible; }
}
"""
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
body {{ font: 16px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 58rem; margin: 0 auto; padding: 0.8rem; }}
@media print {{ body {{ font-size: 10pt; padding: 0; print-color-adjust: exact; }} }}
{style}</style>
</head>
<body class="drift">
<h1>{title}</h1>
{body}
</body>
</html>
"""


class Html(str):
    """Markup, which is not escaped again. Join it with ``joined``: ``+`` gives a plain string."""


def joined(*parts: Any) -> Html:
    """The parts one after another, escaped. None is left out."""
    shown = (part for part in parts if part is not None)
    return Html("".join(part if isinstance(part, Html) else escape(str(part)) for part in shown))


def tag(name: str, *content: Any, **attributes: Any) -> Html:
    """An element. Write ``class_`` for "class"; an attribute that is None is left out."""
    given = {key.rstrip("_"): value for key, value in attributes.items() if value is not None}
    listed = "".join(f' {key}="{escape(str(value))}"' for key, value in given.items())
    return Html(f"<{name}{listed}>{joined(*content)}</{name}>")


def warning(*content: Any) -> Html:
    return tag("p", *content, class_="warning")


def folded(summary: Any, *content: Any, is_open: bool = False) -> Html:
    """A part that the reader unfolds. It prints unfolded."""
    return tag("details", tag("summary", summary), *content, open="" if is_open else None)


def number(value: float, digits: int, sign: str = "") -> str:
    """A figure with a true minus sign, or nothing for NaN. ``sign="+"`` marks a gain."""
    return "" if math.isnan(value) else f"{value:{sign}z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def table(head: Sequence[Any], rows: Iterable[Any], words: Sequence[int] = (0,)) -> Html:
    """A table whose columns hold figures, but for those at the positions ``words``.

    A row is a sequence of cells, or a string, which is a heading across the table.
    """

    def line(kind: str, cells: Sequence[Any]) -> Html:
        styles = ("words" if place in words else None for place in range(len(cells)))
        return tag("tr", *(tag(kind, c, class_=s) for c, s in zip(cells, styles, strict=True)))

    def band(heading: str) -> Html:
        return tag("tr", tag("th", heading, colspan=len(head), class_="words"), class_="band")

    body = (band(row) if isinstance(row, str) else line("td", row) for row in rows)
    whole = tag("table", tag("thead", line("th", head)), tag("tbody", *body))
    return tag("div", whole, class_="scrolls")


def picture(draw: Callable[[Any], Any], size: tuple[float, float], description: str) -> Html:
    """What ``draw(ax)`` draws, as an embedded image, or nothing without matplotlib."""
    if not find_spec("matplotlib"):
        return Html()
    from matplotlib.figure import Figure

    figure, image = Figure(size, layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
    source = f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"
    return Html(f'<img alt="{escape(description)}" src="{source}">')


def for_notebook(*content: Any) -> str:
    # The last two classes keep a notebook from reading "$5 to $9" as maths.
    classes = "drift tex2jax_ignore mathjax_ignore"
    return str(tag("div", tag("style", Html(_STYLE)), *content, class_=classes))


def write_page(path: str | os.PathLike[str], title: Any, *content: Any) -> None:
    """Write a page that needs no other file. A failure leaves an older page as it was."""
    page = _PAGE.format(title=escape(str(title)), style=_STYLE, body=joined(*content))
    path = Path(path).expanduser()
    with staged(path.parent) as staging:
        (staging / path.name).write_text(page, encoding="utf-8", errors="replace")
