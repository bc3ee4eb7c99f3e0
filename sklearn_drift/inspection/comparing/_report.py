"""A comparison's frames, read as the plot and the page need them.

A comparison that was stored before format 4 has no details, so all of them are optional.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from ..._targets import KINDS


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
        return self.detail("tests", test, {"is_debiased": str(test).endswith(", debiased")})

    def any_test(self, detail: str) -> bool:
        return any(self.about(test).get(detail) for test in self.tests)

    @property
    def kind(self) -> Any:
        return KINDS[self.details.get("kind", "classes")]

    def is_rerun(self, model: Any) -> bool:
        return _where(self.summary, model=model)["sd"].notna().any()

    def gains_of(self, model: Any) -> list[dict[str, Any]]:
        """Its row for each test and metric. A score that could not be debiased is left out."""
        tests = [test for test in self.tests if not self.about(test).get("is_not_debiased")]
        rows = []
        for test, metric in product(tests or self.tests, self.metrics):
            row = self.of(test, metric).iloc[self.models.index(model)]
            shift = row.get("moved_threshold", np.nan) - (row["score"] - row["gain"])
            place = {
                "model": model,
                "test": test,
                "title": self.title(test),
                "metric": metric,
                "digits": self.digits(metric),
            }
            rows.append({**row, **place, "shift": shift, "is_clear": self.is_clear(row)})
        return rows

    @cached_property
    def headline(self) -> dict[str, Any] | None:
        """The largest clear gain, on the last test that has one, by the first metric that does."""
        rows = [row for model in self.models for row in self.gains_of(model) if row["gain_low"] > 0]
        return max(
            rows,
            key=lambda row: (
                -self.metrics.index(row["metric"]),
                self.tests.index(row["test"]),
                row["gain"],
            ),
            default=None,
        )

    @property
    def any_clear(self) -> bool:
        return any(row["is_clear"] for model in self.models for row in self.gains_of(model))

    def changed_slices(self, model: Any) -> list[str]:
        changed = (
            f"\u201c{key[3]}\u201d" for key in self.details.get("changed", ()) if key[1] == model
        )
        return list(dict.fromkeys(changed))

    def no_better_than_constant(self) -> list[str]:
        """The tests and slices on which no model beats the commonest answer."""
        found, metric = [], self.metrics[0]
        for test in self.tests if not self.kind.is_continuous else ():
            parts = {(): self.of(test, metric)}
            parts |= {(name,): rows for name, rows in self.slices_of(test, metric).items()}
            for part, rows in parts.items():
                _, constant = self.detail("constants", (test, metric, *part), (None, np.nan))
                # On rows of one class the commonest answer is always right, which says nothing.
                if rows["score"].max() <= constant and not np.isclose(constant, [0, 1]).any():
                    where = f"the slice \u201c{part[0]}\u201d of " if part else ""
                    found.append(f"{where}\u201c{self.title(test)}\u201d")
        return found

    def ranked_slices(self, test: Any, metric: Any) -> tuple[list[Any], list[Any]]:
        """The slices by the baseline's score, and those on which that is undefined."""
        slices = self.slices_of(test, metric).items()
        scored = [each for each in slices if np.isfinite(each[1]["score"].iloc[0])]
        undefined = [each for each in slices if np.isnan(each[1]["score"].iloc[0])]
        return sorted(scored, key=lambda each: each[1]["score"].iloc[0]), undefined

    @staticmethod
    def is_clear(rows: Any) -> Any:
        return (rows["gain_low"] > 0) | (rows["gain_high"] < 0)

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
        if len(clear := rows["gain"][self.is_clear(rows)].abs()):
            digits = max(digits, -np.floor(np.log10(clear.min())))
        return int(np.clip(digits, 0, 9))

    def warnings(self, kind: str) -> list[tuple[Any, str]]:
        """Those about a "test" or a "model", each with its name."""
        return [(name, text) for of, name, text in self.details.get("warnings", ()) if of == kind]


def _where(frame: pd.DataFrame, **levels: Any) -> pd.DataFrame:
    """Unlike ``xs``, it takes a tuple as a name, and skips a level that the frame lacks."""
    for level in levels.keys() & set(frame.index.names):
        frame = frame[[each == levels[level] for each in frame.index.get_level_values(level)]]
        frame = frame.droplevel(level)
    return frame
