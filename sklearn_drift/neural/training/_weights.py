"""The weights that train: their gradients in one buffer, and the embedding rows in use."""

from collections.abc import Iterable
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

# A long fp32 sum loses its last terms to rounding, by an amount that depends on the CPU.
_NORM_CHUNK = 1024
# Past this share of an embedding table, copying the used rows costs more than it saves.
_MOST_ROWS_USED = 0.5


class UsedRows:
    """Stands in the optimiser for an embedding table, most of which the training rows never read.

    A row that never has a gradient has no momentum either, so all that AdamW does to it is decay.
    """

    def __init__(self, table: nn.Parameter, rows: Tensor) -> None:
        self.table, self.rows = table, rows
        self.weight = nn.Parameter(table.detach()[rows])

    @classmethod
    def if_few(cls, table: nn.Parameter | None, token_ids: np.ndarray | None) -> Self | None:
        if table is None or token_ids is None or not table.requires_grad:
            return None
        used = np.zeros(len(table), dtype=bool)
        used[token_ids] = True
        rows = torch.from_numpy(np.flatnonzero(used))
        return cls(table, rows) if used.mean() <= _MOST_ROWS_USED else None

    def before_step(self) -> None:
        """Take over the table's sparse gradient, and whatever a callback has done to its values."""
        torch.index_select(self.table.detach(), 0, self.rows, out=self.weight.detach())
        if self.table.grad is not None and self.weight.grad is not None:
            gradient = self.table.grad.coalesce()
            places = torch.searchsorted(self.rows, gradient.indices()[0])
            self.weight.grad.index_copy_(0, places, gradient.values())
            # For a callback that looks after the step. It shares its values, so it is clipped too.
            self.table.grad = torch.sparse_coo_tensor(
                self.rows[None], self.weight.grad, self.table.shape, check_invariants=False
            )

    def after_step(self, decay: float) -> None:
        if self.table.requires_grad:
            decayed = self.table.detach().mul_(1 - decay)
            # numpy copies whole rows, and torch one value at a time.
            decayed.numpy()[self.rows.numpy()] = self.weight.detach().numpy()

    def widened(self, moment: Tensor) -> Tensor:
        return torch.zeros_like(self.table).index_copy_(0, self.rows, moment)

    def narrowed(self, moment: Tensor) -> Tensor:
        return moment[self.rows]


class LearnedWeights:
    """AdamW and the gradients that it steps with. Its state is saved as for the whole tables."""

    def __init__(
        self, weights: Iterable[nn.Parameter], lr: float, weight_decay: float, used: UsedRows | None
    ) -> None:
        self.used = used
        learned = [weight for weight in weights if weight.requires_grad]
        decayed, spared = [w for w in learned if w.ndim > 1], [w for w in learned if w.ndim <= 1]
        self._own = decayed + spared
        self._stepped = [used.weight if used and w is used.table else w for w in self._own]
        groups = [
            {"params": self._stepped[: len(decayed)], "weight_decay": weight_decay},
            {"params": self._stepped[len(decayed) :], "weight_decay": 0.0},
        ]
        self.optimizer = torch.optim.AdamW(groups, lr=lr, fused=True)
        if used is not None:
            number = next(n for n, weight in enumerate(self._own) if weight is used.table)
            widen, narrow = (partial(_changed, number, by) for by in (used.widened, used.narrowed))
            self.optimizer.register_state_dict_post_hook(widen)
            self.optimizer.register_load_state_dict_pre_hook(narrow)

    @cached_property
    def gradient(self) -> Tensor:
        """One buffer holds every gradient, so zeroing, clipping and summing are one call each."""
        size = sum(weight.numel() for weight in self._stepped)
        return torch.zeros(size, device=self._stepped[0].device)

    def zero_gradient(self) -> None:
        pieces = self.gradient.zero_().split([weight.numel() for weight in self._stepped])
        for own, stepped, piece in zip(self._own, self._stepped, pieces, strict=True):
            own.grad = None
            # A callback may have frozen some.
            stepped.grad = piece.view_as(stepped) if own.requires_grad else None

    def gather_gradient(self) -> None:
        if self.used is not None:
            self.used.before_step()

    def clip(self, max_norm: float) -> None:
        self.gradient.mul_((max_norm / (norm(self.gradient) + 1e-6)).clamp(max=1))

    def step(self, lr: float, scaler: torch.amp.GradScaler) -> None:
        for group in self.optimizer.param_groups:
            group["lr"] = lr
        scaler.step(self.optimizer)
        scaler.update()
        if self.used is not None:
            self.used.after_step(lr * self.optimizer.param_groups[0]["weight_decay"])

    def are_finite(self) -> bool:
        return all(weight.sum().isfinite() for weight in self._stepped)


def _changed(number: int, change: Any, optimizer: Any, state: dict[str, Any]) -> dict[str, Any]:
    """A copy of an optimiser's state, with ``change`` applied to the moments of one weight."""
    saved = state["state"].get(number, {})
    moments = {name: change(value) if value.ndim else value for name, value in saved.items()}
    return state | {"state": state["state"] | {number: moments}} if saved else state


def norm(values: Tensor) -> Tensor:
    if len(values) <= _NORM_CHUNK:
        return torch.linalg.vector_norm(values)
    whole = len(values) - len(values) % _NORM_CHUNK
    of_chunks = torch.linalg.vector_norm(values[:whole].view(-1, _NORM_CHUNK), dim=1)
    return norm(of_chunks).hypot(norm(values[whole:]))
