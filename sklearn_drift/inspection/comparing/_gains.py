"""Each model's score on some rows, and its gain over the first, with an interval if one holds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ._intervals import Spread, bootstrapped, effective_count, jackknifed, satterthwaite
from ._metrics import Scores
from ._unseen import decides, unseen_variance

_FEWEST_GROUPS = 4
_FEWEST_ROWS, _FEWEST_FOR_SCORES, _FEWEST_FOR_NUMBERS = 5, 20, 50
_MEANS_OVER_ROWS = ("accuracy", "neg_log_loss")
_MEANS_OVER_CLASSES = ("macro", "balanced", "_ovr", "_ovo")
_FROM_0_TO_1 = ("accuracy", "balanced_accuracy", "f1", "precision", "recall", "roc_auc")


@dataclass(frozen=True)
class Gain:
    scores: np.ndarray  # one for each run
    gain: float
    spread: Spread | None = None
    why_none: str | None = None
    limit: float = np.inf

    def figures(self) -> dict[str, float]:
        reach = np.nan if self.spread is None else self.spread.half_width()
        low, high = np.clip([self.gain - reach, self.gain + reach], -self.limit, self.limit)
        sd = self.scores.std(ddof=1) if len(self.scores) > 1 else np.nan
        return {
            "score": self.scores.mean(),
            "sd": sd,
            "gain": self.gain,
            "gain_low": low,
            "gain_high": high,
        }

    def is_clear(self, among: int) -> bool:
        """Whether the gain differs from 0 after Bonferroni's correction."""
        return self.spread is not None and abs(self.gain) > self.spread.half_width(0.05 / among)


def gains(models: list[list[Scores]], rows: np.ndarray, groups: np.ndarray | None) -> list[Gain]:
    """A model has a run for each seed, or one for all. Runs that are alike are the same object."""
    runs = list(dict.fromkeys(run for model in models for run in model))
    places = [[runs.index(run) for run in model] for model in models]
    units = np.arange(len(rows)) if groups is None else pd.factorize(groups[rows])[0]
    whole = np.array([run.on(rows) for run in runs])
    whole[~np.isfinite(whole)] = np.nan
    why_none, df = _too_few(runs, rows, units, groups is not None)
    if is_needed := len(models) > 1 and not why_none and np.isfinite(whole[places[0]]).all():
        deviations = _deviations(runs, rows, units)
        unseen = unseen_variance([model[0] for model in models], rows, units)

    found, first = [], places[0]
    limit = 1 if runs[0].metric.known_as.startswith(_FROM_0_TO_1) else np.inf
    for at, own in enumerate(places):
        each, spread = whole[own] - whole[first], None
        reason = "the metric is undefined on these rows" if np.isnan(each).any() else why_none
        if at == 0 and np.isfinite(each).all():
            spread, reason = Spread(0, 1, 0, 1), None
        elif is_needed and not reason:
            paired = deviations[own] - deviations[first]
            most = satterthwaite(paired) if runs[0].run.classes is None else df  # for heavy tails
            spread = Spread.of(each, paired, unseen[at], min(df, most))
            if not np.isfinite(spread.of_rows):
                spread, reason = (
                    None,
                    "the metric rests on a few rows, and is undefined without them",
                )
            elif spread.half_width() <= 1e-12 * abs(whole[first]).max():
                spread, reason = None, "no row here tells the two models apart by this metric"
        found.append(Gain(whole[own], each.mean(), spread, reason, limit))
    return found


def _deviations(runs: list[Scores], rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    if all(run.closed_form for run in runs):
        return jackknifed(np.array([run.without_each(rows, units)[:-1] for run in runs]))
    # The jackknife fails for a metric that is not smooth, such as a median or a worst group.
    return bootstrapped(lambda drawn: [run.on(drawn) for run in runs], rows, units)


def _too_few(
    runs: list[Scores], rows: np.ndarray, units: np.ndarray, has_groups: bool
) -> tuple[str | None, float]:
    """Why these rows can have no interval, or else its degrees of freedom.

    It looks at no prediction: an interval that is given only for some outcomes would not hold.
    """
    sizes, is_decided = np.bincount(units), all(map(decides, runs))
    fewest = _FEWEST_ROWS if is_decided else _FEWEST_FOR_SCORES
    fewest = _FEWEST_FOR_NUMBERS if runs[0].run.classes is None else fewest
    if len(rows) < fewest:
        return f"an interval for this metric needs {fewest} rows or more", 0
    if len(sizes) < _FEWEST_GROUPS:
        return f"the rows are from fewer than {_FEWEST_GROUPS} groups", 0
    count = effective_count(sizes)
    for members in _classes_that_count(runs[0], rows):
        sizes = np.bincount(units, members)
        if members.sum() < _FEWEST_ROWS or np.count_nonzero(sizes) < _FEWEST_GROUPS:
            spread = f", from {_FEWEST_GROUPS} groups or more" * has_groups
            return f"this metric needs {_FEWEST_ROWS} rows of each class{spread}", 0
        if not is_decided:
            count = min(count, effective_count(sizes))
    return None, count - 1


def _classes_that_count(scores: Scores, rows: np.ndarray) -> list[np.ndarray]:
    """A mask of the rows for each class that the metric leans on, however rare it is."""
    metric, y = scores.metric, scores.y[rows]
    if metric.known_as in _MEANS_OVER_ROWS:
        return []
    if metric.is_by_label:
        if metric.scoring.average == "micro":
            return [y.any(axis=1)]
        return [label == value for label in y.T[np.ptp(y, axis=0) > 0] for value in (0, 1)]
    if not metric.rows.target.one_class_a_row:
        return []
    if any(part in metric.known_as for part in _MEANS_OVER_CLASSES):
        present = pd.unique(y)
        lacks_one = len(present) < len(metric.rows.target.classes)
        return [np.zeros(len(y), bool)] if lacks_one else [y == each for each in present]
    codes = pd.factorize(y)[0]
    is_commonest = codes == np.bincount(codes).argmax()
    can_do_with_one = decides(scores) or not metric.known_as  # as a recall can
    return [] if can_do_with_one and not codes.any() else [is_commonest, ~is_commonest]
