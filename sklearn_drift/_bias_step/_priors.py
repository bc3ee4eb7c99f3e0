"""What a bias model's probabilities say about the shortcut, apart from the class frequencies.

Each function takes one softmax. With several labels a row, that is one of ``Rows.parts``.
"""

import numpy as np
from scipy.optimize import bisect, minimize
from scipy.special import softmax

from .._rows import Rows
from .._targets import floor

NOTHING_EXPLAINED = 0.999  # a log loss above this share of the baseline's
# Other folds give other coefficients, which the rows' standard error does not allow for. So a gain
# must also pass this share of the baseline's log loss, and this many nats over all rows.
_NOTABLE_GAIN, _NOTABLE_NATS = 0.002, 4
# In log-odds. Within this, a model's mean prediction serves as its prior.
_SAME_PRIOR = 0.05


def implied_prior(rows: Rows, proba: np.ndarray) -> np.ndarray:
    """The class frequencies that a model assumes. Usually its mean prediction."""
    shift = _shift_to_frequencies(rows, proba)
    if shift is None:
        return np.average(proba, axis=0, weights=rows.weight)
    return floor(rows.frequencies()[None] * np.exp(-shift))[0]


def inverse_ratios(rows: Rows, proba: np.ndarray, keep_prior: bool) -> np.ndarray:
    """``prior[y] / b[y]``, the weights under which the shortcut says nothing of the label."""
    target, width = rows.target, proba.shape[1]
    prior = rows.baseline() if keep_prior else target.baseline(np.ones(width) / width, len(proba))
    return target.gold(prior, rows.y) / target.gold(_on_own_prior(rows, proba), rows.y)


def log_losses(rows: Rows, proba: np.ndarray, strength: float = 1) -> tuple[float, float]:
    """The mean log loss of the baseline with the offsets added, and without them."""
    proba = _on_own_prior(rows, proba)
    with_them, without = (_losses(rows, proba, each) for each in (strength, 0))
    return np.average(with_them, weights=rows.weight), np.average(without, weights=rows.weight)


def useful_strength(rows: Rows, proba: np.ndarray) -> float:
    """The strength, up to 1, past which the offsets clearly raise the log loss: worse than none."""
    proba, without = _on_own_prior(rows, proba), _losses(rows, proba, 0)

    def margin(strength: float) -> float:
        return _beyond_chance(rows, _losses(rows, proba, strength) - without) - 1e-9

    return 1.0 if margin(1) <= 0 else bisect(margin, 0, 1, xtol=1e-3)


def is_clearly_better(rows: Rows, proba: np.ndarray, than: np.ndarray) -> bool:
    worse, better = (_losses(rows, _on_own_prior(rows, each), 1) for each in (than, proba))
    of_all_rows = _NOTABLE_NATS / np.count_nonzero(rows.weight_or_ones())
    notable = max(_NOTABLE_GAIN * log_losses(rows, proba)[1], of_all_rows)
    return _beyond_chance(rows, worse - better) > notable


def _beyond_chance(rows: Rows, values: np.ndarray) -> float:
    """The weighted mean, less two standard errors."""
    weight = rows.at_full_weight().weight_or_ones()
    mean = np.average(values, weights=weight)
    return mean - 2 * np.sqrt(np.average((values - mean) ** 2, weights=weight) / weight.sum())


def _losses(rows: Rows, proba: np.ndarray, strength: float) -> np.ndarray:
    """Each row's log loss, for the baseline with the offsets added."""
    target, baseline = rows.target, rows.baseline()
    offset = target.offsets(proba) - target.offsets(baseline)
    return target.losses(target.link(baseline) + strength * offset, rows.y)


def _on_own_prior(rows: Rows, proba: np.ndarray) -> np.ndarray:
    """The probabilities, moved to the rows' class frequencies if the model assumes others."""
    shift = _shift_to_frequencies(rows, proba)
    return proba if shift is None else floor(proba * np.exp(shift))


def _shift_to_frequencies(rows: Rows, proba: np.ndarray) -> np.ndarray | None:
    """What to add to each class's logit so that the mean prediction is its frequency.

    That undoes class weights, or resampling. None if chance explains the gap, or it is slight.
    """
    frequencies, weight = rows.frequencies(), rows.weight_or_ones()
    mean = np.average(proba, axis=0, weights=weight)
    chance = np.sqrt(mean * abs(1 - mean) / rows.at_full_weight().weight_or_ones().sum())
    if rows.target.has_options:
        return None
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
