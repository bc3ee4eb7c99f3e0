"""What a neural model minimises."""

import copy
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import torch
from skorch.callbacks import EarlyStopping, EpochScoring
from torch import Tensor, nn
from torch.nn import functional

from ..._targets import Classes, Discrete, Labels, Options
from ._callbacks import unnamed
from ._links import LINKS, offset_cross_entropy
from ._random import seeded

Columns = dict[str, Tensor]
_WORST_GROUP = "valid_worst_group_acc"
# An option is scored without the others, so its row's mean score cannot be kept exactly. At full
# weight, trying to would undo half of what is subtracted from a pair.
_LEVEL_WEIGHTS = {Classes.name: 0.0, Labels.name: 1.0, Options.name: 0.1}
_VARIANCE_WEIGHT = 10.0


class Objective(nn.Module):
    """``loss(logits, y, offset)``, DRiFt's or the user's own. A subclass is another objective.

    ``columns`` holds the rows' ``y``, ``weight`` and ``offset``, and whatever else an algorithm
    gave them. Parameters are trained with the model. They and buffers are checkpointed, and are
    the same in every process.
    """

    # For the error that refuses a main model which cannot train with this objective.
    feature = remedy = ""
    # Whether on_step_losses must run before shares. With gradient accumulation, that costs a
    # second forward pass.
    shares_follow_losses = False
    # Whether the model is to match logits close to its own, which dropout would drown in noise.
    # Its embeddings are then frozen too, since so short a fit meets few of the words.
    imitates = False
    # Each run of this many consecutive rows stays in one step. It divides the batch size.
    rows_together = 1

    def __init__(self, loss: Callable[..., Tensor] | None = None) -> None:
        super().__init__()
        if isinstance(loss, nn.Module):
            loss = copy.deepcopy(loss)  # the user's own is neither moved to a GPU nor trained
        self.loss = offset_cross_entropy if loss is None else loss

    def on_kind_known(self, kind: str) -> None:
        """Take the loss for this kind of target, unless the user gave one."""
        if self.loss is offset_cross_entropy:
            self.loss = LINKS[kind].loss

    def settings(self) -> dict[str, Any]:
        """The settings that identify a run's checkpoints."""
        return {}

    def on_model_built(self, hidden_size: int) -> None:
        """Make any state."""

    def callbacks(self, own: list[Any]) -> list[Any]:
        """Return the callbacks to run before the user's ``own``."""
        return []

    def chances(self, columns: dict[str, np.ndarray]) -> np.ndarray | None:
        """Return each row's probability in a draw with replacement; None takes every row once."""
        return None

    def forward(self, logits: Tensor, hidden: Tensor, columns: Columns, progress: float) -> Tensor:
        """Return each row's loss. ``progress`` is 0 in the first step and 1 in the last."""
        return self.loss(logits, columns.get("soft_targets", columns["y"]), columns["offset"])

    def shares(self, columns: Columns) -> Tensor:
        """Return what each row's loss is multiplied by, before the whole step's are summed."""
        return columns["weight"] / len(columns["y"])

    def on_step_losses(self, losses: Tensor, columns: Columns) -> None:
        """With ``shares_follow_losses``, this is ``on_step_end`` before the backward pass."""

    def on_step_end(self, losses: Tensor, columns: Columns) -> None:
        """Update any buffers. Every process gets all rows of the training step."""

    def on_fit_end(self, trained: Self) -> None:
        """Keep what the algorithm wants to know of ``trained``, the copy that the fit used."""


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
        plain = self.loss(logits, columns["y"], torch.zeros_like(offset))
        return self.loss(logits, columns["y"], offset) + self.plain_weight * plain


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


class Distillation(Objective):
    """The squared error against the column "wanted". Under a softmax, both are centred first.

    Options' scores are also used alone, as rewards, so the error of a row's mean score counts too.
    With a column "set", so does the variance among the rows of a set, which are variants of one.
    """

    imitates = True

    def __init__(self, rows_together: int = 1) -> None:
        super().__init__()
        self.rows_together = rows_together

    def on_kind_known(self, kind: str) -> None:
        self.level_weight = _LEVEL_WEIGHTS[kind]

    def settings(self) -> dict[str, Any]:
        return {"distillation": True}

    def forward(self, logits: Tensor, hidden: Tensor, columns: Columns, progress: float) -> Tensor:
        real = ~logits.isneginf()  # a row may have fewer options than there are columns
        errors = (logits - columns["wanted"]).where(real, 0)
        if "set" not in columns:
            return self._squares(errors, real)
        same = columns["set"][:, None] == columns["set"]
        within = errors - (same / same.sum(1, keepdim=True)) @ errors
        return self._squares(errors, real) + _VARIANCE_WEIGHT * self._squares(within, real)

    def _squares(self, errors: Tensor, real: Tensor) -> Tensor:
        level = errors.sum(1) / real.sum(1)
        centred = (errors - level[:, None]) * real
        return centred.square().sum(1) / real.sum(1) + self.level_weight * level.square()


