"""Noticing that debiasing has left a model that knows nothing."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.metrics import roc_auc_score

from .._targets import floor
from ..exceptions import BiasModelWarning, TruncationWarning

# A few rows clear a sound model. Only a doubtful one is run on more.
_FIRST_ROWS, _CLEARLY_SOUND = 120, 0.72
_MOST_ROWS, _NEAR_CHANCE = 1000, 0.65
_INFORMATIVE = 0.6  # these three are AUCs
_FLAT = 0.1  # the standard deviation of a logit over the rows
_FEWEST_ROWS, _FEWEST_OF_A_CLASS, _MOST_CLASSES = 200, 20, 10


def warn_of_collapse(
    codes: np.ndarray,
    bias_proba: np.ndarray,
    weight: np.ndarray | None,
    predict: Callable[[np.ndarray], np.ndarray],
    cures: str,
    overshoots: bool,
) -> None:
    """Warn if the debiased model, which ``predict`` runs on some rows, tells them hardly apart.

    A model that ``overshoots`` was asked to go against the shortcut, which these rows follow. So
    it is judged under weights that take the shortcut out of them.
    """
    usable = np.arange(len(codes)) if weight is None else np.flatnonzero(weight)
    shuffled = np.random.default_rng(0).permutation(usable)
    counts = np.bincount(codes[usable])
    judged = [k for k in np.argsort(-counts)[:_MOST_CLASSES] if counts[k] >= _FEWEST_OF_A_CLASS]
    if len(usable) < _FEWEST_ROWS or len(judged) < 2:
        return

    def auc(rows: np.ndarray, proba: np.ndarray, debiased: bool = False) -> float:
        weights = 1 / np.maximum(bias_proba[rows, codes[rows]], 0.01) if debiased else None
        each = [roc_auc_score(codes[rows] == k, proba[:, k], sample_weight=weights) for k in judged]
        return float(np.mean(each))

    for size in (_FIRST_ROWS, _MOST_ROWS):
        parts = [shuffled[codes[shuffled] == k][: size // len(judged)] for k in judged]
        rows = np.concatenate(parts)
        with warnings.catch_warnings(action="ignore", category=TruncationWarning):
            proba = predict(rows)
        logits = np.log(floor(proba.astype(float))[:, judged])
        of_main = auc(rows, proba, debiased=overshoots)
        spread = (logits.T - logits.mean(axis=1)).std(axis=1).mean()
        if of_main > _CLEARLY_SOUND and spread > _FLAT:
            return
    of_bias = auc(rows, bias_proba[rows])
    if of_main < min(_NEAR_CHANCE, (0.5 + of_bias) / 2):
        found = f"AUC is {of_main:.2f}, where 0.5 is chance and the bias model's is {of_bias:.2f}"
    elif spread <= _FLAT:
        found = "probabilities are nearly the same for all"
    else:
        return
    if of_bias > _INFORMATIVE:
        warnings.warn(
            "The main model has added next to nothing to the bias model. On a sample of the "
            f"training rows, the debiased model's {found}. {cures}",
            BiasModelWarning,
            stacklevel=4,
        )
