"""Accuracy where it is lowest."""

from typing import Any

import pandas as pd

from .._scores import check_groups, check_predictions, distinct, unmatched


def worst_group_accuracy(y_true: Any, y_pred: Any, groups: Any) -> float:
    """Return the lowest accuracy over each combination of a group and a gold label.

    A model that leans on a shortcut fails on the rows where it points the wrong way. With the
    shortcut's values as ``groups``, this is the accuracy on the worst of those.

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
    y_true, y_pred = check_predictions(y_true, y_pred)
    groups = check_groups(groups, len(y_true), "groups")
    gold = set(distinct(y_true))
    if len(gold) > 1 and gold.isdisjoint(distinct(y_pred)):
        raise unmatched(y_true, y_pred)
    return float(pd.Series(y_true == y_pred).groupby([groups, y_true], sort=False).mean().min())
