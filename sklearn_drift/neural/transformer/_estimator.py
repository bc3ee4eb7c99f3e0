"""What the transformers of texts and images share: loading a checkpoint, and the export."""

import math
import os
import warnings
from abc import abstractmethod
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import check_is_fitted, check_memory

from ..._base import stand_in
from ..._rows import Rows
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
from ._agreement import disagreement
from ._card import describe_distillation
from ._export import export
from ._files import Files
from ._heads import MULTI_LABEL, declares_head, output_layer, relabel
from ._hub import Checkpoint, Loaded, flaw_of
from ._lora import as_checkpoint, as_lora_config, describe_lora, is_adapter_folder
from ._module import TransformerModule
from ._snapshot import Snapshot
from ._sources import OTHER_MODELS, public_name, read_source
from ._tasks import check_task, task_of

_BERT_BASE_LR, _BERT_BASE_WEIGHTS = 2e-5, 85e6
_HIGHEST_LORA_LR = 2e-3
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

    model: str | PathLike[str]
    freeze_encoder: bool
    lora: Any
    memory: Any
    label_map: Mapping[Any, Any] | None

    _module_class: ClassVar[type[TransformerModule]]
    _distillation: ClassVar[dict[str, Any]] = _DISTILLATION  # the settings of a student
    _card: dict[str, str] | None = None  # what the model card says of the shortcut and the method
    _subtracted = False  # whether it is the main model of a subtraction
    _own_source: Snapshot | None = None  # ``model``, if the fitted weights are those in it
    _teacher: Any

    @classmethod
    def _copy_of(cls, source: Any, preprocessor: Any, params: dict[str, Any]) -> Self:
        """What ``from_pretrained`` returns."""
        snapshot, original, preprocessor = read_source(source, preprocessor, cls._module_class.task)
        model, config = cast(Any, cls)(snapshot, **params), snapshot.config()
        module = model._trained_module(snapshot.lending())
        outputs = model._kept_outputs(config, model._target) or []
        if found := disagreement(module, original, preprocessor, outputs):
            raise ValueError(
                f"A copy of {snapshot} does not predict as it does: {found}. Saving keeps no hook, "
                f"patched method or changed layer. {OTHER_MODELS}"
            )
        model._own_source = None if module.source_outputs is None else snapshot
        return model._predicting_with(module)

    @classmethod
    def _can_load(cls, source: str | PathLike[str]) -> bool:
        """Whether a checkpoint reads what this class does."""
        return task_of(cast(Any, cls)(source)._source().config()) is cls._module_class.task

    def _as_pretrained(self) -> Self:
        """Become fitted with no rows, as ``from_pretrained`` does."""
        return self._predicting_with(self._trained_module(self.model))

    def _trained_module(self, source: Any) -> TransformerModule:
        """The source as it is. This sets ``classes_`` to the labels of its head."""
        target = self._target_of(self._source().config())
        self._kind, self.classes_ = target.name, target.classes
        self._check_settings(target, has_validation=True)
        with seeded(0):
            return stand_in(self, model=source, max_epochs=0)._build_module(np.empty((0, 1))).eval()

    def _predicting_with(self, module: TransformerModule) -> Self:
        self.lr_ = self._automatic_lr(module) if self.lr == "auto" else float(self.lr)
        self.net_ = predicting_net(self, module, self.lr_, [], choose_device(self.device))
        self._n_text_columns = self.precision_ = None
        return self

    def save_pretrained(self, folder: str | PathLike[str], *, drop_in: bool = False) -> None:
        """Write an ordinary transformers checkpoint, and a short model card.

        Nothing in ``folder`` is replaced until stock transformers has loaded the new files, and has
        computed from them what this model does. Of several processes, only the first writes.

        Parameters
        ----------
        folder : str or path
            Where to write. An older checkpoint there is replaced, with its weights in every
            format. Other files are kept. If there is a README.md, the card is DEBIASING.md.
        drop_in : bool, default=False
            False writes your labels, in the order of ``classes_``, and ``max_length`` or
            ``image_size``. True writes
            the source's own files with only the weights replaced, so that its server needs no
            change. That needs the source's whole head to have been kept.
        """
        self._export(folder, drop_in, self._card, self._subtracted)

    def _export(self, folder: Any, drop_in: bool, notes: Any, subtracted: bool) -> None:
        check_is_fitted(self)
        folder, module = Path(folder).expanduser(), self.net_.module_
        if is_adapter_folder(folder):
            raise ValueError(
                f"{folder} holds an adapter, which would be loaded instead. Use another."
            )
        if drop_in and module.source_outputs is None:
            raise ValueError(
                "This model cannot stand in for its source: it has a new head, fewer labels or "
                "another kind of target, or was stored before its source was recorded. Fit it on "
                "all of the source's labels, with label_map if need be, or leave drop_in=False."
            )
        if subtracted:
            warnings.warn(
                "This is the main model of a subtraction, and it still leans on the shortcut. To "
                "write the repaired model, use clf.distill(X).save_pretrained(folder).",
                stacklevel=3,
            )
        if is_first_rank():
            export(module, folder, drop_in, self._facts(notes))

    def _facts(self, notes: dict[str, str] | None) -> dict[str, str]:
        """What the model card says."""
        module = self.net_.module_
        trained = "fine-tuned" if self.history_ else "none: the source as it is"
        facts = {"Source": module.origin} | (notes or {"Method": trained})
        if hasattr(self, "distillation_"):
            facts["Distillation"] = describe_distillation(self.distillation_)
        return facts

    def _student(self, params: dict[str, Any]) -> Self:
        """An unfitted estimator that starts from this one's weights, with checked settings."""
        if fixed := sorted(params.keys() & {"model", "label_map", "loss"}):
            raise ValueError(f"{fixed[0]} cannot be set: distillation decides it.")
        student = clone(self).set_params(**self._distillation | params)
        check_count(student.max_epochs, "max_epochs")
        student._check_settings(self._target, has_validation=False)
        student._teacher = self
        return student

    def _distilled(self, rows: Rows, name: str, rows_together: int) -> Self:
        """Train on the column "wanted", and become a checkpoint as ``from_pretrained`` gives."""
        teacher = self.__dict__.pop("_teacher")
        source = teacher.net_.module_
        self._start_from(source, source.origin)
        parts = self._read_all(self._learn_target(rows), None)
        self._train(parts, Distillation(rows_together))
        module = self.net_.module_
        if source.source_outputs is None:  # the copy's own labels are not the first source's
            module.source_outputs = None
        self._start_from(module, f"{module.origin}, {name}")
        self._n_text_columns = teacher._n_text_columns
        return self.set_params(max_epochs=0)

    def _start_from(self, module: TransformerModule, name: str) -> None:
        """Make ``module`` the source of later fits."""
        drop_in = module.source_outputs is not None
        model, files = module.as_source() if drop_in else module.as_own()
        self.model = self._own_source = Snapshot.of(name, model, files, module.reads_chats)
        self.label_map = self.label_map if drop_in else None

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if (own := state.pop("_own_source", None)) is not None and own is self.model:
            return state | {"model": None, "_source_name": str(own)}  # the weights are stored once
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        stored: Any = self.model
        if isinstance(stored, dict):
            with seeded(0):
                self.model = Snapshot.restored(stored)
        elif stored is None and hasattr(self, "net_"):
            module = self.net_.module_
            self._start_from(module, self.__dict__.pop("_source_name", module.origin))

    @abstractmethod
    def _module(self, model: Any, preprocessor: Any) -> TransformerModule:
        """Wrap a stock model whose head is ready."""

    @abstractmethod
    def _target_of(self, config: Any) -> Discrete:
        """The target that a trained head predicts."""

    @abstractmethod
    def _head(self, target: Discrete, reads_chats: bool) -> Head:
        """The head that this target needs."""

    @abstractmethod
    def _kept_outputs(self, config: Any, target: Discrete) -> list[int] | None:
        """The trained head's output for each label of ``_head``; None if it cannot be kept."""

    @abstractmethod
    def _mismatch(self, config: Any, target: Discrete) -> str:
        """Say why the trained head cannot be kept."""

    def _check_link(self, config: Any, target: Discrete) -> None:
        """Refuse a kept head whose outputs would be read otherwise than it was trained."""

    def _follow_source(self, files: Files, preprocessor: Any) -> None:
        """Apply what the other files of a kept head say about its input."""

    def _is_loss_to_discard(self, config: Any) -> bool:
        """Whether to warn if a trained head cannot be kept."""
        return True

    def _reads_chats(self, config: Any, tokenizer: Any) -> bool:
        """Whether a kept head was trained on chats."""
        return False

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
        is_whole = self.max_epochs == 0 and self.net_.module_.source_outputs is not None
        if is_whole and isinstance(self.model, Snapshot):
            self._own_source = self.model

    def _check_source(self, target: Discrete) -> None:
        check_memory(self.memory)
        self._load_description(target)

    def _load_description(self, target: Discrete) -> tuple[Any, Any, list[int] | None]:
        """Return the configuration, the preprocessor, and the head's outputs if it can be kept."""
        task = self._module_class.task
        if not isinstance(self.model, str | PathLike):
            raise ValueError(
                f"model must be a Hub name or a folder, not a {type(self.model).__name__}. For a "
                f"model in memory, use {type(self).__name__}.from_pretrained(model, "
                f"{task.preprocessor})."
            )
        source = self._source()
        config = source.config()
        check_task(config, task, self.model)
        if self.label_map is not None and not declares_head(config):
            raise ValueError(f"label_map has nothing to map to: {self.model} has no trained head.")
        kept = self._kept_outputs(config, target) if declares_head(config) else None
        if declares_head(config) and kept is None and self.max_epochs == 0:
            mismatch = self._mismatch(config, target)
            raise ValueError(f"{mismatch} With max_epochs=0 no new head is trained: raise it.")
        if kept is None and self.max_epochs == 0:
            raise ValueError(
                f"{self.model} has no trained head, so it would predict at random. Raise "
                "max_epochs above 0 to train one."
            )
        if kept is not None:
            self._check_link(config, target)
        return config, source.preprocessor(config), kept

    def _source(self) -> Checkpoint | Snapshot:
        is_held = isinstance(self.model, Snapshot)
        return cast(Snapshot, self.model) if is_held else as_checkpoint(os.fspath(self.model))

    def _pretrained_source(self) -> str | None:
        """The folder that a fit reads, if no setting names it. A snapshot counts by its pickle."""
        source = self._source() if isinstance(self.model, str | PathLike) else None
        if not isinstance(source, Checkpoint):
            return None
        return str(source.base if Path(self.model).expanduser().is_dir() else source.folder)

    def _source_settings(self) -> Any:
        return self._source().written_config()

    def _build_module(self, cells: np.ndarray) -> TransformerModule:
        config, preprocessor, kept = self._load_description(self._target)
        if declares_head(config) and kept is None and self._is_loss_to_discard(config):
            mismatch = self._mismatch(config, self._target)
            warnings.warn(f"{mismatch} It is discarded.", stacklevel=5)
        loaded = self._source().classifier(config)
        self._check_weights(config, loaded, keeps_head=kept is not None)
        loaded.model.name_or_path = origin = public_name(self.model)
        if kept is None:
            module = self._with_new_head(loaded.model, preprocessor, cells.shape[1])
        else:
            module = self._with_kept_head(loaded, config, preprocessor, kept)
        module.origin, module.has_new_head = origin, kept is None
        module.untrained_weights |= loaded.missing
        if self.freeze_encoder:
            module.freeze_encoder(self.memory)
        elif self.lora is not None and self.max_epochs > 0:
            module.add_adapters(self.lora)
        return module

    def _check_weights(self, config: Any, loaded: Loaded, keeps_head: bool) -> None:
        encoder = f"{loaded.model.base_model_prefix}."
        if lost := sorted(n for n in loaded.missing if n.startswith(encoder) and "pooler" not in n):
            raise ValueError(
                f"{self.model} lacks {len(lost)} of the encoder's weights, such as {lost[0]}, "
                "which would be random. Save it again from a stock transformers model."
            )
        if keeps_head and (flaw := flaw_of(config, loaded)):
            message = f"The trained model in {self.model} {flaw}."
            if self.max_epochs == 0:
                raise ValueError(f"{message} Raise max_epochs above 0 to train the stock head.")
            warnings.warn(f"{message} Training does not start from its predictions.", stacklevel=6)

    def _with_new_head(self, model: Any, preprocessor: Any, n_columns: int) -> TransformerModule:
        head = self._head(self._target, reads_chats=False)
        relabel(model, head.labels, None, head.problem_type)
        module = self._module(model, preprocessor)
        new = set(output_layer(model).parameters())
        module.untrained_weights = {name for name, each in model.named_parameters() if each in new}
        return module

    def _with_kept_head(
        self, loaded: Loaded, config: Any, preprocessor: Any, kept: list[int]
    ) -> TransformerModule:
        """It reads its input as the source does."""
        source = self._source()
        files = source.files(config)
        self._follow_source(files, preprocessor)
        reads_chats = source.allows_chats and self._reads_chats(config, preprocessor)
        head = self._head(self._target, reads_chats)
        same_link = (config.problem_type == MULTI_LABEL) == (head.problem_type == MULTI_LABEL)
        is_stock = not flaw_of(config, loaded._replace(missing=set()))
        stands_in = same_link and is_stock and len(kept) == config.num_labels
        relabel(loaded.model, head.labels, kept, head.problem_type)
        module = self._module(loaded.model, preprocessor)
        module.source_files, module.reads_chats = files, reads_chats
        module.source_outputs = kept if stands_in else None
        return module

    def _rebuild_module(self, state: dict[str, Any]) -> TransformerModule:
        return self._module_class.from_plain_state(state)

    def _automatic_lr(self, module: TransformerModule) -> float:
        n_weights = module.model.base_model.num_parameters(exclude_embeddings=True)
        scaled = _BERT_BASE_LR * math.sqrt(_BERT_BASE_WEIGHTS / n_weights)
        lr = min(max(scaled, 1e-5), 1e-3)
        return float(f"{lr if self.lora is None else min(10 * lr, _HIGHEST_LORA_LR):.0e}")

    def _architecture(self, module: TransformerModule) -> dict[str, Any]:
        config = module.model.config.to_dict()
        rates = {name: rate for name, rate in config.items() if "drop" in name and rate}
        adapters = {} if self.lora is None else {"lora": describe_lora(self.lora)}
        return {"type": config["model_type"], "frozen": self.freeze_encoder, **rates, **adapters}
