"""What BertNLI and BertChoice share: the settings, loading a checkpoint, and the export."""

import math
import os
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_memory

from ..._staging import staged
from ..._targets import Discrete
from ..training import NeuralClassifier, is_first_rank
from ._heads import declares_head, output_layer, relabel
from ._hub import Checkpoint
from ._lora import as_checkpoint, as_lora_config, describe_lora, is_adapter_folder
from ._module import TransformerModule
from ._special_tokens import separate_pairs

_BERT_BASE_LR, _BERT_BASE_WEIGHTS = 2e-5, 85e6
_NEW_HEAD_LR, _KEPT_HEAD_LR = 1e-3, 1e-4
_HIGHEST_LORA_LR = 2e-3


class Head(NamedTuple):
    """The head that a target needs, as transformers' configuration describes it."""

    labels: np.ndarray
    problem_type: str


class TransformerClassifier(NeuralClassifier):
    """A pretrained transformer, fine-tuned. A subclass says which head its target needs."""

    _module_class: ClassVar[type[TransformerModule]] = TransformerModule

    def __init__(
        self,
        model: str | PathLike[str] = "google-bert/bert-base-uncased",
        *,
        max_epochs: int = 3,
        lr: float | str = "auto",
        batch_size: int = 32,
        max_length: int = 128,
        freeze_encoder: bool = False,
        lora: Any = None,
        memory: Any = None,
        label_map: Mapping[Any, Any] | None = None,
        weight_decay: float = 0.01,
        warmup: float = 0.1,
        max_grad_norm: float | None = 1.0,
        gradient_accumulation_steps: int = 1,
        loss: Callable[..., Any] | None = None,
        device: Any = "auto",
        precision: str = "auto",
        predict_precision: str = "fp32",
        checkpoint_dir: str | PathLike[str] | None = None,
        checkpoint_every: int = 500,
        callbacks: list[Any] | None = None,
        random_state: Any = None,
        verbose: int = 1,
    ) -> None:
        self.model = model
        self.max_epochs = max_epochs
        self.lr = lr
        self.batch_size = batch_size
        self.max_length = max_length
        self.freeze_encoder = freeze_encoder
        self.lora = lora
        self.memory = memory
        self.label_map = label_map
        self.weight_decay = weight_decay
        self.warmup = warmup
        self.max_grad_norm = max_grad_norm
        self.gradient_accumulation_steps = gradient_accumulation_steps
        self.loss = loss
        self.device = device
        self.precision = precision
        self.predict_precision = predict_precision
        self.checkpoint_dir = checkpoint_dir
        self.checkpoint_every = checkpoint_every
        self.callbacks = callbacks
        self.random_state = random_state
        self.verbose = verbose

    def save_pretrained(self, folder: str | PathLike[str]) -> None:
        """Write an ordinary transformers checkpoint, with the label names and the length limit.

        Nothing in ``folder`` is replaced until every new file is on disk. Of several processes,
        only the first writes.
        """
        check_is_fitted(self)
        folder = Path(folder).expanduser()
        if is_adapter_folder(folder):
            raise ValueError(
                f"{folder} holds an adapter, which would be loaded instead. Use another."
            )
        if is_first_rank():
            with staged(folder) as staging:
                self.net_.module_.write(staging)

    @abstractmethod
    def _head(self, target: Discrete) -> Head:
        """The head that this target needs."""

    @abstractmethod
    def _kept_outputs(self, config: Any, target: Discrete) -> list[int] | None:
        """The trained head's output for each label of ``_head``; None if it cannot be kept."""

    @abstractmethod
    def _mismatch(self, config: Any, target: Discrete) -> str:
        """Say why the trained head cannot be kept."""

    @abstractmethod
    def _other_reading(self, config: Any, tokenizer: Any) -> str | None:
        """A warning, if a kept head may have been trained to be used in another way."""

    def _check_settings(self, target: Discrete, has_validation: bool) -> None:
        super()._check_settings(target, has_validation)
        if self.lora is not None:
            as_lora_config(self.lora)
            if self.freeze_encoder:
                raise ValueError("lora trains adapters in the encoder: set freeze_encoder=False.")

    def _check_source(self, target: Discrete) -> None:
        check_memory(self.memory)
        self._load_description(target)

    def _load_description(self, target: Discrete) -> tuple[Any, Any, list[int] | None]:
        """Return the configuration, the tokenizer, and the head's outputs if it can be kept."""
        if not isinstance(self.model, str | PathLike):
            raise ValueError(
                f"model must be a Hub name or a folder, not a {type(self.model).__name__}. Write a "
                "model of your own to a folder first, with its tokenizer, using save_pretrained."
            )
        source = self._source()
        config = source.config()
        if self.label_map is not None and not declares_head(config):
            raise ValueError(f"label_map has nothing to map to: {self.model} has no trained head.")
        kept = self._kept_outputs(config, target) if declares_head(config) else None
        if declares_head(config) and kept is None and self.max_epochs == 0:
            mismatch = self._mismatch(config, target)
            raise ValueError(f"{mismatch} With max_epochs=0 no new head is trained: raise it.")
        return config, source.tokenizer(config), kept

    def _source(self) -> Checkpoint:
        return as_checkpoint(os.path.expanduser(self.model))

    def _pretrained_source(self) -> Any:
        return self._source().name if isinstance(self.model, str | PathLike) else None

    def _source_settings(self) -> Any:
        return self._source().written_config()

    def _build_module(self, texts: np.ndarray) -> TransformerModule:
        config, tokenizer, kept = self._load_description(self._target)
        if declares_head(config) and kept is None:
            mismatch = self._mismatch(config, self._target)
            warnings.warn(f"{mismatch} It is discarded.", stacklevel=5)
        elif kept is None and self.max_epochs == 0:
            message = (
                f"{self.model} has no trained head, so with max_epochs=0 it predicts at random."
            )
            warnings.warn(message, stacklevel=5)
        model, missing = self._source().classifier(config)
        encoder = f"{model.base_model_prefix}."
        if lost := sorted(n for n in missing if n.startswith(encoder) and "pooler" not in n):
            message = f"{self.model} lacks {len(lost)} of the encoder's weights, such as {lost[0]}."
            warnings.warn(f"{message} They start at random.", stacklevel=5)
        if kept is not None:
            self._check_kept_head(config, tokenizer, sorted(missing.difference(lost)))
        elif texts.shape[1] == 2:  # a kept head needs the input format that it was trained on
            separate_pairs(tokenizer)
        head = self._head(self._target)
        relabel(model, head.labels, kept, head.problem_type)

        module = self._module_class(model, tokenizer, self.max_length)
        module.has_new_head = kept is None
        new = set() if kept else set(output_layer(model).parameters())
        module.untrained_weights = missing | {n for n, w in model.named_parameters() if w in new}
        if self.freeze_encoder:
            module.freeze_encoder(self.memory)
        elif self.lora is not None and self.max_epochs > 0:
            module.add_adapters(self.lora)
        return module

    def _check_kept_head(self, config: Any, tokenizer: Any, missing: list[str]) -> None:
        if missing:
            message = (
                f"The head of {self.model} lacks the weights {missing}, which start at random."
            )
            if self.max_epochs == 0:
                raise ValueError(f"{message} Raise max_epochs above 0 to train them.")
            warnings.warn(message, stacklevel=6)
        if caution := self._other_reading(config, tokenizer):
            warnings.warn(caution, stacklevel=6)

    def _rebuild_module(self, state: dict[str, Any]) -> TransformerModule:
        return self._module_class.from_plain_state(state)

    def _automatic_lr(self, module: TransformerModule) -> float:
        if self.freeze_encoder:
            return _NEW_HEAD_LR if module.untrained_weights else _KEPT_HEAD_LR
        n_weights = module.model.base_model.num_parameters(exclude_embeddings=True)
        scaled = _BERT_BASE_LR * math.sqrt(_BERT_BASE_WEIGHTS / n_weights)
        lr = min(max(scaled, 1e-5), 1e-3)
        return float(f"{lr if self.lora is None else min(10 * lr, _HIGHEST_LORA_LR):.0e}")

    def _architecture(self, module: TransformerModule) -> dict[str, Any]:
        config = module.model.config.to_dict()
        rates = {name: rate for name, rate in config.items() if "drop" in name and rate}
        adapters = {} if self.lora is None else {"lora": describe_lora(self.lora)}
        return {"type": config["model_type"], "frozen": self.freeze_encoder, **rates, **adapters}
