"""The errors that a page quotes for a suspect, cut short and with its cues marked."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from ..._text import Terms
from ..columns import Condition

_EXAMPLES, _OTHER_COLUMNS = 3, 5
_BEFORE_CUE, _EXCERPT, _LONG_WORD = 100, 260, 20  # characters
_ELLIPSIS = "\N{HORIZONTAL ELLIPSIS}"

Pieces = list[tuple[str, bool]]  # a text's parts, and whether each is marked


def excerpts(errors: pd.DataFrame, conditions: list[Condition]) -> list[dict[str, Any]]:
    return [
        {
            "position": position,
            "index": errors.attrs["index"][number] if errors.attrs else None,
            "gold": _value(row.iloc[-2]),
            "predicted": _value(row.iloc[-1]),
            "cells": list(_cells(row.iloc[:-2], {each.where: each for each in conditions})),
        }
        for number, (position, row) in enumerate(errors[:_EXAMPLES].astype(object).iterrows())
    ]


def _cells(cells: pd.Series, own: dict[str, Condition]) -> Iterator[tuple[str, Pieces]]:
    others = [name for name in cells.index if name not in own][:_OTHER_COLUMNS]
    for name, cell in cells[cells.index.isin([*own, *others])].items():
        terms = own[name].terms if name in own else ()
        if isinstance(cell, list):
            yield from ((f"option {n}", _marked(text, terms)) for n, text in enumerate(cell))
        elif name in own and own[name].measure == "value":
            yield name, [(_value(cell)[:_EXCERPT], True)]
        else:
            yield name, _marked(_value(cell), terms)


def _value(cell: Any) -> str:
    if isinstance(cell, tuple):
        return " + ".join(map(str, cell)) or "no label"
    if pd.isna(cell):
        return "(missing)"
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)


def _marked(text: str, terms: tuple[str, ...]) -> Pieces:
    """An excerpt around the first term."""
    spans = Terms(terms).spans(text) if terms else []
    start = max(min(spans[0][1] - _BEFORE_CUE, len(text) - _EXCERPT), 0) if spans else 0
    stop = start + _EXCERPT
    # Cut between words, where there is a space nearby.
    start = max(text.find(" ", start, start + _LONG_WORD) + 1, start) if start else 0
    stop = max(text.find(" ", stop, stop + _LONG_WORD), stop)
    done, pieces = start, [(_ELLIPSIS * (start > 0), False)]
    for _, first, last in spans:
        if last <= stop:
            pieces += [(text[done:first], False), (text[first:last], True)]
            done = last
    return [*pieces, (text[done:stop] + _ELLIPSIS * (stop < len(text)), False)]
