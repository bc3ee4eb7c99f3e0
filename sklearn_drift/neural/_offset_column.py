"""A data set's "offset" column: checking it, and carrying it past a collator."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax, logit

_LABEL_NAMES = ("labels", "label")
_OTHER_COLUMNS = (
    "The offsets fit the labels far better with their columns in the order {}. BiasOffsets sorts "
    "its columns by label: fit it on the integer labels that the model is trained on, not on "
    "names. With several labels a row, fit it on the same columns in the same order."
)
_OTHER_ROWS = (
    "The offsets do not fit their rows' labels. Add the column before you shuffle, sort or filter "
    "the rows. If you did, the bias model has learnt only noise: train without it."
)


class KeepingOffsets:
    """A collator that gives ``collator`` the rows without their offsets, and adds those after."""

    def __init__(self, collator: Any) -> None:
        vars(self)["collator"] = collator

    def __call__(self, rows: list[Any]) -> Any:
        if not any(isinstance(row, Mapping) and "offset" in row for row in rows):
            return self.collator(rows)
        offsets = _as_array([row.get("offset") for row in rows], "of a batch")
        labels = _labels(rows)
        batch = self.collator([{k: v for k, v in row.items() if k != "offset"} for row in rows])
        if labels is not None and "labels" in batch:
            given = labels.reshape(len(labels), -1).tolist()
            collated = [np.ravel(row).tolist() for row in batch["labels"].tolist()]
            if sorted(collated) == sorted(given) and collated != given:
                raise ValueError(
                    "The collator reorders the rows, which would part them from their offsets. "
                    "Let it keep their order; the Trainer can group rows by length itself."
                )
        batch["offset"] = torch.from_numpy(offsets).float()
        return batch

    def __getattr__(self, name: str) -> Any:
        if name == "collator" or name.startswith("__"):  # as when it is being unpickled
            raise AttributeError(name)
        return getattr(self.collator, name)  # the Trainer saves a collator's tokenizer

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self.collator, name, value)


def check_column(dataset: Any) -> None:
    """Check a list or a Hugging Face data set whole. Any other is checked batch by batch."""
    if hasattr(dataset, "__len__") and "offset" in getattr(dataset, "column_names", ()):
        names = [name for name in ("offset", *_LABEL_NAMES) if name in dataset.column_names]
        dataset = dataset.with_format(None).select_columns(names).to_list()
    if not (isinstance(dataset, list) and any("offset" in row for row in dataset)):
        return
    offsets = _as_array([row.get("offset") for row in dataset], "of the training set")
    labels = _labels(dataset)
    if labels is None:
        return
    if labels.ndim == 1 and np.isin(labels, np.arange(offsets.shape[1])).all():
        _refuse_misfit(_fit_to_classes(offsets, labels))
    elif labels.shape == offsets.shape and np.isin(labels, (0, 1)).all():
        _refuse_misfit(_fit_to_labels(offsets, labels))


def _as_array(offsets: list[Any], where: str) -> np.ndarray:
    rows = [np.array(row.tolist() if torch.is_tensor(row) else row, float) for row in offsets]
    for number, row in enumerate(rows):
        if row.ndim != 1 or row.shape != rows[0].shape or not np.isfinite(row).all():
            raise ValueError(
                f"Row {number} {where} has the offset {offsets[number]!r}. Every row needs a list "
                "with a finite number for each of the model's labels."
            )
    return np.array(rows)


def _labels(rows: list[Any]) -> np.ndarray | None:
    """The rows' labels, if each is one integer, or a list of numbers of one length."""
    for name in _LABEL_NAMES:
        labels = [row.get(name) for row in rows]
        labels = [label.tolist() if hasattr(label, "tolist") else label for label in labels]
        if all(isinstance(label, int) for label in labels):
            return np.array(labels, dtype=int)
        even = all(isinstance(label, list) and len(label) == len(labels[0]) for label in labels)
        if even and all(isinstance(value, int | float) for label in labels for value in label):
            return np.array(labels, dtype=float)
    return None


class _Fit(NamedTuple):
    """How well offsets, less their mean, fit the labels."""

    order: np.ndarray  # the order of the columns that fits best
    gain: np.ndarray  # for each row, how much better that order fits
    harm: np.ndarray  # for each row, what the offsets add to the log loss of the label frequencies
    agreement: float  # the true labels' total offset
    error: float  # its standard error, if the rows were shuffled


def _fit_to_classes(offsets: np.ndarray, labels: np.ndarray) -> _Fit:
    rows, one_hot = np.arange(len(labels)), np.eye(offsets.shape[1])[labels]
    centred = offsets - offsets.mean(axis=0)
    _, best = linear_sum_assignment(one_hot.T @ centred, maximize=True)
    prior = (one_hot.sum(axis=0) + 0.5) / (len(labels) + 0.5 * len(best))
    harm = (np.log(prior) - log_softmax(np.log(prior) + centred, axis=1))[rows, labels]
    error = np.sqrt(np.sum((centred - (centred @ prior)[:, None]) ** 2 @ prior))
    gain = centred[rows, best[labels]] - centred[rows, labels]
    return _Fit(best, gain, harm, centred[rows, labels].sum(), error)


def _fit_to_labels(offsets: np.ndarray, labels: np.ndarray) -> _Fit:
    centred, residual = offsets - offsets.mean(axis=0), labels - labels.mean(axis=0)
    # Columns are matched by correlation, since a rare label's offsets have another scale.
    scaled, scaled_residual = (each / (each.std(axis=0) + 1e-6) for each in (centred, residual))
    _, best = linear_sum_assignment(scaled_residual.T @ scaled, maximize=True)
    gain = (scaled_residual * (scaled[:, best] - scaled)).sum(axis=1)
    prior = logit((labels.sum(axis=0) + 0.5) / (len(labels) + 1))
    harm = np.logaddexp(0, prior + centred) - np.logaddexp(0, prior) - labels * centred
    error = np.sqrt(np.sum((centred.T @ centred) * (residual.T @ residual)) / len(labels))
    return _Fit(best, gain, harm.sum(axis=1), np.sum(labels * centred), error)


def _refuse_misfit(fit: _Fit) -> None:
    """A bias model favours the true label on average, unless its rows or columns are misplaced."""
    n_columns = len(fit.order)
    chance = 5 + np.sqrt(2 * n_columns * np.log(n_columns))  # more labels have more orders to try
    if _is_positive(fit.gain, chance):
        raise ValueError(_OTHER_COLUMNS.format(fit.order.tolist()))
    # Weak offsets do no harm, and overconfident ones still favour the true label.
    if _is_positive(fit.harm, 4) and fit.agreement < 3 * fit.error:
        raise ValueError(_OTHER_ROWS)


def _is_positive(values: np.ndarray, standard_errors: float) -> bool:
    return values.mean() > standard_errors * values.std() / np.sqrt(len(values)) + 1e-6
