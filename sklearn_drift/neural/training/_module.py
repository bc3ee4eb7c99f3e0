"""What the net asks of a torch module."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import nn

from ._batching import Examples, ordered_batches


class Prediction(NamedTuple):
    """``batches`` computes the module's outputs as it is read, under autocast to ``autocast``."""

    batches: Iterator[tuple[torch.Tensor, torch.Tensor]]
    autocast: str


class NeuralModule(nn.Module, ABC):
    """It encodes its own rows. ``forward`` returns the logits and the last layer's input."""

    hidden_size: int
    # Whether padding is known to change nothing. If not, prediction never pads.
    masks_padding = True
    # The width of the matrices that training spends its time in; 0 if bf16 is not known to help.
    product_width = 0
    half_precisions: tuple[str, ...] = ("bf16", "fp16")  # those that precision="auto" may choose
    has_new_head = True  # False if the last layer came trained from a checkpoint
    # A joblib cache of what precompute finds. With one, prediction precomputes too.
    memory: Any = None

    @abstractmethod
    def read(self, X: Any) -> np.ndarray:
        """Read rows that a callback gives to the net, into what ``encode`` takes."""

    @abstractmethod
    def encode(self, cells: np.ndarray, /) -> Examples:
        """Make inputs of an array that has a column for each text or image of a row."""

    @abstractmethod
    def last_layer(self) -> nn.Linear:
        """The layer that gives the logits."""

    @abstractmethod
    def pretrained_weights(self) -> list[torch.Tensor]:
        """The starting weights that do not depend on the seed. They identify a run."""

    @abstractmethod
    def plain_state(self) -> dict[str, Any]:
        """Everything needed to rebuild the module, in built-in and numpy types."""

    def sparse_table(self) -> nn.Parameter | None:
        """The embeddings of the input ``input_ids``, if their gradient is sparse."""
        return None

    def freeze_lower_half(self) -> None:
        """Keep the input embeddings and the lower half of the layers as they are."""

    def on_trained(self) -> None:
        """Undo what only training needs, as by merging adapters."""

    def check_learnable(self, train: Examples) -> None:
        """Refuse training rows of which truncation leaves nothing to learn from."""

    def warn_of_cuts(self, data: list[Examples], stacklevel: int = 3) -> None:
        """Say so if some rows were truncated."""

    def prediction(
        self, ordered: Examples, batch_size: int, precision: str, device: torch.device
    ) -> Prediction:
        """How to run rows that are in order of length."""
        batches = ordered_batches(ordered, batch_size, self.masks_padding)
        return Prediction((self(batch.input_batch(device)) for batch in batches), precision)

    def precompute(self, examples: Examples, batch_size: int, device: torch.device) -> Examples:
        """Do once, before training, whatever would come out the same in every epoch."""
        return examples

    def on_precomputed(self, train: Examples) -> None:
        """Learn the scales of the training rows' inputs."""
