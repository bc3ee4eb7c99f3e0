"""A data set's "offset" column: checking it, and carrying it past a collator."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment

_LABEL_NAMES = ("labels", "label")
# Standard errors by which another order of the columns must fit the labels better.
_SURELY_BETTER = 5


class KeepingOffsets:
    """A collator that gives ``collator`` the rows without their offsets, and adds those after."""

    def __init__(self, collator: Any) -> None:
        self.collator = collator

    def __call__(self, rows: list[Any]) -> Any:
        if not any(isinstance(row, Mapping) and "offset" in row for row in rows):
            return self.collator(rows)
        offsets = _as_array([row.get("offset") for row in rows], "of a batch")
        labels = _labels(rows)
        batch = self.collator([{k: v for k, v in row.items() if k != "offset"} for row in rows])
        if labels is not None and "labels" in batch:
            collated = np.ravel(batch["labels"].tolist())
            if sorted(collated) == sorted(labels) and (collated != labels).any():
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


def check_column(dataset: Any, n_outputs: int | None) -> None:
    """Check a list or a Hugging Face data set whole. Any other is checked batch by batch."""
    if hasattr(dataset, "__len__") and "offset" in getattr(dataset, "column_names", ()):
        names = [name for name in ("offset", *_LABEL_NAMES) if name in dataset.column_names]
        dataset = dataset.with_format(None).select_columns(names).to_list()
    if not (isinstance(dataset, list) and any("offset" in row for row in dataset)):
        return
    offsets = _as_array([row.get("offset") for row in dataset], "of the training set")
    check_width(offsets.shape, (len(offsets), n_outputs or offsets.shape[1]))
    labels = _labels(dataset)
    if labels is not None and np.isin(labels, np.arange(offsets.shape[1])).all():
        _warn_of_other_order(offsets, labels)


def check_width(offsets: tuple[int, ...], logits: tuple[int, ...]) -> None:
    if offsets != logits:
        raise ValueError(
            f"The offsets have shape {offsets}, and the model's logits {logits}. Each row needs "
            "one offset for each of the model's labels."
        )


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
    """The rows' labels, if each is one integer."""
    for name in _LABEL_NAMES:
        labels = [row.get(name) for row in rows]
        labels = [label.tolist() if hasattr(label, "tolist") else label for label in labels]
        if all(isinstance(label, int) for label in labels):
            return np.array(labels, dtype=int)
    return None


def _warn_of_other_order(offsets: np.ndarray, labels: np.ndarray) -> None:
    """A bias model favours the true label on average, so its columns show their own order."""
    centred = offsets - offsets.mean(axis=0)
    totals = np.zeros((offsets.shape[1],) * 2)
    np.add.at(totals, labels, centred)
    _, best = linear_sum_assignment(totals, maximize=True)
    rows = np.arange(len(labels))
    gains = centred[rows, best[labels]] - centred[rows, labels]
    # More labels have more orders to try.
    chance = _SURELY_BETTER + np.sqrt(2 * len(best) * np.log(len(best)))
    if gains.sum() > chance * np.linalg.norm(gains - gains.mean()) + 1e-6 * len(gains):
        warnings.warn(
            f"The offsets fit the labels far better with their columns in the order "
            f"{best.tolist()}. BiasOffsets sorts its columns by label: fit it on the integer "
            "labels that the model is trained on, and not on their names.",
            stacklevel=2,
        )
