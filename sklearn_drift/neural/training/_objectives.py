"""What a neural model minimises."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from ._random import seeded

Columns = dict[str, Tensor]


def offset_cross_entropy(logits: Tensor, y: Tensor, offset: Tensor) -> Tensor:
    return functional.cross_entropy(logits + offset, y, reduction="none")


class Objective(nn.Module):
    """``loss(logits, y, offset)``, DRiFt's or the user's own. A subclass is another objective.

    ``columns`` holds the rows' ``y``, ``weight`` and ``offset``, and whatever else an algorithm
    gave them. Parameters are trained with the model. They and buffers are checkpointed, and are
    the same in every process.
    """

    # For the error that refuses a main model which cannot train with this objective.
    feature = remedy = ""

    def __init__(self, loss: Callable[..., Tensor] | None = None) -> None:
        super().__init__()
        if isinstance(loss, nn.Module):
            loss = copy.deepcopy(loss)  # the user's own is neither moved to a GPU nor trained
        self.loss = offset_cross_entropy if loss is None else loss

    def settings(self) -> dict[str, Any]:
        """What tells one run's checkpoints from another's."""
        return {}

    def on_model_built(self, hidden_size: int) -> None:
        """Make any state."""

    def forward(self, logits: Tensor, hidden: Tensor, columns: Columns, progress: float) -> Tensor:
        """Return each row's loss. ``progress`` is 0 in the first step and 1 in the last."""
        return self.loss(logits, columns.get("soft_targets", columns["y"]), columns["offset"])

    def shares(self, columns: Columns) -> Tensor:
        """Return what each row's loss is multiplied by, before the whole step's are summed."""
        return columns["weight"] / len(columns["y"])

    def on_step_end(self, losses: Tensor, columns: Columns) -> None:
        """Update any buffers. Every process gets all rows of the training step."""


class ScheduledOffset(Objective):
    """DRiFt with an offset whose scale moves linearly, plus some of the plain loss."""

    feature = "plain_weight or final_strength"
    remedy = "Leave both at their defaults, and lower strength for a milder effect."

    def __init__(self, first: float, last: float, plain_weight: float) -> None:
        super().__init__()
        self.first, self.last, self.plain_weight = float(first), float(last), float(plain_weight)

    def settings(self) -> dict[str, Any]:
        return {"offset_scales": [self.first, self.last], "plain_weight": self.plain_weight}

    def forward(self, logits: Tensor, hidden: Tensor, columns: Columns, progress: float) -> Tensor:
        offset = (self.first + progress * (self.last - self.first)) * columns["offset"]
        plain = functional.cross_entropy(logits, columns["y"], reduction="none")
        return offset_cross_entropy(logits, columns["y"], offset) + self.plain_weight * plain


class LearnedMixin(Objective):
    """The offset is scaled by a gate on the hidden layer, which only training uses."""

    feature = "LearnedMixinClassifier"
    remedy = "Use ResidualFitClassifier, ReweightClassifier or SubtractBiasClassifier."

    def __init__(self, entropy: float) -> None:
        super().__init__()
        self.entropy = entropy

    def settings(self) -> dict[str, Any]:
        return {"mixin_entropy": self.entropy}

    def on_model_built(self, hidden_size: int) -> None:
        self.gate = nn.Linear(hidden_size, 1)

    def forward(self, logits: Tensor, hidden: Tensor, columns: Columns, progress: float) -> Tensor:
        gated = functional.softplus(self.gate(hidden)) * columns["offset"]
        log_proba = gated.log_softmax(dim=1)
        entropy = -(log_proba.exp() * log_proba).sum(dim=1)
        return offset_cross_entropy(logits, columns["y"], gated) + self.entropy * entropy


def probe_loss(
    loss: Callable[..., torch.Tensor] | None, n_classes: int, device: torch.device
) -> list[float]:
    """Try a user's loss on fixed rows. That checks it, and tells it from other losses."""
    n_rows = 2 * n_classes + 1
    steps = torch.arange(n_rows * n_classes, dtype=torch.float32).view(n_rows, n_classes)
    logits, offset = 3 * steps.sin(), (3 * steps.square().cos()).log_softmax(dim=1)
    rows = [part.to(device) for part in (logits, torch.arange(n_rows) % n_classes, offset)]
    with seeded(0, device=device):
        values = Objective(loss).to(device).loss(*rows)
    if not isinstance(values, torch.Tensor) or values.shape != (n_rows,):
        raise ValueError(
            "loss(logits, y, offset) must return a tensor with one value for each row, as "
            'cross_entropy(logits + offset, y, reduction="none") does.'
        )
    return [round(value, 3) for value in values.tolist()]
