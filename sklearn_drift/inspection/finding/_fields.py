"""What a suspect is made of: a field that is read from ``X``, and a condition on it."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import pandas as pd

from ..._targets import read_choices
from ..._text import as_form, as_texts, text_columns
from ..._validation import column_names
from ...bias import option_style
from ...feature_extraction import ColumnsExtractor, OverlapExtractor, TermsExtractor
from ._columns import read_columns

MAX_COLUMNS = 200

_STYLES = {
    "length": "the longest option",
    "headers": "the option with the most headers",
    "list items": "the option with the most list items",
    "bold": "the option with the most bold text",
}
_MOST_POSITIONS = 10


@dataclass(frozen=True)
class Field:
    """One value for each row of ``X``; in choices, for each option."""

    form: str  # of X: "texts", "pairs", "table" or "choices"
    column: Any  # a name or a position
    where: str
    measure: str  # "words", "length", "overlap", "value", or for choices the name of a style

    def read(self, X: Any) -> pd.Series:
        if self.form == "choices":
            return self._of_options(X)
        if self.measure == "overlap":
            return pd.Series(np.asarray(OverlapExtractor().transform(X))[:, 0])
        if self.form == "table":
            cells = ColumnsExtractor([self.column], encode=False).fit_transform(X)[self.column]
        else:
            texts = as_form(X, 1 + (self.form == "pairs"), "The suspects were found in")
            cells = pd.Series(texts[:, self.column], dtype=object)
        if self.measure == "value":
            return _comparable(cells)
        cells = cells.astype(object).where(cells.notna(), "")
        return cells if self.measure == "words" else cells.map(len).astype(int)

    def _of_options(self, X: Any) -> pd.Series:
        choices = read_choices(X)
        if self.measure == "words":
            return pd.Series(choices.texts, dtype=object)
        values = pd.Series(option_style(choices, self.measure))
        by_row = values.groupby(np.repeat(np.arange(len(choices.counts)), choices.counts))
        return (values == by_row.transform("max")) & (values > by_row.transform("min"))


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
        if self.measure in ("words", "length", "overlap"):
            return self.measure
        return "markdown" if self.measure in _STYLES else "position"

    @property
    def cues(self) -> tuple[str, ...]:
        if self.terms:
            return self.terms
        if self.form == "choices":
            return (_STYLES.get(self.measure, f"the option at {self.measure}"),)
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

    def holds(self, X: Any) -> np.ndarray:
        cells = self.read(X)
        if self.terms:
            return TermsExtractor(self.terms).fit_transform(cells).sum(axis=1) > 0
        if self.values:
            return cells.astype(object).isin(self.values).to_numpy()
        if not self.is_range:
            return cells.isna().to_numpy()
        inside = cells.notna().to_numpy(copy=True)
        present = cells[inside]
        above = True if self.low is None else present > self.low
        below = True if self.high is None else present <= self.high
        inside[inside] = np.asarray(above & below, dtype=bool)
        return inside


def fields_of(X: Any, are_choices: bool) -> list[Field]:
    """Everything in ``X`` that may hold a shortcut."""
    if are_choices:
        most = read_choices(X).counts.max()
        places = range(1 if most == 2 else min(most, _MOST_POSITIONS))
        measures = ["words", *_STYLES, *(f"position {place}" for place in places)]
        return [Field("choices", "options", "options", measure) for measure in measures]
    columns, names = read_columns(X), column_names(X)
    if columns is None or columns.frame.empty:
        raise ValueError(
            "X must hold texts, pairs, choices or a dense table. For images or a sparse matrix, "
            "pass the model's predictions in its place, and as X a table or texts that describe "
            "the rows."
        )
    check_width(columns.frame)
    frame = columns.frame
    if columns.are_pairs or (frame.shape[1] == 1 and columns.is_text(frame.columns[0])):
        as_texts(X)  # refuses a missing text before the model is asked
        sides = ["premise", "hypothesis"] if columns.are_pairs else ["text"]
        if names and all(isinstance(name, str) for name in names):
            sides = text_columns(names)
        form = "pairs" if columns.are_pairs else "texts"
        found = [Field(form, place, side, "words") for place, side in enumerate(sides)]
    else:
        sources = names or [
            name if isinstance(next(iter(X)), dict) else place for place, name in enumerate(frame)
        ]
        found = [
            Field("table", source, name, "words" if columns.is_text(name) else "value")
            for source, name in zip(sources, frame, strict=True)
        ]
    found += [replace(field, measure="length") for field in found if field.measure == "words"]
    return found + [Field("pairs", 1, "pair", "overlap")] * columns.are_pairs


def check_width(table: Any) -> None:
    shape: Any = getattr(table, "shape", ())
    if len(shape) == 2 and shape[1] > MAX_COLUMNS:
        raise ValueError(
            f"X has {shape[1]:,} columns, and the limit is {MAX_COLUMNS}, since every pair of "
            "columns is searched. Pass the model's predictions in its place, and as X the columns "
            "that could be shortcuts."
        )


def _comparable(cells: pd.Series) -> pd.Series:
    """Times in UTC with no zone, whichever library held them, and lists and dicts as text."""
    if cells.dtype == object or pd.api.types.is_datetime64_any_dtype(cells):
        if pd.api.types.infer_dtype(cells) in ("datetime64", "datetime", "date"):
            return pd.to_datetime(cells, utc=True).dt.tz_localize(None)
        return cells.map(lambda cell: cell if cell.__hash__ else str(cell))
    return cells


def _shown(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:z.12g}"
    return str(value).removesuffix(" 00:00:00")
