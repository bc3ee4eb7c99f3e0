"""What fitting reads of a neural estimator: its settings, and the hooks of its subclass."""

from abc import ABCMeta, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from ..._targets import Discrete
from ..._validation import check_count, check_number
from ._callbacks import check_callbacks
from ._hardware import check_precisions, choose_device, explaining_out_of_memory
from ._module import NeuralModule
from ._objectives import probe_loss


class NeuralSettings(metaclass=ABCMeta):
    classes_: np.ndarray
    _kind: str
    max_epochs: int
    lr: float | str
    batch_size: int
    weight_decay: float
    warmup: float
    max_grad_norm: float | None
    gradient_accumulation_steps: int
    loss: Callable[..., Any] | None
    device: Any
    precision: str
    predict_precision = "fp32"
    checkpoint_dir: str | PathLike[str] | None
    checkpoint_every: int
    callbacks: list[Any] | None
    random_state: Any
    verbose: int
    _size_setting: ClassVar[str]  # the setting that bounds the memory of one row

    @abstractmethod
    def _build_module(self, cells: np.ndarray, /) -> NeuralModule:
        """Return a fresh module for the fitted target."""

    @abstractmethod
    def _rebuild_module(self, state: dict[str, Any]) -> NeuralModule:
        """Undo ``NeuralModule.plain_state``."""

    @abstractmethod
    def _automatic_lr(self, module: Any) -> float:
        """What ``lr="auto"`` stands for."""

    @abstractmethod
    def _architecture(self, module: Any) -> dict[str, Any]:
        """The subclass's own settings that change what is learned."""

    @abstractmethod
    def _check_source(self, target: Discrete) -> None:
        """Refuse, without loading weights, a model or vectors that cannot be loaded."""

    def _source_settings(self) -> Any:
        """What else, in the files that the model starts from, changes what is learned."""
        return None

    def _explaining_out_of_memory(self) -> AbstractContextManager[None]:
        size = f"{self._size_setting} (now {getattr(self, self._size_setting)})"
        return explaining_out_of_memory(self.batch_size, size)

    def _check_settings(self, target: Discrete, has_validation: bool) -> None:
        check_count(self.max_epochs, "max_epochs", 0)
        for name in ("batch_size", "gradient_accumulation_steps", "checkpoint_every"):
            check_count(getattr(self, name), name)
        if self.lr != "auto":
            check_number(self.lr, "lr", 0, closed="neither")
        if self.max_grad_norm is not None:
            check_number(self.max_grad_norm, "max_grad_norm", 0, closed="neither")
        check_number(self.weight_decay, "weight_decay", 0)
        check_number(self.warmup, "warmup", 0, 1)
        device = choose_device(self.device)
        check_precisions(self.precision, self.predict_precision)
        check_callbacks(self.callbacks, has_validation)
        probe_loss(self.loss, target, device)
        if self.checkpoint_dir is not None:
            Path(self.checkpoint_dir).expanduser().mkdir(parents=True, exist_ok=True)
