"""Encoded rows of choices, each of which runs through the module as several sequences."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch

from ._batching import Examples, send


@dataclass(frozen=True, kw_only=True)
class OptionRows(Examples):
    """``options`` holds each distinct (prompt, option) once, and ``inputs`` is empty.

    ``entries`` has a column for each option: its place in ``options``, or -1 past a row's last.
    """

    options: Examples
    entries: np.ndarray

    def sequences(self) -> Examples:
        entries = self.entries[self.rows]
        return self.options.take(np.unique(entries[entries >= 0]))

    def by_row(self, logits: torch.Tensor) -> torch.Tensor:
        entries = self.entries[self.rows]
        places = send(np.searchsorted(self.sequences().rows, entries.ravel()), logits.device)
        scores = logits.index_select(0, places).view(entries.shape)
        return scores.masked_fill(send(entries < 0, logits.device), -torch.inf)

    def with_sequences(self, change: Callable[[Examples], Examples]) -> Self:
        return replace(self, options=change(self.options))
