"""Plot accuracy with and without the shortcut as ``bias_weight`` moves."""

from typing import Any, Self

import numpy as np
from sklearn.metrics import accuracy_score
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from ..._base import PublicPickleMixin
from ..._bias_step import bias_scores, predict_bias
from ..._inner import reaching
from ..._validation import check_labels, check_same_length, check_weights, encode_labels, n_rows
from ...algorithms import ResidualFitClassifier, SubtractBiasClassifier
from ...metrics import check_predictions, debiasing_weights
from .._shared import add_legend, as_percent, new_axes, tidy


class TradeoffDisplay(PublicPickleMixin):
    """Accuracy with and without the shortcut, as ``bias_weight`` adds it back.

    Make one with :meth:`from_estimator` or :meth:`from_predictions`.

    Parameters
    ----------
    bias_weights : ndarray of shape (n_weights,)
        The values of ``bias_weight``.
    accuracy : ndarray of shape (n_weights,)
        On rows that hold the shortcut.
    debiased_accuracy : ndarray of shape (n_weights,), optional
        On the same rows under debiasing weights: an estimate of accuracy without the shortcut.
    shifted_accuracy : ndarray of shape (n_weights,), optional
        On a shifted test set.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : matplotlib Axes
    lines_ : list of matplotlib Line2D
        A line for each accuracy that was given, in the order above.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_drift import ColumnsOnly, OffsetLogisticRegression, ResidualFitClassifier
    >>> from sklearn_drift.inspection import TradeoffDisplay
    >>> rng = np.random.default_rng(0)
    >>> y = rng.integers(2, size=4000)
    >>> X = np.c_[y + rng.normal(size=4000), y ^ (rng.random(4000) < 0.1)]
    >>> clf = ResidualFitClassifier(ColumnsOnly([1]), OffsetLogisticRegression())
    >>> clf = clf.fit(X[:2000], y[:2000])
    >>> display = TradeoffDisplay.from_estimator(clf, X[2000:], y[2000:], bias_weights=[0, 1])
    >>> display.accuracy.round(1), display.debiased_accuracy.round(1)
    (array([0.7, 0.9]), array([0.7, 0.5]))
    """

    def __init__(
        self,
        *,
        bias_weights: np.ndarray,
        accuracy: np.ndarray,
        debiased_accuracy: np.ndarray | None = None,
        shifted_accuracy: np.ndarray | None = None,
    ) -> None:
        self.bias_weights = bias_weights
        self.accuracy = accuracy
        self.debiased_accuracy = debiased_accuracy
        self.shifted_accuracy = shifted_accuracy

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        X_shifted: Any = None,
        y_shifted: Any = None,
        X_bias: Any = None,
        X_bias_shifted: Any = None,
        bias_weights: Any = None,
        max_weight: float = 100,
        ax: Any = None,
    ) -> Self:
        """Plot the trade-off of a fitted model, which is neither refitted nor changed.

        Its main model and its bias model each predict once for each set of rows.

        Parameters
        ----------
        estimator : ResidualFitClassifier or SubtractBiasClassifier
            Fitted; or a fitted search over one, or a Pipeline that ends in one. In a subtraction,
            ``bias_weight`` is the share of ``strength`` that is given up.
        X, y
            Held-out rows that hold the shortcut, and their labels. Accuracy without the shortcut
            is estimated from them, with debiasing weights from the estimator's own bias model.
        X_shifted, y_shifted : optional
            A test set in which the shortcut is gone or misleads, for a third line.
        X_bias, X_bias_shifted : optional
            What the bias model sees of each set, if it was fitted on ``X_bias``.
        bias_weights : array-like of shape (n_weights,), optional
            By default, 21 values from 0 to 1.
        max_weight : float, default=100
            The cap on a row's debiasing weight.
        ax : matplotlib Axes, optional
            By default, those of a new figure.
        """
        if (X_shifted is None) != (y_shifted is None):
            raise ValueError("A shifted test set needs both X_shifted and y_shifted.")
        if X_shifted is not None and (X_bias is None) != (X_bias_shifted is None):
            raise ValueError("With a shifted test set, pass X_bias and X_bias_shifted, or neither.")
        grid = _check_grid(np.linspace(0, 1, 21) if bias_weights is None else bias_weights)
        model, X_inner = _unwrap(estimator, X)
        y = _check_known(y, model, n_rows(X), "y", "X")
        y_pred_shifted = None
        if X_shifted is not None:
            y_shifted = _check_known(y_shifted, model, n_rows(X_shifted), "y_shifted", "X_shifted")
            _, X_shifted = _unwrap(estimator, X_shifted)
            y_pred_shifted, _ = _sweep(model, X_shifted, X_bias_shifted, grid)
        y_pred, proba = _sweep(model, X_inner, X_bias, grid)
        weights = debiasing_weights(y, proba, labels=model.classes_, max_weight=max_weight)
        return cls.from_predictions(
            y,
            y_pred,
            grid,
            debiasing_weights=weights,
            y_shifted=y_shifted,
            y_pred_shifted=y_pred_shifted,
            ax=ax,
        )

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        y_pred: Any,
        bias_weights: Any,
        *,
        debiasing_weights: Any = None,
        y_shifted: Any = None,
        y_pred_shifted: Any = None,
        ax: Any = None,
    ) -> Self:
        """Plot the trade-off from labels predicted at each ``bias_weight``.

        Parameters
        ----------
        y : array-like of shape (n_samples,)
            The labels of rows that hold the shortcut.
        y_pred : array-like of shape (n_weights, n_samples)
            The labels predicted for them, at each of ``bias_weights``.
        bias_weights : array-like of shape (n_weights,)
            The values of ``bias_weight``.
        debiasing_weights : array-like of shape (n_samples,), optional
            From :func:`~sklearn_drift.metrics.debiasing_weights`, for the estimated line.
        y_shifted, y_pred_shifted : optional
            As ``y`` and ``y_pred``, for a shifted test set.
        ax : matplotlib Axes, optional
            By default, those of a new figure.
        """
        if (y_shifted is None) != (y_pred_shifted is None):
            raise ValueError("A shifted test set needs both y_shifted and y_pred_shifted.")
        grid = _check_grid(bias_weights)
        weights = check_weights(debiasing_weights, n_rows(y), "debiasing_weights")

        def curve(gold: Any, predicted: Any, name: str, weights: Any = None) -> np.ndarray:
            check_same_length(len(grid), predicted, name, "bias_weights")
            checked = (check_predictions(gold, labels) for labels in predicted)
            return np.array([accuracy_score(*pair, sample_weight=weights) for pair in checked])

        display = cls(bias_weights=grid, accuracy=curve(y, y_pred, "y_pred"))
        if weights is not None:
            display.debiased_accuracy = curve(y, y_pred, "y_pred", weights)
        if y_shifted is not None:
            display.shifted_accuracy = curve(y_shifted, y_pred_shifted, "y_pred_shifted")
        return display.plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the display on ``ax``, or in a new figure."""
        ax = new_axes(6.4, 4.4) if ax is None else ax
        curves = (
            (self.accuracy, "with the shortcut", "C0", "-"),
            (self.debiased_accuracy, "without it, estimated by weighting", "C1", "--"),
            (self.shifted_accuracy, "on the shifted test set", "C2", "-"),
        )
        order = np.argsort(self.bias_weights)
        self.figure_, self.ax_, self.lines_ = ax.figure, ax, []
        for values, name, color, style in curves:
            if values is not None:
                points = np.take(self.bias_weights, order), np.take(values, order)
                self.lines_ += ax.plot(*points, color=color, ls=style, marker=".", label=name)
        ax.set(
            title="Adding the shortcut back",
            xlabel="bias_weight (0: debiased, 1: shortcut restored)",
            ylabel="Accuracy",
        )
        as_percent(ax.yaxis)
        tidy(ax, "y")
        add_legend(ax, self.lines_, [line.get_label() for line in self.lines_])
        return self


def _check_grid(bias_weights: Any) -> np.ndarray:
    if np.ndim(bias_weights) != 1:
        raise ValueError("bias_weights must be a list of numbers, such as [0, 0.5, 1].")
    return check_array(bias_weights, ensure_2d=False, dtype=np.float64, input_name="bias_weights")


def _check_known(y: Any, model: Any, n_samples: int, name: str, of: str) -> np.ndarray:
    y = check_labels(y, n_samples, name, of)
    encode_labels(y, model.classes_, name)
    return y


def _unwrap(estimator: Any, X: Any) -> tuple[Any, Any]:
    """The classifier within a search or a Pipeline, and ``X`` as it reaches it."""
    check_is_fitted(estimator)
    estimator, X = reaching(estimator, X)
    if not isinstance(estimator, ResidualFitClassifier | SubtractBiasClassifier):
        raise ValueError(
            f"{type(estimator).__name__} has no bias_weight to move. TradeoffDisplay needs a "
            "ResidualFitClassifier or a SubtractBiasClassifier."
        )
    if not (target := estimator._target).one_class_a_row:
        raise ValueError(f"TradeoffDisplay cannot take {target.description}. Use compare_models.")
    return estimator, X


def _sweep(
    model: Any, X: Any, X_bias: Any, bias_weights: np.ndarray
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the labels predicted at each weight, and the bias model's probabilities."""
    proba = predict_bias(model.offsets_, X, X_bias)
    logits = model.predict_log_proba(X, X_bias=X_bias)
    if isinstance(model, SubtractBiasClassifier):
        offset = model.strength_ * bias_scores(model.offsets_, proba, strength=0).offsets
    else:
        offset = model.offsets_.strength * bias_scores(model.offsets_, proba).offsets
        logits -= model.bias_weight * offset
    best = [(logits + weight * offset).argmax(axis=1) for weight in bias_weights]
    return [model.classes_[codes] for codes in best], proba
