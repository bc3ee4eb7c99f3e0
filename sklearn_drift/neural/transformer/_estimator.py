"""What BertNLI and BertChoice share: the settings, loading a checkpoint, and the export."""

import math
import os
import warnings
from abc import abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, check_memory

from ..._base import stand_in
from ..._rows import Rows
from ..._staging import staged
from ..._targets import Discrete
from ..._validation import check_count
from ..training import (
    Distillation,
    NeuralClassifier,
    choose_device,
    is_first_rank,
    predicting_net,
    seeded,
)
from ._export import interface_of, public_name, write_card
from ._heads import declares_head, output_layer, relabel
from ._hub import Checkpoint
from ._lora import as_checkpoint, as_lora_config, describe_lora, is_adapter_folder
from ._module import TransformerModule
from ._sources import Snapshot, as_source
from ._special_tokens import separate_pairs

_BERT_BASE_LR, _BERT_BASE_WEIGHTS = 2e-5, 85e6
_NEW_HEAD_LR, _KEPT_HEAD_LR = 1e-3, 1e-4
_HIGHEST_LORA_LR = 2e-3
_NO_LIMIT = 2**31
_DISTILLATION = {
    **{"max_epochs": 2, "batch_size": 8, "lr": "auto", "random_state": 0},
    **{"freeze_encoder": False, "gradient_accumulation_steps": 1},
    **dict.fromkeys(["lora", "memory", "loss", "callbacks", "checkpoint_dir"]),
}


class Head(NamedTuple):
    """The head that a target needs, as transformers' configuration describes it."""

    labels: np.ndarray
    problem_type: str


