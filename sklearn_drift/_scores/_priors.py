"""What a bias model's probabilities say about the shortcut, apart from the class frequencies."""

import numpy as np
from scipy.optimize import bisect, minimize
from scipy.special import entr, log_softmax, softmax

from .._inner import floor
from .._rows import Rows
from .._validation import encode_labels

# In log-odds. Within this, a model's mean prediction serves as its prior.
_SAME_PRIOR = 0.05
_NOTABLE_GAIN = 0.002  # in log loss, as a share of the labels' entropy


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


def log_losses(
    rows: Rows, proba: np.ndarray, classes: np.ndarray, strength: float = 1
) -> tuple[float, float]:
    """The log loss of the class frequencies with the offsets added, and without them."""
    baseline, harm = entr(rows.frequencies(classes)).sum(), _harm(rows, proba, classes, strength)
    return baseline + np.average(harm, weights=rows.weight), baseline


def useful_strength(rows: Rows, proba: np.ndarray, classes: np.ndarray) -> float:
    """The strength, up to 1, past which the offsets clearly raise the log loss: worse than none."""
    proba = _on_own_prior(rows, proba, classes)

    def margin(strength: float) -> float:
        return _beyond_chance(rows, _harm(rows, proba, classes, strength)) - 1e-9

    return 1.0 if margin(1) <= 0 else bisect(margin, 0, 1, xtol=1e-3)


def is_clearly_better(rows: Rows, proba: np.ndarray, than: np.ndarray, classes: np.ndarray) -> bool:
    gain = _harm(rows, than, classes, 1) - _harm(rows, proba, classes, 1)
    return _beyond_chance(rows, gain) > _NOTABLE_GAIN * entr(rows.frequencies(classes)).sum()


def _beyond_chance(rows: Rows, values: np.ndarray) -> float:
    """The weighted mean, less two standard errors."""
    weight = rows.at_full_weight().weight_or_ones()
    mean = np.average(values, weights=weight)
    return mean - 2 * np.sqrt(np.average((values - mean) ** 2, weights=weight) / weight.sum())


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
