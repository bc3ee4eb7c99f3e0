"""The scikit-learn side of every neural model: checks, fitting, prediction and pickling."""

import copy
import warnings
from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from skorch.history import History

from .._base import Estimator, all_or_nothing, stand_in
from .._pairs import as_form, as_texts
from .._rows import Rows
from .._validation import (
    check_classes,
    check_count,
    check_labels,
    check_number,
    check_offset,
    check_weights,
    draw_seed,
    encode_labels,
    n_rows,
)
from ..exceptions import TruncationWarning
from ._batching import Examples
from ._callbacks import Progress, callbacks_for_one_fit, check_callbacks, picklable
from ._checkpoints import (
    Checkpoints,
    describe_callback,
    find_run,
    fingerprint,
    read_newest,
    restore_model,
)
from ._hardware import choose_device, choose_dtype, explaining_out_of_memory
from ._losses import LearnedMixinLoss, OffsetLoss, SoftTargetLoss, probe_loss
from ._module import TextModule
from ._net import OffsetNet, Recipe
from ._random import seeded
from ._ranks import Ranks
from ._state import plain_history

# What, with the data and the starting weights, tells one run's checkpoints from another's.
# A name added here orphans stored checkpoints, unless it is left out while at its default.
_RUN_SETTINGS = (
    "max_epochs",
    "batch_size",
    "weight_decay",
    "warmup",
    "max_grad_norm",
    "gradient_accumulation_steps",
    "precision",
)


