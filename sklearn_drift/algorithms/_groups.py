"""The groups that an attribute and the label make together."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from .._validation import check_groups, column_names


def group_rows(attribute: Any, y: np.ndarray) -> tuple[np.ndarray, pd.MultiIndex]:
    """Return each training row's group number, and the groups that have rows."""
    if attribute is None:
        raise ValueError("fit needs attribute=, each row's value of the shortcut.")
    numbers, groups = number_groups(attribute, y, "attribute", "X")
    if len(groups) > max(len(y) / 2, 2 * len(np.unique(y))):
        raise ValueError(
            f"attribute and y cut the {len(y)} rows into {len(groups)} groups, too small to learn "
            "from. Give attribute a few values: cut a number into ranges, with pandas.qcut."
        )
    if groups.droplevel(-1).nunique() == 1:
        message = "attribute has the same value in every row, so only the classes are balanced."
        warnings.warn(message, stacklevel=4)
    return numbers, groups


def number_groups(attribute: Any, y: np.ndarray, name: str, of: str) -> tuple[np.ndarray, Any]:
    """An attribute of several columns gives the groups' index a level for each."""
    columns: dict[Any, Any] = {"attribute": attribute}
    values = np.asarray(attribute, dtype=object)
    if values.shape[1:] > (1,):
        names = column_names(attribute) or range(values.shape[1])
        columns = dict(zip(names, values.T, strict=True))
    levels = [check_groups(column, len(y), name, of) for column in columns.values()]
    numbers, groups = pd.MultiIndex.from_arrays([*levels, y]).factorize(sort=True)
    return numbers, groups.set_names([*columns, "label"])
