"""What the net asks of a torch module."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import nn

from ._batching import Examples


class TextModule(nn.Module, ABC):
    """A classifier with its tokenizer. ``forward`` returns the logits and the layer before them."""

    hidden_size: int
    max_length: int
    # Whether padding is known to change nothing. If not, prediction never pads.
    masks_padding = True

    @abstractmethod
    def encode(self, texts: np.ndarray) -> Examples:
        """Tokenize an ``(n, 1)`` or ``(n, 2)`` array of texts."""

    @abstractmethod
    def pretrained_weights(self) -> list[torch.Tensor]:
        """The starting weights that no seed decides, for telling checkpoints apart."""

    @abstractmethod
    def plain_state(self) -> dict[str, Any]:
        """Everything needed to rebuild the module, in built-in and numpy types."""

    def precompute(self, examples: Examples, batch_size: int, device: torch.device) -> Examples:
        """Do once, before training, whatever would come out the same in every epoch."""
        return examples
