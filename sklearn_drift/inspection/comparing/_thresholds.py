"""The obvious remedy that a gain must beat: making the baseline predict a class more or less."""

from dataclasses import dataclass

import numpy as np

from ._metrics import Metric, Scores
from ._replay import Replay

_N_SHIFTS = 201  # on each test set, for a metric other than accuracy


class Margin:
    """How far one class is ahead of the best other in each row, given a score for each class.

    At a ``shift``, that class is predicted where its margin is wider than the shift.
    """

    def __init__(self, raw: np.ndarray, answers: np.ndarray, column: int) -> None:
        others = np.delete(raw, column, axis=1)
        self.values = raw[:, column] - others.max(axis=1)
        self.answer, self.otherwise = answers[column], np.delete(answers, column)[others.argmax(1)]

    def predict(self, shift: float) -> np.ndarray:
        predicted = self.otherwise.copy()
        predicted[self.values > shift] = self.answer
        return predicted

    def accuracies(self, y: np.ndarray, shifts: np.ndarray, weight: np.ndarray) -> np.ndarray:
        order, before = np.argsort(self.values), weight * (y == self.answer)
        changes = np.append(0, (weight * (y == self.otherwise) - before)[order].cumsum())
        passed = np.searchsorted(self.values[order], shifts, side="right")
        return (before.sum() + changes[passed]) / weight.sum()


def log_probabilities(proba: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(proba.astype(float), 1e-300))


@dataclass(frozen=True)
class Movable:
    """One run of the baseline on one test set. ``answers`` has the label of each raw column."""

    metric: Metric
    run: Replay
    raw: np.ndarray
    answers: np.ndarray

    def as_it_is(self) -> float:
        return Scores(self.metric, self.run).on(np.arange(len(self.raw)))

    def shifted(self, margin: Margin, shifts: np.ndarray) -> np.ndarray:
        rows = self.metric.rows
        if self.metric.scoring == "accuracy":
            return margin.accuracies(rows.y, shifts, rows.weight_or_ones())
        outputs = (self.run.outputs | {"predict": margin.predict(shift)} for shift in shifts)
        runs = (Scores(self.metric, Replay(each, self.run.classes)) for each in outputs)
        return np.array([run.on(np.arange(len(rows.y))) for run in runs])


def best_moved(first: Movable, test: Movable, needed: np.ndarray) -> np.ndarray:
    """For each score ``needed`` on the first test, the best on ``test`` of a shift that has it.

    One class is shifted at a time, either way. If no shift will do, the baseline stays as it is.
    """
    costs, scores = [[first.as_it_is()]], [[test.as_it_is()]]
    n_classes = first.raw.shape[1] if "predict" in test.run.outputs else 0
    for column in range(1 if n_classes == 2 else n_classes):
        margins = [Margin(each.raw, each.answers, column) for each in (first, test)]
        shifts = [margin.values for margin in margins]
        if test.metric.scoring != "accuracy":
            shifts = [
                np.quantile(each, np.linspace(0, 1, _N_SHIFTS), method="lower") for each in shifts
            ]
        tried = np.unique(np.concatenate([[-np.inf], *shifts]))
        costs.append(first.shifted(margins[0], tried).tolist())
        scores.append(test.shifted(margins[1], tried).tolist())
    cost, score = np.concatenate(costs), np.concatenate(scores)
    affordable = (score[(cost >= each - 1e-12) & np.isfinite(score)] for each in needed)
    return np.array([each.max() if len(each) else score[0] for each in affordable])
