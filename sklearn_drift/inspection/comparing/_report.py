"""A comparison's frames, read as the plot and the page need them.

A comparison that an older release stored, or that a user built from frames, has no details. All
that is read from them is therefore optional.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Report:
    summary: pd.DataFrame
    slices: pd.DataFrame
    settings: dict[str, Any]
    details: dict[str, Any]

    @cached_property
    def tests(self) -> list[Any]:
        return self.summary.index.unique("test").tolist()

    @cached_property
    def models(self) -> list[Any]:
        return self.summary.index.unique("model").tolist()

    @cached_property
    def metrics(self) -> list[Any]:
        if "metric" in self.summary.index.names:
            return self.summary.index.unique("metric").tolist()
        return [self.settings["scoring"]]

    def detail(self, kind: str, key: Any, default: Any = None) -> Any:
        return self.details.get(kind, {}).get(key, default)

    def about(self, test: Any) -> dict[str, Any]:
        return self.detail("tests", test, {})

    def of(self, test: Any, metric: Any) -> pd.DataFrame:
        """A row for each model."""
        return _where(self.summary, test=test, metric=metric)

    def slices_of(self, test: Any, metric: Any) -> dict[Any, pd.DataFrame]:
        found = _where(self.slices, test=test, metric=metric)
        return {name: _where(found, slice=name) for name in found.index.unique("slice")}

    def cost_test(self, test: Any) -> Any:
        """The first test that is scored as this one is: by whole rows, or by label."""
        kind = self.about(test).get("is_by_label")
        return next(each for each in self.tests if self.about(each).get("is_by_label") == kind)

    def title(self, test: Any) -> str:
        if not self.about(test).get("is_not_debiased"):
            return str(test)
        return f"{str(test).removesuffix(', debiased')} (could not be debiased)"

    def digits(self, metric: Any) -> int:
        """Enough for three figures of the largest score, and one of the least clear gain."""
        rows = _where(self.summary, metric=metric)
        largest = rows["score"].abs().max()
        digits = 2 - np.floor(np.log10(largest * 0.999)) if largest > 0 else 3
        if len(clear := rows["gain"][is_clear(rows)].abs()):
            digits = max(digits, -np.floor(np.log10(clear.min())))
        return int(np.clip(digits, 0, 9))

    def warnings(self, kind: str) -> list[tuple[Any, str]]:
        """Those about a "test" or a "model", each with its name."""
        return [(name, text) for of, name, text in self.details.get("warnings", ()) if of == kind]


def is_clear(rows: Any) -> Any:
    return (rows["gain_low"] > 0) | (rows["gain_high"] < 0)


def _where(frame: pd.DataFrame, **levels: Any) -> pd.DataFrame:
    """Unlike ``xs``, it takes a tuple as a name, and skips a level that the frame lacks."""
    for level in levels.keys() & set(frame.index.names):
        frame = frame[[each == levels[level] for each in frame.index.get_level_values(level)]]
        frame = frame.droplevel(level)
    return frame
