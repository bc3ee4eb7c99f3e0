"""A column of free text, which is searched by its words and its length."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.preprocessing import FunctionTransformer

from ..._text import UNSPACED_LETTER
from ...bias import BiasModel, ColumnsOnly
from ._base import Column, Cues, encodable
from ._bins import Bins
from ._vocabulary import Vocabulary

_MOST_CATEGORIES, _FEWEST_WORDS, _CELLS_READ = 30, 4, 1000


class Text(Column):
    kind = "text"
    has_terms = True

    @classmethod
    def suits(cls, name: str, present: pd.Series) -> bool:
        """Texts may repeat, as for each rater, if there are many and they are long."""
        if pd.api.types.infer_dtype(present) != "string":
            return False
        if name.strip().lower() in ("text", "hypothesis"):
            return True
        # The nunique of pandas 2 takes all strings that have a lone surrogate for one.
        n_distinct, n_words = len(set(present)), typical_words(present)
        is_prose = n_distinct > _MOST_CATEGORIES and n_words >= _FEWEST_WORDS
        has_words = n_words >= 2 or present.str.contains(" ").mean() > 0.5
        return is_prose or (has_words and n_distinct > len(present) / 2)

    @classmethod
    def read(cls, cells: pd.Series) -> pd.Series:
        texts = (encodable(str(cell)) for cell in cells.astype(object).where(cells.notna(), ""))
        return pd.Series(list(texts), dtype=object)

    @classmethod
    def measure(cls, cells: pd.Series, measure: str) -> pd.Series:
        return cells if measure == "words" else cells.map(len).astype(int)

    def words(self) -> Vocabulary:
        texts = self.measure(self.cells, "words").tolist()
        return Vocabulary.of(replace(self.field, measure="words"), texts)

    def parts(self, least_rows: int) -> list[Any]:
        lengths = self.measure(self.cells, "length")
        # Control for the exact length, which frequent words would otherwise proxy.
        trend = np.log1p(lengths.to_numpy())
        field = replace(self.field, measure="length")
        return [self.words(), Bins.of_ranges(field, lengths, trend - trend.mean())]

    def trials(self) -> list[tuple[str, Any, Any]]:
        lengths = np.log1p(self.measure(self.cells, "length")).to_frame(self.name)
        as_they_are = FunctionTransformer().set_output(transform="default")
        return [
            (f"{self.name}: words", BiasModel(as_they_are), self.cells.tolist()),
            (f"{self.name}: length", ColumnsOnly([self.name]), lengths),
        ]

    def cues(self) -> Cues:
        return self.words().words()

    def texts(self) -> list[list[str]]:
        """Each row's texts."""
        return [[text] for text in self.cells]

    def cell_of(self, texts: list[str]) -> Any:
        """Undo ``texts`` for one row."""
        return texts[0]


def typical_words(texts: pd.Series) -> float:
    """The median number of words. In a script with no spaces, two letters count as one."""
    some = texts.iloc[:: 1 + len(texts) // _CELLS_READ]
    return np.median([max(len(t.split()), len(UNSPACED_LETTER.findall(t)) / 2) for t in some])
