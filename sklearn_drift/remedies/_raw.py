"""Any model's outputs as raw scores, and the part of them that the label does not explain."""

import numpy as np

from .._bias_step import within_labels
from .._rows import Rows
from ._outputs import Outputs

_ROWS_A_RANGE, _MOST_RANGES = 20, 50  # of a continuous target, which stand for its labels


def probabilities(rows: Rows, found: Outputs) -> np.ndarray:
    """A model that has none gets some from its scores, or else from its decisions."""
    target = rows.target
    mask = target.mask if target.has_options else 1
    if "predict_proba" in found:
        proba = found["predict_proba"].astype(float)
        # A forest's zeros would be outliers among the logits.
        ends = np.minimum(proba, 1 - proba) if target.is_multi_label else proba
        least = ends[ends > 0].min(initial=0.1) / 2
        return target.floor(proba.clip(least, 1 - least * target.is_multi_label) * mask)
    raw = found.get("decision_function", target.indicator(found["predict"])).astype(float)
    raw = raw if raw.ndim == 2 else np.column_stack([np.zeros_like(raw), raw])
    return target.floor(target.inverse(raw / (raw.std() or 1)) * mask)


def raw_scores(rows: Rows, found: Outputs) -> np.ndarray:
    if rows.target.is_continuous:
        return found["predict"][:, None]
    return rows.target.offsets(probabilities(rows, found))


def residuals(rows: Rows, raw: np.ndarray) -> np.ndarray:
    """Raw scores or offsets, less the mean of the rows that have the same label."""
    target = rows.target
    if target.is_continuous:
        return _within_ranges(rows, raw[:, 0])[:, None] / rows.y.std()
    if target.has_options:
        return within_labels(rows, target.centre(raw))
    if target.is_multi_label:
        return target.from_parts([within_labels(*part) for part in rows.parts(raw)])
    shares = rows.frequencies()  # unweighted, a rare class's noise would hide the lean
    return within_labels(rows, (raw - (raw @ shares)[:, None]) * np.sqrt(shares))


def _within_ranges(rows: Rows, values: np.ndarray) -> np.ndarray:
    """What a straight line in ``y``, within each of its ranges, leaves unexplained."""
    n_ranges = int(np.clip(len(values) // _ROWS_A_RANGE, 2, _MOST_RANGES))
    ranges, weight = rows.binned(n_ranges)[0].y, rows.weight_or_ones()

    def mean(each: np.ndarray) -> np.ndarray:
        totals = np.maximum(np.bincount(ranges, weight), 1e-300)
        return (np.bincount(ranges, weight * each) / totals)[ranges]

    y, left = (each - mean(each) for each in (rows.y, values))
    return left - y * mean(y * left) / (mean(y**2) + 1e-12 * rows.y.var())
