"""Logistic regression that trains with a fixed offset on its logits."""

import warnings
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._base import Classifier, all_or_nothing
from ._validation import (
    check_classes,
    check_count,
    check_labels,
    check_number,
    check_offset,
    check_weights,
    encode_labels,
)


class OffsetLogisticRegression(Classifier):
    """L2-penalised logistic regression that takes a per-row offset while it trains.

    With no offset it is :class:`~sklearn.linear_model.LogisticRegression`. ``X`` may be dense or
    sparse.

    Parameters
    ----------
    C : float, default=1.0
        Inverse of the penalty's strength. ``numpy.inf`` turns the penalty off.
    fit_intercept : bool, default=True
        Whether to fit an intercept, which is not penalised.
    max_iter : int, default=1000
        The most L-BFGS iterations.
    tol : float, default=1e-4
        Stop when no component of the gradient is larger.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    coef_ : ndarray of shape (n_classes, n_features)
        The coefficients. For two classes there is one row, that of the second class.
    intercept_ : ndarray of shape (n_classes,)
        The intercepts; one for two classes.
    n_iter_ : ndarray of shape (1,)
        The iterations taken.

    Examples
    --------
    >>> from sklearn_drift import OffsetLogisticRegression
    >>> X, y = [[-2], [-1], [1], [2]], ["no", "no", "yes", "yes"]
    >>> offset = [[0, -1], [0, -1], [0, 1], [0, 0]]
    >>> OffsetLogisticRegression().fit(X, y, offset=offset).predict([[3]]).tolist()
    ['yes']
    """

    def __init__(
        self, C: float = 1.0, *, fit_intercept: bool = True, max_iter: int = 1000, tol: float = 1e-4
    ) -> None:
        self.C = C
        self.fit_intercept = fit_intercept
        self.max_iter = max_iter
        self.tol = tol

    @all_or_nothing
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Minimise the cross-entropy of ``logits + offset``.

        ``offset`` is ``(n_samples, n_classes)``, in sorted label order. Prediction never uses it.
        """
        self._check_settings()
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64)
        n_samples, n_features = X.shape
        y = check_labels(y, n_samples)
        self.classes_ = check_classes(y)
        weights = check_weights(sample_weight, n_samples)
        weights = np.ones(n_samples) if weights is None else weights
        offset = check_offset(offset, n_samples, self.classes_)

        gold = np.arange(n_samples), encode_labels(y, self.classes_)
        shares = weights / weights.sum()
        penalty = 1 / (self.C * weights.sum())
        n_free = 1 if len(self.classes_) == 2 else len(self.classes_)

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            parameters = flat.reshape(n_features + 1, n_free)
            coef, intercept = parameters[:-1], parameters[-1]
            logits = _all_logits(X @ coef + intercept)
            log_proba = log_softmax(logits if offset is None else logits + offset, axis=1)
            loss = -shares @ log_proba[gold] + penalty / 2 * np.sum(coef**2)
            residual = np.exp(log_proba)
            residual[gold] -= 1
            residual = residual[:, -n_free:] * shares[:, None]
            gradient = [X.T @ residual + penalty * coef, residual.sum(axis=0) * self.fit_intercept]
            return loss, np.vstack(gradient).ravel()

        result = minimize(
            loss_and_gradient,
            np.zeros((n_features + 1) * n_free),
            jac=True,
            method="L-BFGS-B",
            options={"maxiter": self.max_iter, "gtol": self.tol, "ftol": 1e-14, "maxls": 50},
        )
        if not result.success:
            warnings.warn(
                f"L-BFGS did not converge in {result.nit} iterations. Scale the features, or "
                "raise max_iter.",
                ConvergenceWarning,
                stacklevel=3,
            )
        parameters = result.x.reshape(n_features + 1, n_free)
        self.coef_, self.intercept_ = parameters[:-1].T.copy(), parameters[-1].copy()
        self.n_iter_ = np.array([result.nit])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the logits; for two classes, the log-odds of the second."""
        logits = self._logits(X)
        return logits[:, 1] if len(self.classes_) == 2 else logits

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        return log_softmax(self._logits(X), axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each row."""
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def _logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False, ensure_min_samples=0)
        return _all_logits(X @ self.coef_.T + self.intercept_)

    def _check_settings(self) -> None:
        if self.C != np.inf:
            check_number(self.C, "C", 0, closed="neither")
        check_count(self.max_iter, "max_iter")
        check_number(self.tol, "tol", 0)

    def _check_before_fit(self, train: Any, validation: Any) -> None:
        self._check_settings()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _all_logits(free: np.ndarray) -> np.ndarray:
    """Two classes have one free logit; the first class's is 0."""
    return np.hstack([np.zeros_like(free), free]) if free.shape[1] == 1 else free
