"""How many more false positives a slice gets than the other rows."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_array, column_or_1d

from .._validation import check_number, check_same_length, check_weights
from ._checks import check_gold, distinct
from ._groups import read_slices


def excess_false_positives(
    y_true: Any,
    y_score: Any,
    slices: Any,
    *,
    rate: float = 0.1,
    pos_label: Any = None,
    sample_weight: Any = None,
) -> Any:
    """Return a slice's false positive rate minus that of the other rows, at a fixed overall rate.

    The threshold is set so that ``rate`` of all the negatives are flagged. A model therefore cannot
    improve by flagging less, and models are compared at the same operating point. 0 is fair. Rows
    that tie at the threshold are flagged in part.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,)
        The gold labels.
    y_score : array-like of shape (n_samples,)
        The probability of the positive class, or any score that rises with it.
    slices : array-like of shape (n_samples,), or frame
        Booleans that mark one slice. Or several slices, as for :func:`slice_report`.
    rate : float, default=0.1
        The false positive rate of all rows together.
    pos_label : label, optional
        The positive class. It is needed unless the labels are 0 and 1, or -1 and 1.
    sample_weight : array-like of shape (n_samples,), optional
        The weight of each row in every rate.

    Returns
    -------
    float or pandas.Series
        A float for one column of booleans, and otherwise a value for each slice. It is NaN if the
        slice has no negatives, or has them all.

    Examples
    --------
    >>> from sklearn_drift.metrics import excess_false_positives
    >>> y, risk = [0, 0, 0, 0, 1], [0.7, 0.2, 0.3, 0.1, 0.9]
    >>> excess_false_positives(y, risk, [True, True, False, False, True], rate=0.25)
    0.5
    """
    check_number(rate, "rate", 0, 1, closed="neither")
    y = check_gold(y_true, "y_true")
    check_same_length(len(y), y_score, "y_score", "y_true")
    score = column_or_1d(check_array(y_score, ensure_2d=False, input_name="y_score"))
    labels = distinct(y)
    if pos_label is None and not (set(labels) <= {0, 1} or set(labels) <= {-1, 1}):
        raise ValueError(f"Say which of {labels!r:.200} is the positive class, with pos_label.")
    if pos_label is not None and pos_label not in labels and len(labels) > 1:
        raise ValueError(f"pos_label={pos_label!r} is not among the labels, {labels!r:.200}.")
    weight = check_weights(sample_weight, len(y))
    weight = (y != (1 if pos_label is None else pos_label)) * (1.0 if weight is None else weight)
    if not weight.any():
        raise ValueError("y_true has no negatives, so there can be no false positives.")

    ranks = np.unique(-score.astype(float), return_inverse=True)[1]
    tied = np.bincount(ranks, weight)
    room = rate * weight.sum() - (tied.cumsum() - tied)
    flagged = (room.clip(0, tied) / np.where(tied > 0, tied, 1))[ranks]

    def excess(rows: Any) -> float:
        inside = np.isin(np.arange(len(y)), rows)
        if not (weight[inside].any() and weight[~inside].any()):
            return np.nan
        ours, others = (np.average(flagged, weights=weight * each) for each in (inside, ~inside))
        return float(ours - others)

    parts = read_slices(slices, len(y), "slices")
    if parts and all(isinstance(name, bool | np.bool_) for name in parts):
        return excess(parts.get(True, []))
    found = {name: excess(rows) for name, rows in parts.items()}
    return pd.Series(found, dtype=float, name="excess_false_positives").rename_axis("slice")
