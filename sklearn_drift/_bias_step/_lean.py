"""A trained model's own lean on a shortcut, among rows of the same label.

A fair model's predictions follow the shortcut only through the label. So the bias model is fitted
to what the label leaves unexplained of them, which gives the shape of the lean. Its size is the
multiple whose subtraction leaves the predictions uncorrelated with it, within each label.
"""

from dataclasses import replace

import numpy as np
from scipy.optimize import brentq

from .._rows import Rows
from .._targets import Labels, Options
from .._validation import own_generator

_COPIES = 10  # of a row with several labels, whose soft targets no one weight can stand for
_LARGEST_SCALE = 1000


def rows_of_the_lean(rows: Rows, proba: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Return weighted copies of the rows that stand for soft targets, and each copy's source.

    The targets are equal odds, moved by the residuals as far as keeps every target positive.
    """
    target, weight = rows.target, rows.weight_or_ones()
    if isinstance(target, Labels):
        soft = target.from_parts([(1 + _residuals(*part)) / 2 for part in rows.parts(proba)])
        source = np.repeat(np.arange(len(soft)), _COPIES)
        start = own_generator(0).random(soft.shape)[source]  # systematic sampling
        y = (start + np.arange(len(source))[:, None] % _COPIES) / _COPIES < soft[source]
        return replace(rows.take(source), y=y.astype(int), weight=weight[source] / _COPIES), source
    equal = target.baseline(np.ones(proba.shape[1]), len(proba))
    source, columns = equal.nonzero()
    soft = (equal * (1 + _residuals(rows, proba)))[source, columns]
    return replace(
        rows.take(source), y=target.classes[columns], weight=weight[source] * soft
    ), source


def size_of_the_lean(rows: Rows, proba: np.ndarray, offsets: np.ndarray, signed: bool) -> float:
    """The multiple of ``offsets`` to subtract; 0 if chance explains the lean.

    Offsets that were fitted to the lean count only in their own direction, unless ``signed``.
    """
    raw, weight = rows.target.link(proba), rows.at_full_weight().weight_or_ones()
    centred = _residuals(rows, offsets)

    def products(scale: float) -> np.ndarray:
        left = rows.target.inverse(raw - scale * offsets)
        return (_residuals(rows, left) * centred).sum(axis=1)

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


def _residuals(rows: Rows, values: np.ndarray) -> np.ndarray:
    """Each value, less the mean of its column among rows of the same label."""
    target, width = rows.target, values.shape[1]
    if isinstance(target, Options):  # an option is known by being right or wrong, not by its place
        cells = (2 * target.counts[:, None] + target.indicator(rows.y)) * target.mask
    else:
        cells = width * target.encode(rows.y)[:, None] + np.arange(width)
    weight = np.repeat(rows.weight_or_ones(), width)
    totals = np.bincount(cells.ravel(), weight * values.ravel())
    return values - (totals / np.maximum(np.bincount(cells.ravel(), weight), 1e-300))[cells]
