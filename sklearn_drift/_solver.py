"""L-BFGS for the linear models: a target's log loss, with an L2 penalty."""

import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import minimize
from sklearn.exceptions import ConvergenceWarning

from ._rows import Rows


def fit_linear(
    rows: Rows,
    forward: Callable[[np.ndarray], np.ndarray],
    backward: Callable[[np.ndarray], np.ndarray],
    penalty: np.ndarray,
    max_iter: int = 5000,
    tol: float = 1e-6,
) -> tuple[np.ndarray, int]:
    """Return the parameters, and the number of iterations.

    ``forward`` maps the parameters to raw scores, and ``backward`` a gradient of those back to the
    parameters. ``penalty`` holds each parameter's ``1 / C``.
    """
    target, weight = rows.target, rows.weight_or_ones()
    shares, penalty, gold = weight / weight.sum(), penalty / weight.sum(), target.indicator(rows.y)
    # Labels are encoded once, and not in each iteration.
    coded, y = replace(target, classes=np.arange(gold.shape[1])), target.encode(rows.y)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        parameters = flat.reshape(penalty.shape)
        raw, pull = forward(parameters), penalty * parameters
        loss = shares @ coded.losses(raw, y) + np.vdot(pull, parameters) / 2
        return loss, (backward((target.inverse(raw) - gold) * shares[:, None]) + pull).ravel()

    options = {"maxiter": max_iter, "gtol": tol, "ftol": 1e-14, "maxls": 50}
    start = np.zeros(penalty.size)
    result = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", options=options)
    if not result.success:
        warnings.warn(
            f"L-BFGS did not converge in {result.nit} iterations. Scale the features, or raise "
            "max_iter.",
            ConvergenceWarning,
            stacklevel=4,
        )
    return result.x.reshape(penalty.shape), result.nit