class NeuralClassifier(ClassifierMixin, Estimator, metaclass=ABCMeta):
    """Base of the neural models. A subclass builds a ``TextModule`` and rebuilds a stored one."""

    max_epochs: int
    lr: float | str
    batch_size: int
    max_length: int
    weight_decay: float
    warmup: float
    max_grad_norm: float | None
    gradient_accumulation_steps: int
    loss: Callable[..., Any] | None
    device: Any
    precision: str
    checkpoint_dir: str | PathLike[str] | None
    checkpoint_every: int
    callbacks: list[Any] | None
    random_state: Any
    verbose: int

    @abstractmethod
    def _build_module(self, texts: np.ndarray) -> TextModule:
        """Return a fresh module with an output for each of ``classes_``."""

    @abstractmethod
    def _rebuild_module(self, state: dict[str, Any]) -> TextModule:
        """Undo ``TextModule.plain_state``."""

    @abstractmethod
    def _automatic_lr(self, module: Any) -> float:
        """What ``lr="auto"`` stands for."""

    @abstractmethod
    def _architecture(self, module: Any) -> dict[str, Any]:
        """The subclass's own settings that change what is learned."""

    @abstractmethod
    def _check_source(self, classes: np.ndarray) -> None:
        """Refuse, without loading weights, a model or vectors that cannot be loaded."""

    def _read(self, X: Any) -> np.ndarray:
        return as_texts(X)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        offset_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Train on every row, starting afresh unless ``checkpoint_dir`` holds this very run.

        Parameters
        ----------
        X : list, array or frame
            The texts.
        y : array-like of shape (n_samples,)
            The labels.
        sample_weight : array-like of shape (n_samples,), optional
            The weight of each row in the loss.
        offset : array-like of shape (n_samples, n_classes), optional
            Added to the logits in the loss, in sorted label order. Prediction never uses it.
        X_val, y_val, offset_val, sample_weight_val : optional
            Rows to score after each epoch. ``valid_loss`` in ``history_`` includes the offset and
            the weights, and ``valid_acc`` does not.
        """
        labels = check_labels(y, n_rows(X))
        classes = check_classes(labels)
        weight = check_weights(sample_weight, len(labels))
        train = Rows(X, labels, weight, check_offset(offset, len(labels), classes))
        if all(given is None for given in (X_val, y_val, offset_val, sample_weight_val)):
            return self._fit_rows(train, None)
        if X_val is None or y_val is None:
            raise ValueError("Validation needs both X_val and y_val.")
        n_val = n_rows(X_val)
        validation = Rows(
            X_val,
            check_labels(y_val, n_val, "y_val", "X_val"),
            check_weights(sample_weight_val, n_val, "sample_weight_val"),
            check_offset(offset_val, n_val, classes, "offset_val"),
        )
        return self._fit_rows(train, validation)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        texts = as_form(X, self._n_text_columns, f"{type(self).__name__} was fitted on")
        if len(texts) == 0:
            return np.empty((0, len(self.classes_)))
        examples = self.net_.module_.encode(texts)
        _warn_of_cuts([examples], self.net_.module_)
        self.net_.batch_size = self.batch_size
        with explaining_out_of_memory(self.batch_size, self.max_length):
            return log_softmax(self.net_.predict_logits(examples), axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each class, in the order of ``classes_``."""
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label of each row."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]

    @property
    def history_(self) -> History:
        """skorch's record of each epoch and batch."""
        return self.net_.history

    def _check_before_fit(self, train: Rows, validation: Rows | None) -> None:
        classes = np.unique(train.y)
        self._check_settings(classes, validation is not None)
        if train.X is not None:
            self._read_all(train, validation)
        self._check_source(classes)

    def _check_settings(self, classes: np.ndarray, has_validation: bool) -> None:
        check_count(self.max_epochs, "max_epochs", 0)
        for name in ("batch_size", "gradient_accumulation_steps", "checkpoint_every"):
            check_count(getattr(self, name), name)
        check_count(self.max_length, "max_length", 8)
        if self.lr != "auto":
            check_number(self.lr, "lr", 0, closed="neither")
        if self.max_grad_norm is not None:
            check_number(self.max_grad_norm, "max_grad_norm", 0, closed="neither")
        check_number(self.weight_decay, "weight_decay", 0)
        check_number(self.warmup, "warmup", 0, 1)
        choose_dtype(self.precision, choose_device(self.device))
        check_callbacks(self.callbacks, has_validation)
        probe_loss(self.loss, len(classes))
        if self.checkpoint_dir is not None:
            Path(self.checkpoint_dir).expanduser().mkdir(parents=True, exist_ok=True)

    def _read_all(self, train: Rows, validation: Rows | None) -> list[Rows]:
        texts = self._read(train.X)
        if validation is None:
            return [replace(train, X=texts)]
        if len(validation.y) == 0:
            raise ValueError("X_val has no rows.")
        try:
            held_out = as_form(validation.X, texts.shape[1], "The model is being fitted on")
        except ValueError as error:
            raise ValueError(f"In X_val: {error}") from None
        return [replace(train, X=texts), replace(validation, X=held_out)]

    @all_or_nothing
    def _fit_rows(
        self, train: Rows, validation: Rows | None, mixin_entropy: float | None = None
    ) -> Self:
        self.classes_ = np.unique(train.y)
        self._check_settings(self.classes_, validation is not None)
        parts = self._read_all(train, validation)
        self._n_text_columns = parts[0].X.shape[1]
        targets = [self._targets(*each) for each in zip(parts, ("y", "y_val"), strict=False)]
        device = choose_device(self.device)
        ranks = Ranks.join(device)
        given_seed = draw_seed(self.random_state)
        fresh_seed = int(np.random.SeedSequence().generate_state(1)[0])
        seed = ranks.from_first(fresh_seed if given_seed is None else given_seed)

        with seeded(seed):
            module = self._build_module(parts[0].X)
            criterion: torch.nn.Module = OffsetLoss(self.loss)
            if mixin_entropy is not None:
                criterion = LearnedMixinLoss(module.hidden_size, mixin_entropy)
            elif train.soft_targets is not None:
                criterion = SoftTargetLoss()
        self.lr_ = self._automatic_lr(module) if self.lr == "auto" else float(self.lr)
        history: list[dict[str, Any]] = []
        if self.max_epochs > 0:
            data = [
                replace(module.encode(part.X), targets=columns)
                for part, columns in zip(parts, targets, strict=True)
            ]
            _warn_of_cuts(data, module)
            folder, resumed = self._find_checkpoint(module, data, ranks, given_seed, mixin_entropy)
            net = self._training_net(module, criterion, ranks, seed, folder, resumed)
            with explaining_out_of_memory(self.batch_size, self.max_length):
                net.initialize()
                if resumed is not None and resumed["finished"]:
                    restore_model(net, resumed)
                else:
                    del resumed
                    data = [module.precompute(each, self.batch_size, device) for each in data]
                    net.train_on(data[0], data[1].by_length() if validation else None)
            history = plain_history(net.history)
        self.net_ = self._predicting_net(module, history, device)
        return self

    def _targets(self, rows: Rows, name: str) -> dict[str, np.ndarray]:
        weight = rows.weight_or_ones()
        blank = np.zeros((len(rows.y), len(self.classes_)))
        real_valued = {
            "weight": weight / weight.mean(),
            "offset": blank if rows.offset is None else rows.offset,
        }
        if rows.soft_targets is not None:
            real_valued["soft_targets"] = rows.soft_targets
        targets = {key: values.astype(np.float32) for key, values in real_valued.items()}
        return {"y": encode_labels(rows.y, self.classes_, name), **targets}

    def _find_checkpoint(
        self,
        module: TextModule,
        data: list[Examples],
        ranks: Ranks,
        given_seed: int | None,
        mixin_entropy: float | None,
    ) -> tuple[Path | None, dict[str, Any] | None]:
        """Return the folder that this process writes to, and the state that all resume from."""
        if self.checkpoint_dir is None and ranks.size == 1:
            return None, None
        callbacks = callbacks_for_one_fit(self.callbacks, may_write=False)
        settings = {name: getattr(self, name) for name in _RUN_SETTINGS} | {
            "architecture": self._architecture(module),
            "lr": self.lr_,
            "classes": self.classes_.tolist(),
            "loss": self.loss and probe_loss(self.loss, len(self.classes_)),
            "mixin_entropy": mixin_entropy,
            "callbacks": [describe_callback(callback) for callback in callbacks],
            "seed": given_seed,
        }
        key = fingerprint(settings, module.pretrained_weights(), data)
        if ranks.size > 1:
            ranks.check_same(key)
        folder = resumed = None
        if self.checkpoint_dir is not None and ranks.rank == 0:
            folder = find_run(Path(self.checkpoint_dir).expanduser(), key, data)
            resumed = read_newest(folder)
            if resumed is not None and self.verbose:
                print(f"Resuming from step {resumed['step']} in {folder}")
        return folder, ranks.from_first(resumed)

    def _training_net(
        self,
        module: TextModule,
        criterion: torch.nn.Module,
        ranks: Ranks,
        seed: int,
        folder: Path | None,
        resumed: dict[str, Any] | None,
    ) -> OffsetNet:
        device = choose_device(self.device)
        verbose = self.verbose if ranks.rank == 0 else 0
        callbacks = [Progress()] if verbose else []
        callbacks += callbacks_for_one_fit(self.callbacks, may_write=ranks.rank == 0)
        if self.checkpoint_dir is not None:
            callbacks.append(Checkpoints(folder, self.checkpoint_every, resumed))
        recipe = Recipe(
            seed=seed if resumed is None else resumed["seed"],
            weight_decay=self.weight_decay,
            warmup=self.warmup,
            max_grad_norm=self.max_grad_norm,
            accumulation=self.gradient_accumulation_steps,
            dtype=choose_dtype(self.precision, device),
            ranks=ranks,
        )
        return self._net(module, device, recipe, criterion, callbacks, verbose)

    def _predicting_net(
        self, module: TextModule, history: list[dict[str, Any]], device: torch.device
    ) -> OffsetNet:
        """A net that holds no gradients, optimiser state, callbacks or training rows."""
        module.zero_grad()
        net = self._net(module.eval(), device, Recipe(), OffsetLoss(), None, 0).initialize()
        net.history = History(history)
        return net

    def _net(
        self,
        module: TextModule,
        device: torch.device,
        recipe: Recipe,
        criterion: torch.nn.Module,
        callbacks: list[Any] | None,
        verbose: int,
    ) -> OffsetNet:
        return OffsetNet(
            module,
            recipe=recipe,
            criterion=criterion,
            classes=np.arange(len(self.classes_)),
            lr=self.lr_,
            max_epochs=self.max_epochs,
            batch_size=self.batch_size,
            callbacks=callbacks,
            verbose=verbose,
            device=device,
        )

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state["callbacks"] = picklable(self.callbacks)
        if (net := state.pop("net_", None)) is not None:
            state["_stored_net"] = {
                "module": net.module_.plain_state(),
                "history": plain_history(net.history),
            }
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        stored = state.pop("_stored_net", None)
        super().__setstate__(state)
        if stored is not None:
            try:
                device = choose_device(self.device)
            except ValueError:  # trained on a GPU that this machine lacks
                device = torch.device("cpu")
            with seeded(0):
                module = self._rebuild_module(stored["module"])
            self.net_ = self._predicting_net(module, stored["history"], device)

    def __sklearn_clone__(self) -> Self:
        # A callback's TensorBoard or W&B writer cannot be copied, so clones share the callbacks.
        clone = super(NeuralClassifier, stand_in(self, callbacks=None)).__sklearn_clone__()
        clone.callbacks = copy.copy(self.callbacks)
        return clone

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "net_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.two_d_array = False
        return tags


def _warn_of_cuts(data: list[Examples], module: TextModule) -> None:
    n_cut, n_samples = sum(each.n_cut for each in data), sum(map(len, data))
    if n_cut:
        warnings.warn(
            f"{n_cut} of {n_samples} rows were longer than {module.max_length} tokens, and were "
            "cut. max_length sets that limit.",
            TruncationWarning,
            stacklevel=3,
        )
