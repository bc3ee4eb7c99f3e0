"""Pages and notebook cells, from the templates. Every value is escaped."""

import base64
import io
import math
import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2

from ..._staging import staged

_MOST_NAMED = 5


def number(value: float, digits: int = 0, sign: str = "") -> str:
    """A figure with a true minus sign, or nothing for NaN. ``sign="+"`` marks a gain."""
    return "" if math.isnan(value) else f"{value:{sign}z,.{digits}f}".replace("-", "\N{MINUS SIGN}")


def listed(parts: Any, word: str = "and") -> str:
    *first, last = map(str, parts)
    return f"{', '.join(first)}{',' * (len(first) > 1)} {word} {last}" if first else last


def few(names: list[Any]) -> str:
    rest = len(names) - _MOST_NAMED
    return listed([*names[:_MOST_NAMED], f"{rest} more"] if rest > 0 else names)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_TEMPLATES.filters |= {"number": number, "listed": listed, "few": few}
_TEMPLATES.filters["quoted"] = "\u201c{}\u201d".format
_TEMPLATES.tests["known"] = math.isfinite


def picture(draw: Callable[[Any], Any], size: tuple[float, float]) -> str | None:
    """What ``draw(ax)`` draws, as the address of an embedded image; None without matplotlib."""
    if not find_spec("matplotlib"):
        return None
    from matplotlib.figure import Figure

    figure, image = Figure(size, layout="constrained"), io.BytesIO()
    draw(figure.subplots())
    figure.savefig(image, format="png", dpi=160, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(image.getvalue()).decode()}"


def for_notebook(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template("notebook.html").render(values, body=template)


def as_text(template: str, **values: Any) -> str:
    """The words of a template, on one line, for a terminal."""
    return jinja2.filters.do_striptags(_TEMPLATES.get_template(template).render(values))


def write_page(path: str | os.PathLike[str], title: Any, template: str, **values: Any) -> None:
    """Write a page that needs no other file. A failure leaves an older page as it was."""
    page = _TEMPLATES.get_template("page.html").render(values, title=title, body=template)
    path = Path(path).expanduser()
    with staged(path.parent) as staging:
        (staging / path.name).write_text(page, encoding="utf-8", errors="replace")
