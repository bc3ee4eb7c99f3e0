"""What a bias model's probabilities say about the shortcut, apart from the class frequencies."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr, log_softmax, softmax

from .._inner import floor
from .._rows import Rows
from .._validation import encode_labels

# In log-odds. Within this, a model's mean prediction serves as its prior.
_SAME_PRIOR = 0.05


def implied_prior(rows: Rows, proba: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The class frequencies that a model takes for granted. Usually its mean prediction."""
    shift = _shift_to_frequencies(rows, proba, classes)
    if shift is None:
        return np.average(proba, axis=0, weights=rows.weight)
    return floor(rows.frequencies(classes)[None] * np.exp(-shift))[0]


def _on_own_prior(rows: Rows, proba: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """The probabilities, moved to the rows' class frequencies if the model assumes others."""
    shift = _shift_to_frequencies(rows, proba, classes)
    return proba if shift is None else floor(proba * np.exp(shift))


def inverse_ratios(
    rows: Rows, proba: np.ndarray, classes: np.ndarray, keep_prior: bool
) -> np.ndarray:
    """``prior[y] / b[y]``, the weights under which the shortcut says nothing of the label."""
    codes, proba = encode_labels(rows.y, classes), _on_own_prior(rows, proba, classes)
    prior = rows.frequencies(classes)[codes] if keep_prior else 1 / len(classes)
    return prior / proba[np.arange(len(codes)), codes]


def log_losses(rows: Rows, proba: np.ndarray, classes: np.ndarray) -> tuple[float, float]:
    """The log loss of the class frequencies with the offsets added, and without them."""
    baseline = entr(rows.frequencies(classes)).sum()
    return baseline + np.average(_harm(rows, proba, classes, 1), weights=rows.weight), baseline


def is_worse_than_none(rows: Rows, proba: np.ndarray, classes: np.ndarray, strength: float) -> bool:
    """Whether the offsets raise the log loss, by more than chance explains."""
    harm, weight = _harm(rows, proba, classes, strength), rows.at_full_weight().weight_or_ones()
    mean = np.average(harm, weights=weight)
    chance = np.sqrt(np.average((harm - mean) ** 2, weights=weight) / weight.sum())
    return bool(mean > 2 * chance + 1e-9)


def _harm(rows: Rows, proba: np.ndarray, classes: np.ndarray, strength: float) -> np.ndarray:
    """What the offsets add to each row's log loss, against the class frequencies alone."""
    log_prior = np.log(floor(rows.frequencies(classes)[None]))
    offset = strength * (np.log(_on_own_prior(rows, proba, classes)) - log_prior)
    harm = log_prior - log_softmax(log_prior + offset, axis=1)
    return harm[np.arange(len(rows.y)), encode_labels(rows.y, classes)]


def _shift_to_frequencies(rows: Rows, proba: np.ndarray, classes: np.ndarray) -> np.ndarray | None:
    """What to add to each class's logit so that the mean prediction is its frequency.

    That undoes class weights, or resampling. None if chance explains the gap, or it is slight.
    """
    frequencies, weight = rows.frequencies(classes), rows.weight_or_ones()
    mean = np.average(proba, axis=0, weights=weight)
    chance = np.sqrt(mean * abs(1 - mean) / rows.at_full_weight().weight_or_ones().sum())
    if not frequencies.all() or (abs(mean - frequencies) <= 2 * chance).all():
        return None
    log_proba, shares = np.log(proba), weight / weight.sum()

    def loss_and_gradient(shift: np.ndarray) -> tuple[float, np.ndarray]:
        moved = softmax(log_proba + shift, axis=1)
        loss = shares @ np.log(proba @ np.exp(shift - shift.max())) + shift.max()
        return loss - frequencies @ shift, shares @ moved - frequencies

    start = np.log(frequencies / mean)
    options = {"ftol": 0, "gtol": 1e-10}
    shift = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options).x
    return None if np.ptp(shift - start) < _SAME_PRIOR else shift - shift.mean()
