"""A comparison as HTML. Every name in it is the user's text, and is escaped."""

from html import escape
from typing import Any

import numpy as np
import pandas as pd

_LEFT, _RIGHT = 'style="text-align:left;overflow-wrap:anywhere"', 'style="text-align:right"'
_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Comparison of models</title>
<style>
body {{ font: 16px/1.45 system-ui, sans-serif; color: #1c1c1c; background: white;
  max-width: 58rem; margin: 0 auto; padding: 0.8rem; overflow-wrap: break-word; }}
img {{ width: 28rem; max-width: 100%; }}
h3 {{ margin: 1.6rem 0 0.3rem; }}
table {{ border-collapse: collapse; width: 100%; max-width: 44rem; font-size: 0.9rem; }}
th, td {{ border-bottom: 1px solid #ddd; padding: 0.3rem 0.2rem; }}
td:first-child {{ min-width: 6.2em; }}
td {{ font-variant-numeric: tabular-nums; }}
summary {{ cursor: pointer; margin-top: 0.6rem; }}
</style>
</head>
<body>
<h1>Comparison of models</h1>
{body}
</body>
</html>
"""


def as_page(comparison: Any, pictures: str) -> str:
    return _PAGE.format(body=_method(comparison) + pictures + _tables(comparison))


def for_notebook(comparison: Any) -> str:
    # The classes keep a notebook from reading "$5 to $9" as maths.
    content = _method(comparison) + _tables(comparison)
    return f'<div class="tex2jax_ignore mathjax_ignore">{content}</div>'


def decimals(summary: pd.DataFrame) -> int:
    """Enough for three figures of the largest score."""
    largest = summary["score"].abs().max()
    return int(np.clip(2 - np.floor(np.log10(largest * 0.999)), 0, 9)) if largest > 0 else 3


def _method(comparison: Any) -> str:
    settings, (_, baseline) = comparison.settings, comparison.summary.index[0]
    n_seeds = len(settings["seeds"])
    runs = f"the mean &plusmn; the standard deviation of {n_seeds} seeds"
    chance = "the test rows and the seeds"
    if n_seeds == 1:
        runs, chance = "that of one seed", "the test rows, but not in training"
    return (
        f"<p>The score is {_text(settings['scoring'])}, and higher is better. It is {runs}, with "
        f"{settings['n_train']:,} training rows. A gain is over "
        f"<strong>{_text(baseline)}</strong>. "
        f"Its 95% interval allows for chance in {chance}. A gain or a loss is in bold where the "
        "interval leaves out 0.</p>"
    )


def _tables(comparison: Any) -> str:
    digits, parts = decimals(comparison.summary), []
    sliced = dict(list(comparison.slices.groupby(level="test", sort=False)))
    for test, rows in comparison.summary.groupby(level="test", sort=False):
        parts.append(f"<h3>{_sized(test, comparison.settings['n_test'][test])}</h3>")
        parts.append(_table([_lines(rows, digits)]))
        if test in sliced:
            slices = list(sliced[test].groupby(level="slice", sort=False))
            order = np.argsort([each["score"].iloc[0] for _, each in slices], kind="stable")
            blocks = [
                f'<tr style="background:#8882"><th colspan="4" {_LEFT}>'
                f"{_sized(name, each['n'].iloc[0])}</th></tr>{_lines(each, digits)}"
                for name, each in (slices[place] for place in order)
            ]
            title = f"<summary>{len(blocks)} slices, the baseline's worst first</summary>"
            parts.append(f"<details>{title}{_table(blocks)}</details>")
    return "\n".join(parts)


def _table(blocks: list[str]) -> str:
    titles = "".join(f"<th {_RIGHT}>{title}</th>" for title in ("score", "gain", "interval"))
    head = f"<thead><tr><th {_LEFT}>model</th>{titles}</tr></thead>"
    return f"<table>{head}<tbody>{''.join(blocks)}</tbody></table>"


def _lines(rows: pd.DataFrame, digits: int) -> str:
    def number(value: float, sign: str = "+") -> str:
        return "" if np.isnan(value) else f"{value:{sign}z.{digits}f}".replace("-", "&minus;")

    lines = []
    for place, row in enumerate(rows.itertuples()):
        score, gain, interval = number(row.score, "") or "undefined", "", ""
        if row.sd >= 0:
            score += f" &plusmn;&nbsp;{number(row.sd, '')}"
        if place:
            is_clear = row.gain_low > 0 or row.gain_high < 0
            gain = f"<strong>{number(row.gain)}</strong>" if is_clear else number(row.gain)
        if place and row.gain_low <= row.gain_high:
            interval = f"{number(row.gain_low)} to&nbsp;{number(row.gain_high)}"
        figures = "".join(f"<td {_RIGHT}>{cell}</td>" for cell in (score, gain, interval))
        lines.append(f"<tr><td {_LEFT}>{_text(row.Index[1])}</td>{figures}</tr>")
    return "".join(lines)


def _sized(name: Any, n_rows: int) -> str:
    return f"{_text(name)} <small>({n_rows:,}&nbsp;rows)</small>"


def _text(value: Any) -> str:
    return escape(str(value))
