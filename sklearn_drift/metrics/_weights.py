"""Weights under which a shortcut says nothing about the label."""

from typing import Any

import numpy as np

from .._bias_step import inverse_ratios
from .._rows import Rows
from .._validation import check_max_weight
from ._checks import check_bias_proba


def debiasing_weights(
    y: Any, bias_proba: Any, *, labels: Any = None, keep_prior: bool = True, max_weight: float = 100
) -> np.ndarray:
    """Return ``prior[y] / b[y]``, a ``sample_weight`` for any metric or calibrator.

    Weighted so, the rows stand for data in which the shortcut says nothing about the label. That
    holds as far as ``b`` is calibrated, and every label occurs with every value of the shortcut.
    A ``b`` that clearly assumes other class frequencies, as one fitted with class weights does, is
    first moved to those of ``y``.

    Parameters
    ----------
    y : array-like of shape (n_samples,)
        The gold labels.
    bias_proba : array-like of shape (n_samples, n_classes)
        The probabilities ``b`` of a bias model that was not fitted on these rows. A frame's
        columns are matched by label.
    labels : array-like of shape (n_classes,), optional
        The label of each column, such as the bias model's ``classes_``. By default, the sorted
        labels of ``y``.
    keep_prior : bool, default=True
        The prior is the class frequencies of ``y``. With False it is uniform, so the classes
        are balanced too.
    max_weight : float, default=100
        Larger weights are cut to this. A lower cap gives a steadier estimate, which keeps more
        of the shortcut. ``numpy.inf`` turns it off.

    Returns
    -------
    ndarray of shape (n_samples,)
        The weights. Their mean is near 1 when the bias model is calibrated.

    Examples
    --------
    >>> from sklearn_drift.metrics import debiasing_weights
    >>> debiasing_weights(["a", "b"], [[0.8, 0.2], [0.8, 0.2]])
    array([0.625, 2.5  ])
    """
    check_max_weight(max_weight)
    rows, proba = check_bias_proba(y, bias_proba, labels)
    return weigh_rows(rows, proba, keep_prior, max_weight)


def weigh_rows(rows: Rows, proba: np.ndarray, keep_prior: bool, max_weight: float) -> np.ndarray:
    """The debiasing weights, times the rows' own."""
    return rows.weight_or_ones() * np.minimum(inverse_ratios(rows, proba, keep_prior), max_weight)
