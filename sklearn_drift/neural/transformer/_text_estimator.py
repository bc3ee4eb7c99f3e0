"""What BertNLI and BertChoice share: their settings, and the care of the tokenizer."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import Any, ClassVar, Self

from ..training import (
    TextClassifier,
)
from ._cross_encoder import follow_cross_encoder, saved_prompt
from ._estimator import TransformerClassifier
from ._files import Files
from ._module import TransformerModule
from ._special_tokens import for_plain_text, separate_pairs
from ._text_module import TextTransformerModule

_NEW_HEAD_LR, _KEPT_HEAD_LR = 1e-3, 1e-4
_NO_LIMIT = 2**31


class TextTransformer(TransformerClassifier, TextClassifier):
    _module_class: ClassVar[type[TextTransformerModule]] = TextTransformerModule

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

        It keeps a copy, so neither it nor a clone reads ``source`` again. The copy is checked
        against the source on a few texts, and refused if it differs.

        Parameters
        ----------
        source : str, path, model, pipeline or Trainer
            A transformers model with a trained head. It is not changed. Any adapters are merged
            into the copy.
        tokenizer : tokenizer, str or path, optional
            Needed for a bare model. Otherwise it replaces the source's own.
        **params : dict
            Any other settings. ``max_length`` is the source's limit by default, and ``max_epochs``
            is 0, so that a clone is the source too. To start a repair, pass ``max_epochs=1``.
            ``classes_`` holds the head's labels, or the keys of ``label_map``; labels such as
            "LABEL_0" become 0, 1, 2, ...
        """
        model = cls._copy_of(source, tokenizer, {"max_epochs": 0, "max_length": _NO_LIMIT} | params)
        model.max_length = params.get("max_length", model.net_.module_.max_length)
        return model

    def _module(self, model: Any, preprocessor: Any) -> TransformerModule:
        return self._module_class(model, preprocessor, self.max_length)

    def _with_new_head(self, model: Any, preprocessor: Any, n_columns: int) -> TransformerModule:
        tokenizer = for_plain_text(preprocessor)
        if n_columns == 2:
            separate_pairs(tokenizer)
        if getattr(model.config, "pad_token_id", None) is None:  # so that the export runs batches
            model.config.pad_token_id = tokenizer.pad_token_id
        return super()._with_new_head(model, tokenizer, n_columns)

    def _follow_source(self, files: Files, preprocessor: Any) -> None:
        follow_cross_encoder(files, preprocessor, str(self.model))

    def _automatic_lr(self, module: TransformerModule) -> float:
        if self.freeze_encoder:
            return _NEW_HEAD_LR if module.untrained_weights else _KEPT_HEAD_LR
        return super()._automatic_lr(module)

    def _facts(self, notes: dict[str, str] | None) -> dict[str, str]:
        facts, module = super()._facts(notes), self.net_.module_
        if module.reads_chats:
            facts["Input"] = "a chat, through the tokenizer's chat template"
        if prompt := saved_prompt(module.source_files):
            facts["Input"] = f"the prompt {prompt!r} goes before the first text"
        return facts
