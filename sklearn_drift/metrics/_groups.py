"""Accuracy where it is lowest."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import norm

from .._bias_step import check_groups, check_predictions


def worst_group_accuracy(y_true: Any, y_pred: Any, groups: Any) -> float:
    """Return the lowest accuracy over each combination of a group and a gold label.

    A model that leans on a shortcut fails on the rows where it points the wrong way. With the
    shortcut's values as ``groups``, this is the accuracy on the worst of those.
    :func:`slice_report` says which it is.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The gold and the predicted labels.
    groups : array-like of shape (n_samples,)
        The group of each row. A combination with no rows is left out.

    Returns
    -------
    float

    Examples
    --------
    >>> from sklearn_drift.metrics import worst_group_accuracy
    >>> worst_group_accuracy([0, 0, 1, 1, 1], [0, 0, 1, 1, 0], ["a", "b", "a", "b", "b"])
    0.5
    """
    return float(_tally(y_true, y_pred, groups, "groups")["accuracy"].min())


def slice_report(y_true: Any, y_pred: Any, slices: Any) -> pd.DataFrame:
    """Return the accuracy for each combination of a slice and a gold label, the worst first.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The gold and the predicted labels.
    slices : array-like of shape (n_samples,)
        The slice of each row, such as its site. A combination with no rows is left out.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``slice`` and ``label``, with the number of rows ``n``, their ``accuracy``, and
        its 95% Wilson interval, from ``low`` to ``high``.

    Examples
    --------
    >>> from sklearn_drift.metrics import slice_report
    >>> report = slice_report([0, 0, 1, 1, 1], [0, 0, 1, 1, 0], ["a", "b", "a", "b", "b"])
    >>> report.index[0], report.iloc[0].round(2).to_dict()  # doctest: +ELLIPSIS
    (('b', ...1...), {'n': 2.0, 'accuracy': 0.5, 'low': 0.09, 'high': 0.91})
    """
    report = _tally(y_true, y_pred, slices, "slices")
    n, accuracy, z = report["n"], report["accuracy"], norm.ppf(0.975)
    centre = (accuracy + z**2 / (2 * n)) / (1 + z**2 / n)
    reach = z * np.sqrt(accuracy * (1 - accuracy) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    report["low"] = (centre - reach).clip(0, accuracy)
    report["high"] = (centre + reach).clip(accuracy, 1)
    return report.sort_values(["accuracy", "n"], ascending=[True, False], kind="stable")


def _tally(y_true: Any, y_pred: Any, groups: Any, name: str) -> pd.DataFrame:
    y_true, y_pred = check_predictions(y_true, y_pred)
    groups = check_groups(groups, len(y_true), name)
    right = pd.Series(y_true == y_pred).groupby([groups, y_true], sort=False)
    return right.agg(n="size", accuracy="mean").rename_axis(["slice", "label"])
