"""A trained model's lean on a shortcut, among rows of the same label.

A fair model's predictions follow the shortcut only through the label. The size of a lean is the
multiple of the offsets whose subtraction leaves the probabilities uncorrelated with them, within
each label. Logits would understate it, since a confident model's logits saturate.

For a model's own lean, the bias model is first fitted to what the label leaves unexplained of the
predictions, which gives the lean's shape.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from .._rows import Rows
from .._validation import own_generator

_MOST_COPIES = 10  # of a row, so that time and memory stay linear in the classes
_LARGEST_SCALE = 1000


def rows_of_the_lean(rows: Rows, proba: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Return weighted copies of the rows that stand for soft targets, and each copy's source.

    The targets are equal odds, moved by the residuals as far as keeps every target positive.
    """
    target, weight = rows.target, rows.weight_or_ones()
    equal = target.baseline(np.ones(proba.shape[1]), len(proba))
    if rows.y.ndim == 1 and proba.shape[1] <= _MOST_COPIES:
        source, columns = equal.nonzero()
        y, shares = (
            target.classes[columns],
            (equal * (1 + within_labels(rows, proba)))[source, columns],
        )
        return replace(rows.take(source), y=y, weight=weight[source] * shares), source

    # Otherwise the copies' labels are drawn from the soft targets, by systematic sampling.
    source = np.repeat(np.arange(len(proba)), _MOST_COPIES)
    steps = np.arange(len(source))[:, None] % _MOST_COPIES
    if rows.y.ndim == 2:
        soft = target.from_parts([(1 + within_labels(*part)) / 2 for part in rows.parts(proba)])
        drawn = (own_generator(0).random(soft.shape)[source] + steps) / _MOST_COPIES
        y = (drawn < soft[source]).astype(int)
    else:  # relative residuals, since among many classes the plain ones are lost in the draws
        soft = equal * proba / np.maximum(proba - within_labels(rows, proba), 1e-12)
        totals = soft.sum(axis=1, keepdims=True)
        drawn = (own_generator(0).random(totals.shape)[source] + steps) / _MOST_COPIES
        columns = ((soft / totals).cumsum(axis=1)[source] < drawn).sum(axis=1)
        y, weight = target.classes[columns], weight * totals[:, 0]
    return replace(rows.take(source), y=y, weight=weight[source] / _MOST_COPIES), source


def size_of_the_lean(rows: Rows, proba: np.ndarray, offsets: np.ndarray, signed: bool) -> float:
    """The multiple of ``offsets`` to subtract; 0 if chance explains the lean.

    Offsets that were fitted to the lean count only in their own direction, unless ``signed``.
    """
    raw, weight = rows.target.link(proba), rows.at_full_weight().weight_or_ones()
    centred = within_labels(rows, offsets)

    def products(scale: float) -> np.ndarray:
        left = rows.target.inverse(raw - scale * offsets)
        return (within_labels(rows, left) * centred).sum(axis=1)

    def covariance(scale: float) -> float:
        return np.average(products(scale), weights=weight)

    found = covariance(0)
    chance = np.sqrt(np.average((products(0) - found) ** 2, weights=weight) / weight.sum())
    if (abs(found) if signed else found) <= 2 * chance + 1e-12:
        return 0.0
    bound = np.sign(found)
    while covariance(bound) * found > 0 and abs(bound) < _LARGEST_SCALE:
        bound *= 2
    return brentq(covariance, 0, bound, rtol=1e-4) if covariance(bound) * found <= 0 else 0.0


def within_labels(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Each value, less the mean of those that it is compared with."""
    cells, weight = rows.target.peers(rows.y), np.repeat(rows.weight_or_ones(), values.shape[1])
    totals = np.bincount(cells.ravel(), weight * values.ravel())
    return values - (totals / np.maximum(np.bincount(cells.ravel(), weight), 1e-300))[cells]
