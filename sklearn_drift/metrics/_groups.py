"""Accuracy where it is lowest."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import beta, norm

from .._validation import as_list, check_groups, column_names
from ._checks import check_predictions


def worst_group_accuracy(y_true: Any, y_pred: Any, groups: Any) -> float:
    """Return the lowest accuracy over each combination of a group and a gold label.

    A model that leans on a shortcut fails on the rows where it points the wrong way. With the
    shortcut's values as ``groups``, this is the accuracy on the worst of those.
    :func:`slice_report` says which it is.

    Parameters
    ----------
    y_true, y_pred : array-like of shape (n_samples,)
        The gold and the predicted labels.
    groups : array-like of shape (n_samples,), or frame
        The group of each row, or a frame as for :func:`slice_report`. A combination with no rows
        is left out.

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
    slices : array-like of shape (n_samples,), or frame
        The slice of each row, such as its site. In a frame of several boolean columns each is a
        slice, and they may overlap. The columns of any other frame are crossed, and a slice is
        named like "sex=F, site=north". A combination with no rows is left out.

    Returns
    -------
    pandas.DataFrame
        Indexed by ``slice`` and ``label``, with the number of rows ``n``, their ``accuracy``, and
        its 95% interval for independent rows, from ``low`` to ``high``. It is Wilson's, or
        Clopper and Pearson's where the counts are too small for that.

    Examples
    --------
    >>> from sklearn_drift.metrics import slice_report
    >>> report = slice_report([0, 0, 1, 1, 1], [0, 0, 1, 1, 0], ["a", "b", "a", "b", "b"])
    >>> report.index[0], report.iloc[0].round(2).to_dict()  # doctest: +ELLIPSIS
    (('b', ...1...), {'n': 2.0, 'accuracy': 0.5, 'low': 0.01, 'high': 0.99})
    """
    report = _tally(y_true, y_pred, slices, "slices")
    n, accuracy, z = report["n"], report["accuracy"], norm.ppf(0.975)
    centre = (accuracy + z**2 / (2 * n)) / (1 + z**2 / n)
    reach = z * np.sqrt(accuracy * (1 - accuracy) / n + z**2 / (4 * n**2)) / (1 + z**2 / n)
    report["low"] = (centre - reach).clip(0, accuracy)
    report["high"] = (centre + reach).clip(accuracy, 1)
    right = (n * accuracy).round()
    # With these left to the exact interval, the coverage is never under 92%.
    is_small = (n < 5) | np.minimum(right, n - right).between(1, 7)
    exact_low = np.nan_to_num(beta.ppf(0.025, right, n - right + 1))
    exact_high = np.nan_to_num(beta.ppf(0.975, right + 1, n - right), nan=1)
    report["low"] = report["low"].mask(is_small, exact_low)
    report["high"] = report["high"].mask(is_small, exact_high)
    return report.sort_values(["accuracy", "n"], ascending=[True, False], kind="stable")


def _tally(y_true: Any, y_pred: Any, groups: Any, name: str) -> pd.DataFrame:
    y_true, y_pred = check_predictions(y_true, y_pred)
    if not (parts := read_slices(groups, len(y_true), name)):
        raise ValueError(f"{name} is False everywhere, so there is nothing to score.")
    rows = np.concatenate(list(parts.values()))
    names = np.fromiter(parts, object).repeat(list(map(len, parts.values())))
    in_order = np.argsort(rows, kind="stable")
    rows, names = rows[in_order], names[in_order]
    right = pd.Series((y_true == y_pred)[rows]).groupby([names, y_true[rows]], sort=False)
    return right.agg(n="size", accuracy="mean").rename_axis(["slice", "label"])


def read_slices(given: Any, n_samples: int, name: str, of: str = "y_true") -> dict[Any, np.ndarray]:
    """The positions of each slice's rows, in order of appearance. An empty slice is left out."""
    columns = column_names(given) or []
    if len(columns) < 2:
        codes, names = pd.factorize(check_groups(given, n_samples, name, of))
    else:
        if len(set(columns)) < len(columns):
            raise ValueError(f"{name} must name each column once, but has {columns!r:.200}.")
        cells = {
            each: check_groups(as_list(given[each]), n_samples, f"{name}[{each!r}]", of)
            for each in columns
        }
        if all(pd.api.types.infer_dtype(values) == "boolean" for values in cells.values()):
            return {each: np.flatnonzero(values) for each, values in cells.items() if values.any()}
        named = ([f"{each}={value}" for value in values] for each, values in cells.items())
        crossed = map(", ".join, zip(*named, strict=True))
        codes, names = pd.factorize(np.fromiter(crossed, object))
    rows = np.split(np.argsort(codes, kind="stable"), np.bincount(codes).cumsum()[:-1])
    return dict(zip(names.tolist(), rows, strict=True))
