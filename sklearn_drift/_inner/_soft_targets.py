"""Soft targets for a model that takes only labels and weights."""

import numpy as np

from .._rows import Rows
from .._validation import encode_labels, own_generator, take_rows

_MOST_CLASSES_REPEATED = 30
_N_DRAWN = 10


def as_weighted_rows(rows: Rows, classes: np.ndarray, seed: int) -> Rows:
    """Soft cross-entropy is ordinary training on each row once for each class, with weights."""
    targets = rows.columns["soft_targets"]
    if len(classes) <= _MOST_CLASSES_REPEATED:
        codes, shares = np.tile(np.arange(len(classes)), (len(targets), 1)), targets
    else:
        codes, shares = _drawn(targets, encode_labels(rows.y, classes), seed)
    X = take_rows(rows.X, np.repeat(np.arange(len(codes)), codes.shape[1]))
    weight = (shares * rows.weight_or_ones()[:, None]).ravel()
    return Rows(X, classes[codes.ravel()], rows.target, weight)


def _drawn(targets: np.ndarray, gold: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The gold label, and a few others drawn by their targets. The expected loss is the same."""
    is_gold = gold[:, None] == np.arange(targets.shape[1])
    totals = np.where(is_gold, 0, targets).cumsum(axis=1)
    rest = totals[:, -1:]
    start = own_generator(seed).random(rest.shape)
    others = [(totals < rest * (start + draw) / _N_DRAWN).sum(axis=1) for draw in range(_N_DRAWN)]
    shares = np.column_stack([targets[is_gold], np.tile(rest / _N_DRAWN, _N_DRAWN)])
    return np.column_stack([gold, *others]), shares
