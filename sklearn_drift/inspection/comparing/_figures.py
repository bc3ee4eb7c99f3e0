"""From each model's predictions to the frames of a comparison."""

from dataclasses import dataclass, field
from typing import Any

import joblib
import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from ._comparison import ModelComparison
from ._descriptions import constant_answer, describe_view
from ._fitting import Outputs
from ._gains import gains
from ._metrics import Metric, Scores
from ._replay import Replay, replay_of
from ._test_sets import TestSet, View
from ._thresholds import Movable, best_moved, log_probabilities

_COLUMNS = ["score", "sd", "gain", "gain_low", "gain_high"]


@dataclass
class Figures:
    """Rows are keyed by test, model, metric and, for a slice, its name."""

    views: list[View]
    runs: dict[Any, list[dict[TestSet, Outputs]]]
    reads: dict[tuple[Any, View], dict[Any, list[str]]]  # by model and view, each metric's methods
    summary: dict[Any, dict[str, float]] = field(default_factory=dict)
    slices: dict[Any, dict[str, float]] = field(default_factory=dict)
    constants: dict[Any, tuple[str, float]] = field(default_factory=dict)  # keyed with no model
    reasons: dict[Any, str] = field(default_factory=dict)
    changed: list[Any] = field(default_factory=list)

    def score(self, verbose: int) -> None:
        for view in tqdm(self.views, "scoring", disable=not verbose, leave=False):
            for metric in view.metrics:
                self._score(view, metric)

    def _score(self, view: View, metric: Metric) -> None:
        replays = [self._replays(name, view, metric) for name in self.runs]
        distinct: dict[Any, Scores] = {}  # a deterministic model predicts alike with every seed
        models = []
        for runs in replays:
            scored = [Scores(metric, run) for run in runs]
            keys = [
                joblib.hash((each.run.outputs, run.classes, each.credit))
                for each, run in zip(scored, runs, strict=True)
            ]
            models.append(list(map(distinct.setdefault, keys, scored)))
        parts: dict[Any, np.ndarray] = {(): np.arange(len(metric.rows.y))}
        if view.name == view.test.name:
            parts |= {(name,): rows for name, rows in view.test.slices.items()}
        tested = {}
        for part, rows in parts.items():
            constant = constant_answer(models[0][0], rows, replays[0][0].classes)
            self.constants[view.name, metric.name, *part] = constant
            found = gains(models, rows, view.test.groups)
            for name, gain in zip(self.runs, found, strict=True):
                key = view.name, name, metric.name, *part
                (self.slices if part else self.summary)[key] = {"n": len(rows)} | gain.figures()
                if gain is not found[0] and gain.why_none:
                    self.reasons[key] = gain.why_none
                elif gain is not found[0] and part:
                    tested[key] = gain
        self.changed += [key for key, gain in tested.items() if gain.is_clear(len(tested))]

    def _replays(self, name: Any, view: View, metric: Metric) -> list[Replay]:
        methods, found = self.reads[name, view][metric.name], []
        for run in self.runs[name]:
            outputs = run[view.test]
            values = {method: outputs.values[method] for method in methods}
            found.append(replay_of(values, outputs.labels, view.test.rows))
        return found

    def move_threshold(self, method: str) -> None:
        """``method`` is the baseline's, and gives a score for each class."""
        first, others = self.views[0], list(self.runs)[1:]
        for view in self.views:
            for cost, metric in zip(first.metrics, view.metrics, strict=True):
                needed = np.array(
                    [self.summary[first.name, name, cost.name]["score"] for name in others]
                )
                pairs = zip(
                    self._movable(first, cost, method),
                    self._movable(view, metric, method),
                    strict=True,
                )
                moved = np.mean([best_moved(*pair, needed) for pair in pairs], axis=0)
                for name, score in zip(self.runs, [np.nan, *moved], strict=True):
                    self.summary[view.name, name, metric.name]["moved_threshold"] = score

    def _movable(self, view: View, metric: Metric, method: str) -> list[Movable]:
        baseline, found = next(iter(self.runs)), []
        for run, replay in zip(
            self.runs[baseline], self._replays(baseline, view, metric), strict=True
        ):
            raw, labels = run[view.test].values[method], run[view.test].labels
            raw = log_probabilities(raw) if method == "predict_proba" else raw
            raw = raw if raw.ndim == 2 else np.column_stack([np.zeros(len(raw)), raw])
            found.append(
                Movable(
                    metric,
                    replay,
                    raw,
                    view.test.rows.target.collapsed(labels, None, labels).decided,
                )
            )
        return found

    def comparison(
        self, is_several: bool, settings: dict[str, Any], **details: Any
    ) -> ModelComparison:
        names = [metric.name for metric in self.views[0].metrics]
        levels = ["test", "model", "metric"] if is_several else ["test", "model"]
        columns = [name for name in next(iter(self.summary.values())) if name != "n"]
        sizes = {view.name: len(view.test.rows.y) for view in self.views}
        found = ModelComparison(
            _frame(self.summary, levels, columns),
            _frame(self.slices, [*levels, "slice"], ["n", *_COLUMNS]),
            {"scoring": names if is_several else names[0], **settings, "n_test": sizes},
        )
        found._details = details | {
            "kind": self.views[0].test.rows.target.name,
            "tests": {view.name: describe_view(view) for view in self.views},
            "constants": self.constants,
            "reasons": self.reasons,
            "changed": self.changed,
        }
        return found


def _frame(rows: dict[Any, Any], levels: list[str], columns: list[str]) -> pd.DataFrame:
    places = map(["test", "model", "metric", "slice"].index, levels)
    keys = [[key[place] for key in rows] for place in places]
    # Levels in the order given, so that the frame is sorted and .loc needs no sort.
    codes, values = zip(*(pd.Series(each, dtype=object).factorize() for each in keys), strict=True)
    index = pd.MultiIndex(values, codes, names=levels)
    frame = pd.DataFrame(list(rows.values()), index, columns)
    return frame.iloc[np.lexsort(codes[::-1])]
