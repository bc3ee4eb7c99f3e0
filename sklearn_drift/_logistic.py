"""Logistic regression that trains with a fixed offset on its logits."""

from typing import Any, Self

import numpy as np
from scipy.special import log_expit, log_softmax
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ._base import Classifier, all_or_nothing
from ._solver import fit_linear
from ._targets import Classes, Labels
from ._validation import check_count, check_number


class OffsetLogisticRegression(Classifier):
    """L2-penalised logistic regression that takes a per-row offset while it trains.

    With no offset it is :class:`~sklearn.linear_model.LogisticRegression`. ``X`` may be dense or
    sparse. If ``y`` is a 0/1 matrix, each label has its own regression.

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
        The sorted labels; for a 0/1 matrix, the names or numbers of its columns.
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

    _kinds = (Classes, Labels)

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

        ``offset`` is ``(n_samples, n_classes)``, in the order of ``classes_``. Prediction never
        uses it.
        """
        self._check_settings()
        X = validate_data(self, X, accept_sparse="csr", dtype=np.float64)
        rows = self._training_rows(X, y, sample_weight)
        offset = rows.target.check_offset(offset, len(rows.y))
        n_free = 1 if self._has_one_logit() else len(self.classes_)

        def forward(parameters: np.ndarray) -> np.ndarray:
            logits = self._all_logits(X @ parameters[:-1] + parameters[-1])
            return logits if offset is None else logits + offset

        def backward(residual: np.ndarray) -> np.ndarray:
            residual = residual[:, -n_free:]
            return np.vstack([X.T @ residual, residual.sum(axis=0) * self.fit_intercept])

        penalised = np.outer(np.arange(X.shape[1] + 1) < X.shape[1], np.ones(n_free)) / self.C
        parameters, n_iter = fit_linear(rows, forward, backward, penalised, self.max_iter, self.tol)
        self.coef_, self.intercept_ = parameters[:-1].T.copy(), parameters[-1].copy()
        self.n_iter_ = np.array([n_iter])
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """Return the logits; for two classes, the log-odds of the second."""
        logits = self._logits(X)
        return logits[:, 1] if self._has_one_logit() else logits

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        logits = self._logits(X)
        return log_expit(logits) if self._target.is_multi_label else log_softmax(logits, axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class of each row, or its labels that are likelier than not."""
        proba = self.predict_proba(X)
        return self._target.decide(proba)

    def _last_layer_inputs(self, X: Any) -> tuple[np.ndarray, bool]:
        """For ``LastLayerClassifier``, as the neural models have it."""
        return validate_data(self, X, dtype=np.float64), self.fit_intercept

    def _with_last_layer(self, coef: np.ndarray, intercept: np.ndarray) -> Self:
        both = (np.diff(e, axis=0) if self._has_one_logit() else e for e in (coef, intercept))
        self.coef_, self.intercept_ = both
        return self

    def _logits(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, accept_sparse="csr", reset=False, ensure_min_samples=0)
        return self._all_logits(X @ self.coef_.T + self.intercept_)

    def _has_one_logit(self) -> bool:
        return self._target.one_class_a_row and len(self.classes_) == 2

    def _all_logits(self, free: np.ndarray) -> np.ndarray:
        """Two classes have one free logit; the first class's is 0."""
        return np.hstack([np.zeros_like(free), free]) if self._has_one_logit() else free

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
