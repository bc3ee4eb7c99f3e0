"""The groups that an attribute and the label make together."""

from typing import Any

import numpy as np
import pandas as pd

from .._scores import check_groups


def group_rows(attribute: Any, y: np.ndarray) -> tuple[np.ndarray, pd.MultiIndex]:
    """Return each row's group number, and the attribute and label of each group that has rows."""
    if attribute is None:
        raise ValueError("fit needs attribute=, each row's value of the shortcut.")
    pairs = pd.MultiIndex.from_arrays([check_groups(attribute, len(y), "attribute", "X"), y])
    numbers, groups = pairs.factorize(sort=True)
    if len(groups) > max(len(y) / 2, 2 * len(np.unique(y))):
        raise ValueError(
            f"attribute and y cut the {len(y)} rows into {len(groups)} groups, too small to learn "
            "from. Give attribute a few values: cut a number into ranges, with pandas.qcut."
        )
    return numbers, groups.set_names(["attribute", "label"])
