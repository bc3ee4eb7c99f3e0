"""A transformers classifier and its tokenizer, as one module."""

import copy
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_memory

from ..training import Examples, Prediction, TextModule, Tokens, ordered_batches
from ._anatomy import HALF_PRECISIONS, MASK_PADDING, as_encoder
from ._cross_encoder import prompt_files, saved_prompt
from ._files import Files, temporary_folder
from ._frozen import encoded_once, run_head
from ._heads import head_labels, output_layer, relabel
from ._hub import (
    config_file,
    load_classifier,
    load_config,
    load_tokenizer,
    tokenizer_files,
    weight_files,
    with_shared_encoder,
)
from ._lora import add_adapters
from ._precisions import int8_or_fastest, products_of
from ._prediction import plain_encoder, predict_unpadded
from ._stock import run_stock
from ._tokenize import tokenize
from ._unpadded import run_unpadded, sparse_table

_OF_THE_SOURCE = ("origin", "source_files", "source_outputs", "reads_chats")


class TransformerModule(TextModule):
    """``model`` is the stock transformers model, and ``tokenizer`` its tokenizer."""

    origin = "not recorded"  # the name of the checkpoint that it started from
    # That checkpoint's output for each of ours; None if this model cannot stand in for it.
    source_outputs: list[int] | None = None
    reads_chats = False  # whether the tokenizer's chat template is applied

    def __init__(self, model: Any, tokenizer: Any, max_length: int) -> None:
        super().__init__()
        self.model, self.tokenizer = model, tokenizer
        self.max_length = min(max_length, tokenizer.model_max_length, _n_positions(model))
        self.hidden_size = output_layer(model).in_features
        config, text = model.config, model.config.get_text_config()  # one, unless it is nested
        # With is_causal, an encoder is causal only in a batch that has no padding.
        leaks = getattr(config, "is_causal", None) or getattr(config, "summary_type", "") == "mean"
        self.masks_padding = config.model_type in MASK_PADDING and not leaks
        self.half_precisions = HALF_PRECISIONS.get(config.model_type, ())
        self.width = self.product_width = getattr(text, "hidden_size", 0)
        self.untrained_weights: set[str] = set()
        self.source_files: Files = {}  # all but the weights, if the source's head was kept
        self._frozen = False
        self._merge_adapters: Any = None
        self._unchanging: set[str] = set()
        tokenizer.model_max_length = self.max_length
        tokenize(tokenizer, np.array([[""]]), self.max_length)  # stores its settings, once
        pad_ids = [getattr(each, "pad_token_id", None) for each in (text, config)]
        text.pad_token_id = config.pad_token_id = next((n for n in pad_ids if n is not None), None)

    def encode(self, texts: np.ndarray) -> Examples:
        if prompt := saved_prompt(self.source_files):
            texts = np.array([(prompt + first, *rest) for first, *rest in texts], dtype=object)
        # A chat template writes the special tokens itself.
        examples: Any = tokenize(self.tokenizer, texts, self.max_length, not self.reads_chats)
        config = self.model.config.get_text_config()
        highest = int(examples.inputs["input_ids"].ids.max(initial=config.pad_token_id or 0))
        if highest >= getattr(config, "vocab_size", np.inf):
            raise ValueError(
                f"The token {self.tokenizer.convert_ids_to_tokens(highest)!r} has no embedding: "
                f"the model has only {config.vocab_size}. Save the model again after "
                "model.resize_token_embeddings(len(tokenizer)), or with its original tokenizer."
            )
        return examples

    def forward(self, batch: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
        if "end_states" in batch:
            return run_head(self.model, batch)
        if (encoder := as_encoder(self.model)) is not None:
            types = batch.get("token_type_ids")
            return run_unpadded(encoder, batch["input_ids"], types and types.ids)
        return run_stock(self.model, self._padded(batch))

    def prediction(
        self, ordered: Examples, batch_size: int, precision: str, device: torch.device
    ) -> Prediction:
        is_encoded = "end_states" in ordered.inputs  # so that only the head is left to run
        encoder = None if is_encoded else plain_encoder(self.model)
        if precision == "int8":
            precision = int8_or_fastest(self, encoder, is_encoded, device)
        if encoder is None:
            return super().prediction(ordered, batch_size, precision, device)
        encode = partial(tokenize, self.tokenizer, max_length=self.max_length)
        products = products_of(encoder, precision, encode)
        return Prediction(predict_unpadded(encoder, products, ordered), autocast="fp32")

    def last_layer(self) -> torch.nn.Linear:
        return output_layer(self.model)

    def sparse_table(self) -> torch.nn.Parameter | None:
        encoder = as_encoder(self.model)
        return None if encoder is None else sparse_table(encoder.embeddings)

    def freeze_encoder(self, memory: Any) -> None:
        self._frozen, self.product_width = True, 0
        self.memory = None if memory is None else check_memory(memory)
        self.model.base_model.requires_grad_(False)

    def freeze_lower_half(self) -> None:
        encoder = self.model.base_model
        getattr(encoder, "embeddings", encoder.get_input_embeddings()).requires_grad_(False)
        depth = getattr(self.model.config.get_text_config(), "num_hidden_layers", 0)
        for layers in encoder.modules():
            if isinstance(layers, torch.nn.ModuleList) and len(layers) == depth:
                layers[: depth // 2].requires_grad_(False)

    def add_adapters(self, lora: Any) -> None:
        pretrained = set(self.pretrained_weights())
        adapted = add_adapters(self.model, lora, self.untrained_weights)
        self._merge_adapters = adapted.merge_and_unload
        weights = dict(self.model.named_parameters(remove_duplicate=False))
        self.untrained_weights = {name for name in weights if weights[name] not in pretrained}
        self._unchanging = {f"model.{name}" for name in weights if not weights[name].requires_grad}

    def state_dict(self, *args: Any, **kwargs: Any) -> Any:
        """With adapters, only what trains, so that checkpoints and best weights stay small."""
        state = super().state_dict(*args, **kwargs)
        for name in self._unchanging:
            state.pop(name, None)
        return state

    def load_state_dict(self, state_dict: Any, *args: Any, **kwargs: Any) -> Any:
        kept = {name: self.get_parameter(name) for name in self._unchanging}
        return super().load_state_dict(kept | state_dict, *args, **kwargs)

    def on_trained(self) -> None:
        if self._merge_adapters is not None:
            self._merge_adapters()
            self._merge_adapters, self._unchanging = None, set()
            self.model.requires_grad_()

    def with_output_layer(self, weight: np.ndarray, bias: np.ndarray) -> Self:
        """A copy with another last layer. It shares the encoder and the tokenizer."""
        shared = self.model.base_model, self.model.config, self.tokenizer
        twin = copy.deepcopy(self, {id(each): each for each in shared})
        layer = output_layer(twin.model)
        layer.weight.detach().copy_(torch.from_numpy(weight))
        if layer.bias is not None:
            layer.bias.detach().copy_(torch.from_numpy(bias))
        return twin

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self._frozen:
            self.model.base_model.eval()
        return self

    def precompute(self, examples: Examples, batch_size: int, device: torch.device) -> Examples:
        """Run a frozen encoder once, and keep what heads read: the first and last states."""
        if not self._frozen:
            return examples
        parts = ordered_batches(examples.by_length(), batch_size, self.masks_padding)
        batches = ((part.rows, self._padded(part.input_batch(device))) for part in parts)
        return encoded_once(self.model, examples, batches, self.memory)

    def pretrained_weights(self) -> list[torch.Tensor]:
        weights = self.model.named_parameters()
        return [weight for name, weight in weights if name not in self.untrained_weights]

    def as_own(self) -> tuple[Any, Files]:
        """The model, and the other files of a checkpoint with its own labels and length limit."""
        files = config_file(self.model.config, type(self.model).__name__)
        files |= tokenizer_files(self.tokenizer) | prompt_files(self.source_files)
        return with_shared_encoder(self.model), files

    def as_source(self) -> tuple[Any, Files]:
        """The model with its outputs in the source's order, and the source's other files."""
        assert self.source_outputs is not None
        twin, order = with_shared_encoder(self.model), np.argsort(self.source_outputs)
        relabel(twin, np.array(head_labels(twin.config))[order], order.tolist(), None)
        return twin, self.source_files

    def plain_state(self) -> dict[str, Any]:
        # transformers' own files: the one format that its later releases promise to read.
        model, files = self.as_own()
        source = {name: getattr(self, name) for name in _OF_THE_SOURCE}
        return {
            "files": files | weight_files(model),
            "max_length": self.max_length,
            "source": source,
        }

    @classmethod
    def from_plain_state(cls, state: dict[str, Any]) -> Self:
        with temporary_folder(state["files"]) as folder:
            config = load_config(folder)
            model = load_classifier(folder, config).model
            module = cls(model, load_tokenizer(folder, config), state["max_length"])
        source = state.get("source", {})
        vars(module).update({name: source[name] for name in _OF_THE_SOURCE if name in source})
        model.name_or_path = module.origin
        if interface := source.get("interface"):
            module._rebuild_source(interface)
        return module

    def _rebuild_source(self, interface: dict[str, Any]) -> None:
        """Format 4 kept a few of the source's settings in place of its files."""
        config, tokenizer = copy.deepcopy((self.model.config, self.tokenizer))
        config.id2label = dict(enumerate(interface["labels"]))
        config.label2id = {name: output for output, name in config.id2label.items()}
        config.problem_type = interface["problem_type"]
        tokenizer.model_max_length = interface["max_length"]
        if interface["truncation"]:
            tokenizer.backend_tokenizer.enable_truncation(**interface["truncation"])
        elif tokenizer.is_fast:
            tokenizer.backend_tokenizer.no_truncation()
        self.source_files = config_file(config, type(self.model).__name__)
        self.source_files |= tokenizer_files(tokenizer)
        self.source_outputs = np.argsort(interface["outputs"]).tolist()

    def _padded(self, batch: dict[str, Tokens]) -> dict[str, torch.Tensor]:
        fills = {"input_ids": self.model.config.pad_token_id or 0, "token_type_ids": 0}
        padded = {name: tokens.pad(tokens.ids, fills[name]) for name, tokens in batch.items()}
        padded["attention_mask"] = mask = batch["input_ids"].mask.long()
        summary = getattr(getattr(self.model, "sequence_summary", None), "summary_type", None)
        if summary in ("last", "cls_index"):  # XLNet reads the last place, so it pads on the left
            steps = torch.arange(mask.shape[1], device=mask.device)
            source = (steps + mask.sum(dim=1, keepdim=True)) % mask.shape[1]
            return {name: values.gather(1, source) for name, values in padded.items()}
        return padded


def _n_positions(model: Any) -> int:
    """The longest input that the position table allows. Tokenizers often claim 1e30."""
    n_positions = getattr(model.config.get_text_config(), "max_position_embeddings", None) or -1
    # RoBERTa and its kin number positions from just past the padding token.
    padding = getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1)
    return 2**31 if n_positions < 0 else n_positions - 1 - padding
