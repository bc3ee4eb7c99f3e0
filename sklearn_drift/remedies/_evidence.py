"""What the bias model says of the held-out rows, by which every remedy is judged."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._bias_step import BiasOffsets, CrossFit, CrossFitted, fit_to_labels, is_precomputed
from .._inner import predict_aligned
from .._rows import Rows
from .._targets import Classes
from ..inspection.comparing import caught
from ..metrics import weigh_rows
from ._data import N_BINS, Data
from ._outputs import stacked

_MAX_WEIGHT = 100


@dataclass(frozen=True)
class Evidence:
    """With several labels a row, ``weights`` has a column for each."""

    offsets: np.ndarray  # for a continuous target, the shift in its expected value
    weights: np.ndarray  # under which the shortcut says nothing of the label
    agreement: np.ndarray  # how fast the log loss falls, as the offsets are first added
    surprise: np.ndarray  # the log loss of the class frequencies

    @classmethod
    def joined(cls, parts: list["Evidence"]) -> "Evidence":
        return cls(*map(stacked, map(list, zip(*(vars(p).values() for p in parts), strict=True))))


def check_groups_are_no_shortcut(bias: Any, cv: int, data: Data, seed: Any, memory: Any) -> None:
    """Folds that hold them out would then hide it. With a number as ``cv``, the step refuses."""
    with caught():
        CrossFit(bias, cv, seed, memory).fit(data.for_bias_model(), data.groups)


def bias_step(
    bias: Any, cv: Any, train: Data, test: Data, seed: int | None, memory: Any
) -> tuple[CrossFitted, Evidence]:
    """Cross-fit on a fold's training rows, and score the others."""
    seen, unseen = (replace(each.rows, X=each.seen) for each in (train, test))
    if is_number := seen.target.is_continuous:
        seen, edges = seen.binned(N_BINS)
        target = Classes(np.arange(len(edges) + 1))
        unseen = replace(unseen, y=np.searchsorted(edges, unseen.y), target=target)
    step = BiasOffsets(bias, cv=cv, memory=memory, random_state=seed)
    proba = fit_to_labels(step, seen, train.X_bias, train.groups, strength=1).bias_proba_

    target = unseen.target
    frequencies = _frequencies(seen, unseen)
    if is_precomputed(bias):
        found = target.check_proba(unseen.X, "X_bias")
    else:
        found = predict_aligned(step.bias_, unseen.X, target, frequencies, seen.target.classes)
    # The model's own mean, since one that was fitted with class weights assumes other frequencies.
    baseline = prior = target.baseline(frequencies, len(found))
    if not target.has_options and proba.shape[1] == found.shape[1]:
        prior = target.baseline(np.average(proba, axis=0, weights=seen.weight), len(found))
    offsets = target.offsets(found) - target.offsets(prior)
    agreement = ((target.indicator(unseen.y) - baseline) * offsets).sum(axis=1)
    weights = [weigh_rows(*part, True, _MAX_WEIGHT) for part in unseen.parts(found)]
    surprise = target.losses(target.link(baseline), unseen.y)
    if is_number:
        sizes = np.bincount(seen.y, minlength=found.shape[1])
        means = np.bincount(seen.y, train.rows.y, found.shape[1]) / np.maximum(sizes, 1)
        offsets = ((found - prior) @ means)[:, None]
    return CrossFitted(step), Evidence(offsets, np.column_stack(weights), agreement, surprise)


def _frequencies(train: Rows, test: Rows) -> np.ndarray:
    """Those of the training rows, with half a row for a class that they lack."""
    if test.target.has_options:
        return test.frequencies()
    return np.maximum(test.target.frequencies(train.y, train.weight), 0.5 / len(train.y))