class TransformerClassifier(NeuralClassifier):
    """A pretrained transformer, fine-tuned. A subclass says which head its target needs."""

    _module_class: ClassVar[type[TransformerModule]] = TransformerModule
    _card: dict[str, str] | None = None  # what the model card says of the shortcut and the method
    _subtracted = False  # whether it is the main model of a subtraction
    _own_source: Snapshot | None = None  # a temporary copy of the fitted weights
    _teacher: Any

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

    @classmethod
    def from_pretrained(cls, source: Any, tokenizer: Any = None, **params: Any) -> Self:
        """Return a fitted model that predicts as ``source`` does, with no data.

        Parameters
        ----------
        source : str, path, model, pipeline or Trainer
            A transformers model with a trained head. One in memory is copied to a temporary
            folder, with any adapters merged, and is not changed.
        tokenizer : tokenizer, str or path, optional
            Needed for a bare model. Otherwise it replaces the source's own.
        **params : dict
            Any other settings. ``max_length`` is the source's limit by default, and ``max_epochs``
            is 0, so that a clone is the source too. To start a repair, pass ``max_epochs=1``.
            ``classes_`` holds the head's labels, or the keys of ``label_map``; labels such as
            "LABEL_0" become 0, 1, 2, ...
        """
        settings: Any = {"max_epochs": 0, "max_length": _NO_LIMIT} | params
        model = cls(as_source(source, tokenizer), **settings)
        config = model._source().config()
        if not declares_head(config):
            raise ValueError(
                f"{source} has no trained head. Fit {cls.__name__}(model) on your data."
            )
        target = model._target_of(config)
        model._kind, model.classes_ = target.name, target.classes
        model._check_settings(target, has_validation=True)
        with seeded(0):
            module = stand_in(model, max_epochs=0)._build_module(np.empty((0, 1)))
        model.max_length = params.get("max_length", module.max_length)
        model.lr_ = model._automatic_lr(module) if model.lr == "auto" else float(model.lr)
        model.net_ = predicting_net(model, module, model.lr_, [], choose_device(model.device))
        model._n_text_columns = model.precision_ = None
        model._own_source = model.model if isinstance(model.model, Snapshot) else None
        return model

    def save_pretrained(self, folder: str | PathLike[str], *, drop_in: bool = False) -> None:
        """Write an ordinary transformers checkpoint, and a short model card.

        Nothing in ``folder`` is replaced until every new file is on disk. Of several processes,
        only the first writes.

        Parameters
        ----------
        folder : str or path
            Where to write. A README.md of your own is kept, and the card is then DEBIASING.md.
        drop_in : bool, default=False
            False writes your labels, in the order of ``classes_``, and ``max_length``. True keeps
            the source's label names, their order and its length limit, so that its server needs no
            change. That needs the source's whole head to have been kept.
        """
        check_is_fitted(self)
        folder, module = Path(folder).expanduser(), self.net_.module_
        if is_adapter_folder(folder):
            raise ValueError(
                f"{folder} holds an adapter, which would be loaded instead. Use another."
            )
        if drop_in and module.interface is None:
            raise ValueError(
                "This model cannot stand in for its source: it has a new head, fewer labels or "
                "another kind of target, or was stored before its source was recorded. Fit it on "
                "all of the source's labels, with label_map if need be, or leave drop_in=False."
            )
        if self._subtracted:
            warnings.warn(
                "This is the main model of a subtraction, and it still leans on the shortcut. To "
                "write the repaired model, use clf.distill(X).save_pretrained(folder).",
                stacklevel=2,
            )
        if is_first_rank():
            trained = "fine-tuned" if self.history_ else "none: the source as it is"
            with staged(folder) as staging:
                module.write(staging, drop_in)
                facts = {"Source": module.origin} | (self._card or {"Method": trained})
                write_card(facts, staging, folder)

    def _student(self, params: dict[str, Any]) -> Self:
        """An unfitted estimator that starts from this one's weights, with checked settings."""
        if fixed := sorted(params.keys() & {"model", "label_map", "loss"}):
            raise ValueError(f"{fixed[0]} cannot be set: distillation decides it.")
        student = clone(self).set_params(**_DISTILLATION | params)
        check_count(student.max_epochs, "max_epochs")
        student._check_settings(self._target, has_validation=False)
        student._teacher = self
        return student

    def _distilled(self, rows: Rows) -> Self:
        """Train on the column "wanted", and become a checkpoint as ``from_pretrained`` gives."""
        teacher = self.__dict__.pop("_teacher")
        source = teacher.net_.module_
        self._start_from(source)
        self._train(self._read_all(self._learn_target(rows), None), Distillation())
        if source.interface is None:  # the copy's own labels are not those of the first source
            self.net_.module_.interface = None
        self._start_from(self.net_.module_)
        self._n_text_columns = teacher._n_text_columns
        return self.set_params(max_epochs=0)

    def _start_from(self, module: TransformerModule) -> None:
        """Name a copy of ``module`` as the source of later fits."""
        drop_in = module.interface is not None
        self.model = self._own_source = Snapshot.of(
            partial(module.write, drop_in=drop_in), module.origin
        )
        self.label_map = self.label_map if drop_in else None

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        state.pop("_own_source", None)
        return state | {"model": None} if self.model is self._own_source else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if self.model is None and hasattr(self, "net_"):  # a temporary folder is not pickled
            self._start_from(self.net_.module_)

    @abstractmethod
    def _target_of(self, config: Any) -> Discrete:
        """The target that a trained head predicts."""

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

    def _train(self, parts: list[Rows], objective: Any) -> None:
        for stale in ("_card", "_subtracted", "_own_source", "distillation_"):
            self.__dict__.pop(stale, None)
        super()._train(parts, objective)

    def _check_source(self, target: Discrete) -> None:
        check_memory(self.memory)
        self._load_description(target)

    def _load_description(self, target: Discrete) -> tuple[Any, Any, list[int] | None]:
        """Return the configuration, the tokenizer, and the head's outputs if it can be kept."""
        if not isinstance(self.model, str | PathLike):
            raise ValueError(
                f"model must be a Hub name or a folder, not a {type(self.model).__name__}. For a "
                f"model in memory, use {type(self).__name__}.from_pretrained(model, tokenizer)."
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
        interface = interface_of(config, tokenizer, kept, head.problem_type)
        relabel(model, head.labels, kept, head.problem_type)

        module = self._module_class(model, tokenizer, self.max_length)
        module.has_new_head = kept is None
        module.origin, module.interface = public_name(self.model), interface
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
