"""The column "options" of choices, which is searched by each option's words and style."""

from dataclasses import replace
from typing import Any

import pandas as pd

from ..._targets import Choices
from ...bias import LinearChoice, OptionStyle, option_style
from ._base import encodable
from ._bins import Bins
from ._conditions import STYLES
from ._text import Text

_MOST_POSITIONS = 10


class OptionTexts(Text):
    """Its cells are lists of texts, and its fields have a value for each option."""

    kind = "options"

    @classmethod
    def read(cls, cells: pd.Series) -> pd.Series:
        return pd.Series([list(map(encodable, options)) for options in cells], dtype=object)

    @classmethod
    def measure(cls, cells: pd.Series, measure: str) -> pd.Series:
        """A style marks the options that have the most of it in their row, unless all do."""
        texts = cells.explode()
        if measure == "words":
            return texts.reset_index(drop=True)
        choices = Choices(None, texts.tolist(), cells.map(len).to_numpy())
        values = pd.Series(option_style(choices, measure))
        by_row = values.groupby(texts.index.to_numpy())
        return (values == by_row.transform("max")) & (values > by_row.transform("min"))

    def parts(self, least_rows: int) -> list[Any]:
        most = self.cells.map(len).max()
        places = range(1 if most == 2 else min(most, _MOST_POSITIONS))
        styles = [
            Bins.of_values(replace(self.field, measure=m), self.measure(self.cells, m), [True])
            for m in [*STYLES, *(f"position {place}" for place in places)]
        ]
        return [self.words(), *styles]

    def trials(self) -> list[tuple[str, Any, Any]]:
        seen, styles = self.cells.to_frame("options"), ("length", "markdown", "position")
        return [
            ("options alone", LinearChoice(), seen),
            *((s, OptionStyle(s), seen) for s in styles),
        ]

    def texts(self) -> list[list[str]]:
        return self.cells.tolist()

    def cell_of(self, texts: list[str]) -> Any:
        return texts