class WorstGroup(Objective):
    """GroupDRO: the groups' mean losses, under weights that grow with them."""

    feature = "GroupDROClassifier"
    remedy = 'Use ReweightClassifier(weighting="inverse"), which balances the groups by weights.'
    shares_follow_losses = True
    log_weights: Tensor
    adjustments: Tensor

    def __init__(self, adjustments: Any, step_size: float, stops_early: bool = False) -> None:
        """``adjustments`` holds what is added to each group's loss as its weight is updated."""
        super().__init__()
        self.step_size, self.stops_early = float(step_size), stops_early
        self.register_buffer("log_weights", torch.zeros(len(adjustments)))
        self.register_buffer("adjustments", torch.tensor(adjustments).float(), persistent=False)

    def settings(self) -> dict[str, Any]:
        adjusted = {"size_adjustment": self.adjustments.tolist()} if self.adjustments.any() else {}
        return {"group_step_size": self.step_size} | adjusted

    def callbacks(self, own: list[Any]) -> list[Any]:
        if not self.stops_early:
            if any(getattr(unnamed(each), "monitor", None) == _WORST_GROUP for each in own):
                raise ValueError(f"A callback watches {_WORST_GROUP}: pass attribute_val to fit.")
            return []
        scoring = EpochScoring(_worst_group_accuracy, lower_is_better=False, name=_WORST_GROUP)
        if any(isinstance(unnamed(each), EarlyStopping) for each in own):
            return [scoring]
        keeping = {"patience": 2**31, "threshold": 0, "lower_is_better": False, "load_best": True}
        return [scoring, EarlyStopping(_WORST_GROUP, **keeping)]

    def weights(self) -> Tensor:
        return self.log_weights.softmax(dim=0)

    def chances(self, columns: dict[str, np.ndarray]) -> np.ndarray:
        weight, group = columns["weight"].astype(float), columns["group"]
        within = weight / np.maximum(np.bincount(group, weight), np.finfo(float).tiny)[group]
        return within / within.sum()

    def on_step_losses(self, losses: Tensor, columns: Columns) -> None:
        adjusted = losses @ self._averaging(columns) + self.adjustments
        self.log_weights = (self.log_weights + self.step_size * adjusted).log_softmax(dim=0)

    def shares(self, columns: Columns) -> Tensor:
        if "group" not in columns:  # validation rows
            return super().shares(columns)
        return self._averaging(columns) @ self.weights()

    def on_fit_end(self, trained: Self) -> None:
        self.log_weights = trained.log_weights.cpu()

    def _averaging(self, columns: Columns) -> Tensor:
        """The matrix from rows to their groups' means. A group with no row gets 0."""
        groups = torch.arange(len(self.log_weights), device=self.log_weights.device)
        members = columns["group"][:, None] == groups
        return members / members.sum(dim=0).clamp(min=1)


def _worst_group_accuracy(net: Any, X: Any, y: np.ndarray) -> float:
    groups = X.targets["validation_group"]
    return float(np.min(np.bincount(groups, net.predict(X) == y) / np.bincount(groups)))


def probe_loss(
    loss: Callable[..., torch.Tensor] | None, target: Discrete, device: torch.device
) -> list[float]:
    """Try a user's loss on fixed rows. That checks it, and the values identify it."""
    n_classes = len(target.classes)
    n_rows = 2 * n_classes + 1
    steps = torch.arange(n_rows * n_classes, dtype=torch.float32).view(n_rows, n_classes)
    logits, offset = 3 * steps.sin(), (3 * steps.square().cos()).log_softmax(dim=1)
    y = (
        (steps.cos() > 0).float()
        if isinstance(target, Labels)
        else torch.arange(n_rows) % n_classes
    )
    rows = [part.to(device) for part in (logits, y, offset)]
    with seeded(0, device=device):
        values = Objective(LINKS[target.name].loss if loss is None else loss).to(device).loss(*rows)
    if not isinstance(values, torch.Tensor) or values.shape != (n_rows,):
        raise ValueError(
            "loss(logits, y, offset) must return a tensor with one value for each row, as "
            'cross_entropy(logits + offset, y, reduction="none") does. With several labels a row, '
            "sum over the labels."
        )
    return [round(value, 3) for value in values.tolist()]
