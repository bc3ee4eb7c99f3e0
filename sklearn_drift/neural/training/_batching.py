"""Encoded rows, and the order in which they are batched."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import torch

# Rows are sorted by length within pools of this many batches: little padding, yet well shuffled.
_POOL_BATCHES = 50


class Tokens(NamedTuple):
    """A batch of token sequences, without their padding."""

    ids: torch.Tensor  # (n_tokens,), one sequence after another
    mask: torch.Tensor  # (n_rows, longest), True where a padded batch would hold a token
    places: torch.Tensor  # (n_tokens,), where each token lies in the flattened mask

    def pad(self, values: torch.Tensor, fill: float = 0) -> torch.Tensor:
        """Lay out one value for each token as ``(n_rows, longest, ...)``."""
        if len(values) < self.mask.numel():
            blank = values.new_full((self.mask.numel(), *values.shape[1:]), fill)
            values = blank.index_copy_(0, self.places, values)
        return values.unflatten(0, self.mask.shape)

    def unpad(self, padded: torch.Tensor) -> torch.Tensor:
        values = padded.flatten(0, 1)
        return values if len(values) == len(self.places) else values.index_select(0, self.places)


class Inputs(ABC):
    """A column of a data set that is no plain array."""

    @abstractmethod
    def batch(self, rows: np.ndarray, device: torch.device) -> Any:
        """What the module gets for these rows."""

    @abstractmethod
    def identity(self) -> list[np.ndarray]:
        """Arrays that tell this column from any other."""


class Sequences(Inputs):
    """Token ids of many texts, in one flat array."""

    def __init__(self, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.ids, self.lengths = ids, lengths
        self.starts = np.cumsum(lengths) - lengths

    @classmethod
    def of(cls, lists: Sequence[Sequence[int]]) -> "Sequences":
        lengths = np.array([len(ids) for ids in lists], dtype=np.int64)
        return cls(np.fromiter(chain.from_iterable(lists), np.int32), lengths)

    @classmethod
    def joined(cls, parts: Sequence["Sequences"]) -> "Sequences":
        ids = np.concatenate([part.ids for part in parts])
        return cls(ids, np.concatenate([part.lengths for part in parts]))

    def identity(self) -> list[np.ndarray]:
        return [self.ids, self.lengths]

    def batch(self, rows: np.ndarray, device: torch.device) -> Tokens:
        steps = np.arange(self.lengths[rows].max())
        mask = steps < self.lengths[rows, None]
        ids = self.ids[(self.starts[rows, None] + steps)[mask]].astype(np.int64)
        return Tokens(*(send(part, device) for part in (ids, mask, np.flatnonzero(mask))))


@dataclass(frozen=True)
class Examples:
    """Some rows of an encoded data set. Taking rows copies only their indices.

    Labels, offsets and weights share the inputs' indices, so they stay aligned in any batch.
    """

    inputs: dict[str, Inputs | np.ndarray]
    lengths: np.ndarray
    rows: np.ndarray
    cut: np.ndarray  # whether each row was truncated
    targets: dict[str, np.ndarray] = field(default_factory=dict)
    constants: dict[str, Any] = field(default_factory=dict)  # go with every batch of inputs

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, positions: np.ndarray) -> "Examples":
        return replace(self, rows=self.rows[positions])

    def by_length(self) -> "Examples":
        """Longest first, so that each batch fits in the memory that the one before it freed."""
        return self.take(np.argsort(-self.lengths[self.rows], kind="stable"))

    def sequences(self) -> "Examples":
        """What the module runs on for these rows. Only a row of choices has several sequences."""
        return self

    def by_row(self, logits: torch.Tensor) -> torch.Tensor:
        """Lay out the logits of ``sequences()`` with one row for each of these rows."""
        return logits

    def with_sequences(self, change: Callable[["Examples"], "Examples"]) -> "Examples":
        """Apply ``change`` to the sequences of the whole data set."""
        return change(self)

    def input_batch(self, device: torch.device) -> dict[str, Any]:
        return self.constants | {
            name: column.batch(self.rows, device)
            if isinstance(column, Inputs)
            else send(column[self.rows], device)
            for name, column in self.inputs.items()
        }

    def target_batch(self, device: torch.device) -> dict[str, torch.Tensor]:
        return {name: send(column[self.rows], device) for name, column in self.targets.items()}

    def as_skorch_batch(self) -> tuple["Examples", torch.Tensor | None]:
        labels = self.targets.get("y")
        return self, None if labels is None else torch.from_numpy(labels[self.rows])


def shuffled_batches(
    lengths: np.ndarray, size: int, seed: int, epoch: int, chances: np.ndarray | None = None
) -> list[np.ndarray]:
    """Cut all rows into batches of similar length, in an order that the seed and epoch fix.

    With ``chances``, as many rows are drawn by them, with replacement. These are not sorted by
    length, so that each batch is a fair sample of the groups.
    """
    generator, count = np.random.default_rng([seed, epoch]), len(lengths)
    if chances is not None:
        return np.split(generator.choice(count, count, p=chances), range(size, count, size))
    order = generator.permutation(count)
    # The one short batch takes random rows, not the longest.
    n_left = len(order) % size
    batches = [order[:n_left]] if n_left else []
    for start in range(n_left, len(order), size * _POOL_BATCHES):
        pool = order[start : start + size * _POOL_BATCHES]
        batches.extend(pool[np.argsort(lengths[pool], kind="stable")].reshape(-1, size))
    return [batches[number] for number in generator.permutation(len(batches))]


def ordered_batches(examples: Examples, size: int, may_pad: bool) -> Iterator[Examples]:
    """Batch the rows in their order. Unless ``may_pad``, a batch has rows of one length."""
    changes: Any = [] if may_pad else np.flatnonzero(np.diff(examples.lengths[examples.rows])) + 1
    for run in np.split(np.arange(len(examples)), changes):
        for start in range(0, len(run), size):
            yield examples.take(run[start : start + size])


def send(values: np.ndarray, device: torch.device) -> torch.Tensor:
    tensor = torch.from_numpy(values)
    if device.type == "cuda":
        with torch.cuda.device(device):  # else pinning opens a context on the first GPU
            return tensor.pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
