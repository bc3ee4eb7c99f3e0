"""The scikit-learn side of every neural model: checks, fitting, prediction and pickling."""

import copy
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
    check_validation_labels,
    check_weights,
    n_rows,
)
from ._callbacks import check_callbacks, picklable
from ._fitting import fit_net, predicting_net
from ._hardware import choose_device, choose_dtype, explaining_out_of_memory
from ._losses import probe_loss
from ._module import TextModule
from ._random import seeded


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
        y_val = check_validation_labels(X_val, y_val)
        validation = Rows(
            X_val,
            y_val,
            check_weights(sample_weight_val, len(y_val), "sample_weight_val"),
            check_offset(offset_val, len(y_val), classes, "offset_val"),
        )
        return self._fit_rows(train, validation)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """Return the log-probability of each class, in the order of ``classes_``."""
        check_is_fitted(self)
        texts = as_form(X, self._n_text_columns, f"{type(self).__name__} was fitted on")
        if len(texts) == 0:
            return np.empty((0, len(self.classes_)))
        examples = self.net_.module_.encode(texts)
        self.net_.module_.warn_of_cuts([examples])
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
        device = choose_device(self.device)
        choose_dtype(self.precision, device)
        check_callbacks(self.callbacks, has_validation)
        probe_loss(self.loss, len(classes), device)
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
        self.net_ = fit_net(self, parts, mixin_entropy)
        self.lr_ = self.net_.lr
        return self

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        state["callbacks"] = picklable(self.callbacks)
        if (net := state.pop("net_", None)) is not None:
            state["_stored_net"] = {
                "module": net.module_.plain_state(),
                "history": net.plain_history(),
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
            self.net_ = predicting_net(self, module, self.lr_, stored["history"], device)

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
