"""Fine-tune any transformers classifier, with an offset."""

import math
import os
import warnings
from collections.abc import Callable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted, check_memory

from ..._base import stand_in
from ..._staging import staged
from ..training import NeuralClassifier, is_first_rank, predicting_net
from ._heads import declares_head, head_labels, match_labels, output_layer, relabel
from ._hub import Checkpoint
from ._lora import as_checkpoint, as_lora_config, describe_lora, is_adapter_folder
from ._module import TransformerModule
from ._special_tokens import separate_pairs

_BERT_BASE_LR, _BERT_BASE_WEIGHTS = 2e-5, 85e6
_NEW_HEAD_LR, _KEPT_HEAD_LR = 1e-3, 1e-4
_HIGHEST_LORA_LR = 2e-3


class BertNLI(NeuralClassifier):
    """A pretrained transformer, fine-tuned on pairs of texts or on single texts.

    Training uses AdamW with linear warm-up and decay, on shuffled batches of similar length.

    Parameters
    ----------
    model : str or path, default="google-bert/bert-base-uncased"
        A Hub name or a folder, of any architecture that transformers can classify sequences with.
        The folder may hold a peft adapter. Remote code is never run. A head that already has your
        labels is kept.
    max_epochs : int, default=3
        Passes over the data. 0 evaluates a trained checkpoint as it is.
    lr : float or "auto", default="auto"
        The peak learning rate. "auto" is 2e-5 for BERT-base and goes with the inverse square root
        of the encoder's size, to 3e-4 for a two-layer BERT. With ``freeze_encoder`` it is 1e-3 for
        a new head and 1e-4 for a kept one. With ``lora`` it is ten times the rate for full
        fine-tuning, up to 2e-3.
    batch_size : int, default=32
        Rows in a batch, over all processes together.
    max_length : int, default=128
        Longer rows are cut to this many tokens, or to the model's own limit, with a warning.
    freeze_encoder : bool, default=False
        Train the head alone, encoding each row once.
    lora : int or peft.LoraConfig, default=None
        Train low-rank adapters and the head, and nothing else. A rank adapts every linear layer of
        the encoder, with ``lora_alpha`` at twice the rank. The fit ends by merging them into the
        model. It needs the extra ``lora``.
    memory : str or joblib.Memory, default=None
        With ``freeze_encoder``, a folder that keeps the encoder's output for each set of rows that
        is fitted on or predicted, so that a search encodes a fold once. A model loaded from a
        pickle predicts without it.
    label_map : dict, default=None
        From each of your labels to the name or number of the checkpoint's output for it. Names
        that differ only in letter case need no map.
    weight_decay : float, default=0.01
        AdamW's decay, which spares biases and layer norms.
    warmup : float, default=0.1
        The share of the steps over which the learning rate rises.
    max_grad_norm : float or None, default=1.0
        The gradient is clipped to this norm.
    gradient_accumulation_steps : int, default=1
        Batches in an optimiser step.
    loss : callable, default=None
        ``loss(logits, y, offset)`` takes tensors, ``y`` being positions in ``classes_``, and
        returns one value for each row. None is the cross-entropy of ``logits + offset``.
    device : str, default="auto"
        A torch device. "auto" is CUDA where there is one, else the CPU.
    precision : {"auto", "fp32", "bf16", "fp16"}, default="auto"
        Of the matrix products in training; the offset and the loss are always fp32. On CUDA,
        "auto" is bf16 where the card has it, else fp16 with loss scaling. On the CPU it is bf16 if
        the CPU has that natively and the model is at least as wide as MiniLM, else fp32. It is
        always fp32 for an architecture that is not tested in half precision; see :ref:`precision`.
    predict_precision : {"fp32", "bf16"}, default="fp32"
        "bf16" is faster on hardware that has it, and slower on any other. A row's probabilities
        then depend slightly on the rows beside it. It can be changed with no refit.
    checkpoint_dir : str or path, default=None
        Where to save progress. The same fit, run again, goes on from there. Other fits can share
        the folder.
    checkpoint_every : int, default=500
        Steps between checkpoints. Each epoch ends with one too.
    callbacks : list of skorch callbacks, default=None
        Such as :class:`skorch.callbacks.EarlyStopping`, which needs ``X_val``. Each fit works on
        shallow copies of them.
    random_state : int, RandomState or None, default=None
        Seeds the new head, the batches and dropout.
    verbose : int, default=1
        0 hides the progress bar and the table of epochs.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted labels.
    net_ : skorch.NeuralNetClassifier
        The net. ``net_.module_.model`` is the transformers model.
    lr_ : float
        The peak learning rate that was used.
    precision_ : {"fp32", "bf16", "fp16"} or None
        The precision that was trained in. None if nothing was trained, or it was not recorded.

    Examples
    --------
    >>> from sklearn_drift import BertNLI
    >>> from sklearn_drift.datasets import make_biased_nli
    >>> X, y = make_biased_nli(64, random_state=0)
    >>> clf = BertNLI("google/bert_uncased_L-2_H-128_A-2", max_epochs=1, verbose=0).fit(X, y)
    >>> clf.predict_proba([("A dog runs.", "An animal moves.")]).shape
    (1, 3)
    """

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

    def _check_settings(self, classes: np.ndarray, has_validation: bool) -> None:
        super()._check_settings(classes, has_validation)
        if self.lora is not None:
            as_lora_config(self.lora)
            if self.freeze_encoder:
                raise ValueError("lora trains adapters in the encoder: set freeze_encoder=False.")

    def _check_source(self, classes: np.ndarray) -> None:
        check_memory(self.memory)
        self._load_description(classes)

    def _load_description(self, classes: np.ndarray) -> tuple[Any, Any, list[int] | None]:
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
        kept = match_labels(config, classes, self.label_map) if declares_head(config) else None
        if declares_head(config) and kept is None and self.max_epochs == 0:
            mismatch = self._mismatch(config, classes)
            raise ValueError(f"{mismatch} With max_epochs=0 no new head is trained: raise it.")
        return config, source.tokenizer(config), kept

    def _source(self) -> Checkpoint:
        return as_checkpoint(os.path.expanduser(self.model))

    def _pretrained_source(self) -> Any:
        return self._source().name if isinstance(self.model, str | PathLike) else None

    def _source_settings(self) -> Any:
        return self._source().written_config()

    def _mismatch(self, config: Any, classes: np.ndarray) -> str:
        if config.num_labels < len(classes):
            return (
                f"The trained head of {self.model} has {config.num_labels} output(s), too few for "
                f"your {len(classes)} classes."
            )
        return (
            f"The trained head of {self.model} has the labels {head_labels(config)}, and yours are "
            f"{classes.tolist()}. To keep it, pass label_map={{your_label: its_label, ...}}."
        )

    def _build_module(self, texts: np.ndarray) -> TransformerModule:
        config, tokenizer, kept = self._load_description(self.classes_)
        if declares_head(config) and kept is None:
            mismatch = self._mismatch(config, self.classes_)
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
            self._check_kept_head(config, sorted(missing.difference(lost)))
        elif texts.shape[1] == 2:  # a trained head must get its input as it learned it
            separate_pairs(tokenizer)
        relabel(model, self.classes_, kept)

        module = TransformerModule(model, tokenizer, self.max_length)
        new = set() if kept else set(output_layer(model).parameters())
        module.untrained_weights = missing | {n for n, w in model.named_parameters() if w in new}
        if self.freeze_encoder:
            module.freeze_encoder(self.memory)
        elif self.lora is not None and self.max_epochs > 0:
            module.add_adapters(self.lora)
        return module

    def _check_kept_head(self, config: Any, missing: list[str]) -> None:
        if missing:
            message = (
                f"The head of {self.model} lacks the weights {missing}, which start at random."
            )
            if self.max_epochs == 0:
                raise ValueError(f"{message} Raise max_epochs above 0 to train them.")
            warnings.warn(message, stacklevel=6)
        if config.problem_type in ("multi_label_classification", "regression"):
            warnings.warn(
                f"The head of {self.model} was trained for {config.problem_type}. Here its outputs "
                "compete in a softmax, so they are not the scores that transformers gives.",
                stacklevel=6,
            )

    def _rebuild_module(self, state: dict[str, Any]) -> TransformerModule:
        return TransformerModule.from_plain_state(state)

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

    def _last_layer_inputs(self, X: Any) -> tuple[np.ndarray, bool]:
        """Also return whether that layer has an intercept. A decoder's has none."""
        found = []

        def keeping(X: Any, hidden: bool) -> np.ndarray:
            found.append(self._outputs(X, hidden=True))
            return np.zeros((len(found[-1]), len(self.classes_)))

        stand_in(self, _outputs=keeping).predict_proba(X)  # a subclass may change the texts there
        return np.concatenate(found), output_layer(self.net_.module_.model).bias is not None

    def _with_last_layer(self, coef: np.ndarray, intercept: np.ndarray) -> Self:
        module = self.net_.module_.with_output_layer(coef, intercept)
        history = self.net_.plain_history()
        return stand_in(
            self, net_=predicting_net(self, module, self.lr_, history, self.net_.device)
        )
