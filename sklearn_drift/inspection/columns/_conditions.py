"""What a suspect is made of: a field that is read from ``X``, and a condition on it."""

import dataclasses
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

from ..._images import PROPERTIES
from ...feature_extraction import TermsExtractor

STYLES = {
    "length": "the longest option",
    "headers": "the option with the most headers",
    "list items": "the option with the most list items",
    "bold": "the option with the most bold text",
}


@dataclass(frozen=True)
class Field:
    """One value for each row of ``X``; in choices, for each option."""

    form: str  # of X: "texts", "pairs", "table" or "choices"
    column: Any  # a name or a position; None for all of a matrix
    where: str
    measure: str  # "words", "length", "overlap", "value", "cluster", a style or an image's property
    column_kind: str = "category"  # how the cells of a "value" are read
    partition: Any = dataclasses.field(default=None, compare=False)  # how to find a "cluster"


@dataclass(frozen=True)
class Condition(Field):
    """Holds for any of ``terms``, any of ``values``, or ``low < value <= high``; else for a gap."""

    terms: tuple[str, ...] = ()
    values: tuple[Any, ...] = ()
    low: Any = None
    high: Any = None

    @classmethod
    def on(cls, field: Field, **test: Any) -> "Condition":
        return cls(*(getattr(field, each.name) for each in fields(Field)), **test)

    @property
    def is_range(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def kind(self) -> str:
        if self.measure == "value":
            return "range" if self.is_range else "value" if self.values else "gap"
        if self.measure in ("words", "length", "overlap", "cluster"):
            return self.measure
        if self.measure in PROPERTIES:
            return PROPERTIES[self.measure]
        return "markdown" if self.measure in STYLES else "position"

    @property
    def cues(self) -> tuple[str, ...]:
        if self.terms:
            return self.terms
        if self.form == "choices":
            return (STYLES.get(self.measure, f"the option at {self.measure}"),)
        if self.measure == "cluster":
            return (f"cluster {self.values[0]}",)
        name = self.where if self.measure == "value" else self.measure
        if self.values:
            listed = ", ".join(map(_shown, self.values))
            return (f"{name} = {listed}" if len(self.values) == 1 else f"{name} in ({listed})",)
        if not self.is_range:
            return (f"{name} is missing",)
        unit = " characters" if self.measure == "length" else ""
        if self.high is None:
            return (f"{name} > {_shown(self.low)}{unit}",)
        start = "" if self.low is None else f"{_shown(self.low)} < "
        return (f"{start}{name} <= {_shown(self.high)}{unit}",)

    def holds(self, cells: pd.Series) -> np.ndarray:
        if self.terms:
            return TermsExtractor(self.terms).fit_transform(cells).sum(axis=1) > 0
        if self.values:
            held = {isinstance(each, str) for each in cells.dropna().unique()}
            if held and held.isdisjoint(isinstance(each, str) for each in self.values):
                raise ValueError(
                    f"The suspect {self.cues[0]} is about values of another type than the column "
                    f"{self.where!r} now holds. Convert it, as with astype."
                )
            return cells.astype(object).isin(self.values).to_numpy()
        if not self.is_range:
            return cells.isna().to_numpy()
        inside = cells.notna().to_numpy(copy=True)
        present = cells[inside]
        above = True if self.low is None else present > self.low
        below = True if self.high is None else present <= self.high
        inside[inside] = np.asarray(above & below, dtype=bool)
        return inside


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:z.12g}"
    return str(value).removesuffix(" 00:00:00")
