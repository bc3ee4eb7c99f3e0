"""The errors that a page quotes for a suspect, cut short and with its cues marked."""

import base64
from collections.abc import Iterator
from typing import Any

import pandas as pd

from .._shared import EXCERPT_LENGTH, Pieces, marked_excerpt
from ..columns import Condition

_EXAMPLES, _OTHER_COLUMNS = 3, 5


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


def captioned(gallery: dict[str, list[dict[str, Any]]]) -> dict[str, Any]:
    """A gallery's strips, with each answer as text and each thumbnail as an address."""

    def shown(row: int, gold: Any, predicted: Any, jpeg: bytes | None) -> dict[str, Any]:
        address = jpeg and f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"
        answers = {"gold": None if gold is None else _value(gold), "predicted": _value(predicted)}
        return {"row": row, "picture": address} | answers

    return {name: [shown(**each) for each in rows] for name, rows in gallery.items()}


def _cells(cells: pd.Series, own: dict[str, Condition]) -> Iterator[tuple[str, Pieces]]:
    others = [name for name in cells.index if name not in own][:_OTHER_COLUMNS]
    for name, cell in cells[cells.index.isin([*own, *others])].items():
        terms = own[name].terms if name in own else ()
        if isinstance(cell, list):
            yield from ((f"option {n}", marked_excerpt(text, terms)) for n, text in enumerate(cell))
        elif name in own and own[name].measure == "value":
            yield name, [(_value(cell)[:EXCERPT_LENGTH], True)]
        else:
            yield name, marked_excerpt(_value(cell), terms)


def _value(cell: Any) -> str:
    if isinstance(cell, tuple):
        return " + ".join(map(str, cell)) or "no label"
    if pd.isna(cell):
        return "(missing)"
    return f"{cell:.6g}" if isinstance(cell, float) else str(cell)
