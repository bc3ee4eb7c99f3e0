"""The skorch net that trains and runs every neural model."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from skorch import NeuralNetClassifier
from skorch.callbacks import EarlyStopping
from skorch.utils import TeeGenerator

from ..._targets import KINDS, Classes
from ._batching import Examples, ordered_batches, shuffled_batches
from ._hardware import HALF_TYPES, chosen_kernels
from ._links import LINKS
from ._random import seeded
from ._ranks import Ranks
from ._weights import LearnedWeights, UsedRows

# Reading a loss makes the CPU wait for the GPU, so there it is read this seldom.
_GPU_STEPS_BETWEEN_READS = 50

_Batch = tuple[Examples, torch.Tensor | None]


@dataclass(frozen=True)
class Recipe:
    """The settings of a fit that skorch has no parameter for."""

    kind: str = Classes.name  # of the target
    seed: int = 0
    weight_decay: float = 0.0
    warmup: float = 0.0
    max_grad_norm: float | None = None
    accumulation: int = 1
    precision: str = "fp32"
    ranks: Ranks = field(default_factory=Ranks)
    token_ids: np.ndarray | None = None  # all that training reads; None updates whole tables


class _Reiterable:
    """skorch asks for a data loader once, and goes through it in every epoch."""

    def __init__(self, make_batches: Any) -> None:
        self._make_batches = make_batches

    def __iter__(self) -> Iterator[_Batch]:
        return (examples.as_skorch_batch() for examples in self._make_batches())


class OffsetNet(NeuralNetClassifier):
    """Trains a ``NeuralModule`` on ``Examples``. Its labels are positions in ``classes_``.

    One skorch batch is one optimiser step. Its rows, its dropout and its learning rate follow from
    the seed and ``step_`` alone, which is what lets a run resume exactly.
    """

    def __init__(self, module: Any, *, recipe: Recipe, **kwargs: Any) -> None:
        self.recipe = recipe
        to_proba = partial(_probabilities, recipe.kind)
        defaults = {"train_split": None, "predict_nonlinearity": to_proba}
        super().__init__(module, **defaults | kwargs)

    def initialize_optimizer(self) -> Self:
        weights = (weight for _, weight in self.get_all_learnable_params())
        used = UsedRows.if_few(self.module_.sparse_table(), self.recipe.token_ids)
        self.learned_ = LearnedWeights(weights, self.lr, self.recipe.weight_decay, used)
        self.optimizer_ = self.learned_.optimizer
        scaled = self.recipe.precision == "fp16"
        self.scaler_ = torch.amp.GradScaler(self.device.type, enabled=scaled)
        # The scale is made on first use, and a process may get no row of the first batch.
        self.scaler_.scale(torch.zeros((), device=self.device))
        self.step_ = 0
        self._unread_losses: list[tuple[dict[str, Any], str]] = []
        return self

    def check_data(self, X: Any, y: Any) -> None:
        """The estimator has checked it."""

    def get_dataset(self, X: Any, y: Any = None) -> Examples:
        return X if isinstance(X, Examples) else self.module_.encode(self.module_.read(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return predictions in the form of ``y``. skorch computes ``valid_acc`` from them."""
        return KINDS[self.recipe.kind](self.classes_).decide(self.predict_proba(X))

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        return X, self._validation

    def get_iterator(self, dataset: Examples, training: bool = False) -> Iterable[_Batch]:
        if training:
            return _Reiterable(partial(self._rest_of_epoch, dataset))
        may_pad = self.module_.masks_padding
        return _Reiterable(partial(ordered_batches, dataset, self.batch_size, may_pad))

    def _rest_of_epoch(self, dataset: Examples) -> Iterator[Examples]:
        epoch, done = divmod(self.step_, self.steps_per_epoch_)
        size = self.batch_size * self.recipe.accumulation
        chances = self.criterion_.chances(dataset.targets)
        runs = np.arange(len(dataset)).reshape(-1, self.criterion_.rows_together)
        lengths, size = dataset.lengths[runs].max(axis=1), size // runs.shape[1]
        batches = shuffled_batches(lengths, size, self.recipe.seed, epoch, chances)
        return (dataset.take(runs[batch].ravel()) for batch in batches[done:])

    def train_on(self, train: Examples, validation: Examples | None) -> None:
        """Train from ``step_`` to the end."""
        self._validation = validation
        self.module_.train()  # a transformers model arrives in evaluation mode
        self.steps_per_epoch_ = math.ceil(len(train) / (self.batch_size * self.recipe.accumulation))
        try:
            # skorch's partial_fit would swallow Ctrl-C, and return a half-trained model.
            self.notify("on_train_begin", X=train, y=None)
            try:
                with torch.enable_grad(), chosen_kernels(self.device):
                    epochs = self.max_epochs - self.step_ // self.steps_per_epoch_
                    self.fit_loop(train, epochs=epochs)
            except KeyboardInterrupt:
                if not stopped_early(self):
                    raise
            if not self.learned_.are_finite():
                raise self._diverged()
            self.notify("on_train_end", X=train, y=None)
        finally:
            del self._validation

    def on_epoch_begin(self, net: Any, **kwargs: Any) -> None:
        if self.step_ % self.steps_per_epoch_ == 0:  # else the resumed history has this epoch
            super().on_epoch_begin(net, **kwargs)

    def run_single_epoch(
        self, iterator: Any, training: bool, prefix: str, step_fn: Any, **fit_params: Any
    ) -> None:
        if iterator is None:
            return
        patience = 1 if self.device.type == "cpu" else _GPU_STEPS_BETWEEN_READS
        for batch in iterator:
            self.notify("on_batch_begin", batch=batch, training=training)
            step = step_fn(batch)
            self.history.record_batch(f"{prefix}_loss", step["loss"])
            self.history.record_batch(f"{prefix}_batch_size", len(batch[0]))
            self._unread_losses.append((self.history[-1]["batches"][-1], f"{prefix}_loss"))
            if len(self._unread_losses) >= patience:
                self.read_losses()
            self.notify("on_batch_end", batch=batch, training=training, **step)
        self.read_losses()
        n_batches = sum(f"{prefix}_loss" in record for record in self.history[-1]["batches"])
        self.history.record(f"{prefix}_batch_count", n_batches)

    def read_losses(self) -> None:
        """Turn the history's newest losses from tensors into numbers, and stop on a NaN."""
        unread, self._unread_losses = self._unread_losses, []
        for record, key in unread:
            record[key] = record[key].item()
            if not math.isfinite(record[key]):
                raise self._diverged()

    def plain_history(self) -> list[dict[str, Any]]:
        """The history in built-in types, whatever callbacks have recorded in it."""

        def plain(value: Any) -> Any:
            return value.tolist() if hasattr(value, "tolist") else repr(value)

        return json.loads(json.dumps(self.history.to_list(), default=plain))

    def train_step(self, batch: _Batch, **fit_params: Any) -> dict[str, torch.Tensor]:
        self.learned_.zero_gradient()
        step = self._run_rows(batch[0], training=True)
        self.learned_.gather_gradient()
        self.recipe.ranks.add_up(self.learned_.gradient)
        self.scaler_.unscale_(self.optimizer_)
        named_parameters = TeeGenerator(self.get_all_learnable_params())
        self.notify(
            "on_grad_computed", named_parameters=named_parameters, batch=batch, training=True
        )
        if self.recipe.max_grad_norm is not None:
            self.learned_.clip(self.recipe.max_grad_norm)
        self.learned_.step(self.lr * self._share_of_peak_lr(), self.scaler_)
        self.step_ += 1
        return step

    @torch.no_grad()
    def validation_step(self, batch: _Batch, **fit_params: Any) -> dict[str, torch.Tensor]:
        return self._run_rows(batch[0], training=False)

    @torch.no_grad()
    def outputs(
        self, examples: Examples, batch_size: int, precision: str, hidden: bool
    ) -> np.ndarray:
        """Return each row's logits, or the layer before them. Rows run in order of length."""
        rows, examples = examples, examples.sequences()
        module, device = self.module_, self.device
        outputs, done = torch.empty(0), 0
        with chosen_kernels(device):
            if module.memory is not None:
                examples = module.precompute(examples, batch_size, device)
            ordered = examples.by_length()
            prediction = module.prediction(ordered, batch_size, precision, device)
            with self._autocast(prediction.autocast):  # around all batches, to cast weights once
                for found in (both[hidden] for both in prediction.batches):
                    if done == 0:
                        outputs = torch.empty(len(ordered), found.shape[1], device=device)
                    outputs[done : done + len(found)] = found
                    done += len(found)
        in_order = outputs.cpu()[torch.from_numpy(np.argsort(ordered.rows))]
        return (in_order if hidden else rows.by_row(in_order)).numpy()

    def _run_rows(self, examples: Examples, training: bool) -> dict[str, torch.Tensor]:
        """Run this process's part of the rows, and return the loss and logits of them all."""
        ranks = self.recipe.ranks
        if self.module_.training != (drops := training and not self.criterion_.imitates):
            self.module_.train(drops)
        columns = examples.target_batch(self.device)
        # A row's logits, then its loss, so that one sum over the processes gathers both.
        results = torch.zeros(len(examples), columns["offset"].shape[1] + 1, device=self.device)
        n_parts = min(len(examples), ranks.size * (self.recipe.accumulation if training else 1))
        parts = np.array_split(np.arange(len(examples)), n_parts)
        own = {
            n: slice(parts[n][0], parts[n][-1] + 1) for n in range(ranks.rank, n_parts, ranks.size)
        }

        def losses_of(number: int) -> torch.Tensor:
            with seeded(self.recipe.seed, self.step_, number, device=self.device):
                logits, hidden = self.infer(examples.take(parts[number]), self.recipe.precision)
                part = {name: column[own[number]] for name, column in columns.items()}
                losses = self.criterion_(logits, hidden, part, self._progress())
            results[own[number]] = torch.column_stack([logits, losses]).detach()
            return losses

        early: dict[int, torch.Tensor] = {}
        if training and self.criterion_.shares_follow_losses:
            # Keeping each part's graph would use the memory that accumulation saves.
            with torch.set_grad_enabled(len(own) == 1):
                early = {number: losses_of(number) for number in own}
            every_loss = results[:, -1].clone()
            ranks.add_up(every_loss)
            self.criterion_.on_step_losses(every_loss, columns)
        shares = self.criterion_.shares(columns)
        for number, span in own.items():
            losses = early[number] if len(early) == 1 else losses_of(number)
            if training:
                self.scaler_.scale((losses * shares[span]).sum()).backward()
        ranks.add_up(results)
        if training:
            self.criterion_.on_step_end(results[:, -1], columns)
        return {"loss": (results[:, -1] * shares).sum(), "y_pred": results[:, :-1]}

    def infer(self, x: Examples, precision: str = "fp32") -> tuple[torch.Tensor, ...]:
        with self._autocast(precision):
            logits, hidden = self.module_(x.sequences().input_batch(self.device))
        return x.by_row(logits.float()), hidden.float()

    def _autocast(self, precision: str) -> torch.autocast:
        return torch.autocast(self.device.type, HALF_TYPES.get(precision), precision in HALF_TYPES)

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        """Return each row's weighted loss, for a callback that asks."""
        columns = X.target_batch(self.device)
        return self.criterion_(*y_pred, columns, self._progress()) * columns["weight"]

    def _progress(self) -> float:
        return min(self.step_ / max(self.max_epochs * self.steps_per_epoch_ - 1, 1), 1)

    def _share_of_peak_lr(self) -> float:
        n_steps = self.max_epochs * self.steps_per_epoch_
        n_warm = math.ceil(self.recipe.warmup * n_steps)
        if self.step_ < n_warm:
            return (self.step_ + 1) / n_warm
        return (n_steps - self.step_) / (n_steps - n_warm)

    def _diverged(self) -> ValueError:
        overflow = ' Or fp16 overflowed: try precision="bf16" or "fp32".'
        return ValueError(
            f"The loss became NaN or infinite by step {self.step_}. Most likely the learning rate "
            f"is too high: lower lr (now {self.lr:g}). If you passed a loss of your own, check it "
            f"for a logarithm of 0.{overflow * (self.recipe.precision == 'fp16')}"
        )


def _probabilities(kind: str, logits: torch.Tensor) -> torch.Tensor:
    values = logits.detach().cpu().double().numpy()  # Apple's GPUs have no float64
    return torch.from_numpy(np.exp(LINKS[kind].log_proba(values)))


def stopped_early(net: Any) -> bool:
    """skorch's EarlyStopping ends a fit by raising KeyboardInterrupt, as Ctrl-C does."""
    stoppers = [each for _, each in net.callbacks_ if isinstance(each, EarlyStopping)]
    return any(each.misses_ >= max(each.patience, 1) for each in stoppers)
