"""Criteria. Each returns one fp32 value for each row."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from ._random import seeded

_Targets = dict[str, torch.Tensor]


def offset_cross_entropy(logits: torch.Tensor, y: torch.Tensor, offset: torch.Tensor) -> Any:
    return functional.cross_entropy(logits + offset, y, reduction="none")


class OffsetLoss(nn.Module):
    """``loss(logits, y, offset)``: DRiFt's, or the user's own."""

    def __init__(self, loss: Callable[..., torch.Tensor] | None = None) -> None:
        super().__init__()
        if isinstance(loss, nn.Module):
            loss = copy.deepcopy(loss)  # the user's own is neither moved to a GPU nor trained
        self.loss = offset_cross_entropy if loss is None else loss

    def forward(self, logits: torch.Tensor, hidden: torch.Tensor, targets: _Targets) -> Any:
        return self.loss(logits, targets["y"], targets["offset"])


class SoftTargetLoss(nn.Module):
    def forward(self, logits: torch.Tensor, hidden: torch.Tensor, targets: _Targets) -> Any:
        return functional.cross_entropy(logits, targets["soft_targets"], reduction="none")


class LearnedMixinLoss(nn.Module):
    """The offset is scaled by a gate on the hidden layer, which only training uses."""

    def __init__(self, hidden_size: int, entropy: float) -> None:
        super().__init__()
        self.gate = nn.Linear(hidden_size, 1)
        self.entropy = entropy

    def forward(self, logits: torch.Tensor, hidden: torch.Tensor, targets: _Targets) -> Any:
        gated = functional.softplus(self.gate(hidden)) * targets["offset"]
        log_proba = gated.log_softmax(dim=1)
        entropy = -(log_proba.exp() * log_proba).sum(dim=1)
        return offset_cross_entropy(logits, targets["y"], gated) + self.entropy * entropy


def probe_loss(
    loss: Callable[..., torch.Tensor] | None, n_classes: int, device: torch.device
) -> list[float]:
    """Try a user's loss on fixed rows. That checks it, and tells it from other losses."""
    n_rows = 2 * n_classes + 1
    steps = torch.arange(n_rows * n_classes, dtype=torch.float32).view(n_rows, n_classes)
    logits, offset = 3 * steps.sin(), (3 * steps.square().cos()).log_softmax(dim=1)
    rows = [part.to(device) for part in (logits, torch.arange(n_rows) % n_classes, offset)]
    with seeded(0, device=device):
        values = OffsetLoss(loss).to(device).loss(*rows)
    if not isinstance(values, torch.Tensor) or values.shape != (n_rows,):
        raise ValueError(
            "loss(logits, y, offset) must return a tensor with one value for each row, as "
            'cross_entropy(logits + offset, y, reduction="none") does.'
        )
    return [round(value, 3) for value in values.tolist()]
