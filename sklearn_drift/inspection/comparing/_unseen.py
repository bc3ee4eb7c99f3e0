"""What a sample may have missed: the variance of a row or two that would have gone otherwise.

Where few rows tell two models apart, the jackknife and the bootstrap both find too little variance,
or none. Adding pseudo-observations mends that, as in Bonett and Price's interval for paired
proportions. A row's effect is measured by changing it and scoring again, so any metric will do.
"""

import numpy as np
from scipy.special import expit

from ._intervals import rows_that_go_together
from ._metrics import Scores

_ROWS_A_CLASS = 3


def decides(scores: Scores) -> bool:
    """Whether the metric reads only a classifier's decisions."""
    return scores.run.classes is not None and list(scores.run.outputs) == ["predict"]


def unseen_variance(models: list[Scores], rows: np.ndarray, units: np.ndarray) -> np.ndarray:
    """For each model's gain over the first, given one run of each."""
    chosen = _rows_to_change(models[0], rows)
    if all(map(decides, models)):  # two more rows, one that each model alone gets right
        effects = np.array([_of_decisions(each, rows, chosen) for each in models])
        effects = np.sqrt(2) * np.fmax(effects, effects[0])
    else:  # one more row, whose label surprises both
        first, *others = models
        chosen = np.unique([*chosen, *(_most_disputed(each, first, rows) for each in others)])
        effects = np.array([_of_labels(each, first, rows, chosen) for each in models])
        effects = abs(effects - effects[0])
        if first.run.classes is None:  # two, since a number's error has no bound
            effects *= np.sqrt(2)
    largest = np.where(np.isfinite(effects), effects, 0).max(axis=1)
    if units.max() + 1 < len(rows):
        largest *= rows_that_go_together(np.array([_errors(each, rows) for each in models]), units)
    return largest**2


def _rows_to_change(scores: Scores, rows: np.ndarray) -> np.ndarray:
    """A few rows of the rarest class and of the commonest, the heaviest among them."""
    given, y = scores.metric.rows, scores.y[rows]
    order = np.random.default_rng(0).permutation(len(rows))
    if given.target.is_continuous or given.target.has_options:
        strata = np.arange(len(rows)) % 2
    else:
        strata = given.target.strata(y) if y.ndim == 2 else np.unique(y, return_inverse=True)[1]
    values, counts = np.unique(strata, return_counts=True)
    weight = scores.weight(rows).reshape(len(rows), -1).max(axis=1)
    chosen = []
    for stratum in dict.fromkeys(values[np.argsort(counts, kind="stable")[[0, -1]]]):
        members = order[strata[order] == stratum]
        chosen += [members[weight[members].argmax()], *members[1:_ROWS_A_CLASS]]
    return np.array(chosen)


def _most_disputed(one: Scores, other: Scores, rows: np.ndarray) -> int:
    """The row whose predicted numbers or probabilities differ most."""

    def values(scores: Scores) -> np.ndarray:
        outputs = scores.run.outputs
        if "decision_function" in outputs:
            return expit(outputs["decision_function"][rows].reshape(len(rows), -1)[:, -1:])
        found = outputs.get("predict" if scores.run.classes is None else "predict_proba")
        return np.zeros((len(rows), 1)) if found is None else found[rows].reshape(len(rows), -1)

    mine, theirs = values(one), values(other)
    if mine.shape != theirs.shape:
        mine, theirs = mine[:, -1:], theirs[:, -1:]
    return abs(mine - theirs).max(axis=1).argmax()


def _of_decisions(scores: Scores, rows: np.ndarray, chosen: np.ndarray) -> list[float]:
    """How far the score moves when a row turns from wrong to right."""

    def answering(row: int, answer: np.ndarray) -> float:
        predicted = scores.run.outputs["predict"][rows].astype(answer.dtype)
        predicted[row] = answer[row]
        return scores.on(rows, predicted=predicted)

    right = scores.y[rows]
    wrong = scores.target.take(rows).mistaken(scores.y[rows])
    right = right.astype(kind := np.result_type(right, wrong, scores.run.outputs["predict"]))
    if scores.metric.known_as:  # to such a metric, the rows of a class are alike
        chosen = chosen[::_ROWS_A_CLASS]
    return [abs(answering(row, right) - answering(row, wrong.astype(kind))) for row in chosen]


def _of_labels(scores: Scores, first: Scores, rows: np.ndarray, chosen: np.ndarray) -> list[float]:
    """How the score moves when a row gets another label, or a number as far off as the worst."""
    y, before = scores.y[rows], scores.on(rows)
    if scores.metric.rows.target.is_continuous:
        residuals = y - first.run.outputs.get("predict", first.y)[rows]
        other = y + np.copysign(abs(residuals).max(), residuals)
    else:
        other = scores.target.take(rows).mistaken(scores.y[rows])
    is_changed = (np.arange(len(y)).reshape(-1, *[1] * (y.ndim - 1)) == row for row in chosen)
    return [scores.on(rows, np.where(where, other, y)) - before for where in is_changed]


def _errors(scores: Scores, rows: np.ndarray) -> np.ndarray:
    """Whether each row's decision is wrong; for a number, among the furthest off."""
    y, classes = scores.y[rows], scores.run.classes
    if not scores.run.outputs:
        return np.zeros(len(rows))
    method, found = min(scores.run.outputs.items(), key=lambda item: item[0] != "predict")
    found = found[rows]
    if classes is None:
        return (abs(found - y) > np.quantile(abs(found - y), 0.75)) * 1.0
    if y.ndim == 2:
        return ((found > 0.5) != y).any(axis=1) * 1.0
    if method != "predict":
        found = classes.take(
            found.argmax(axis=1) if found.ndim == 2 else 1 * (found > 0), mode="clip"
        )
    return (found != y) * 1.0
