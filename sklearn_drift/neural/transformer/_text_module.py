"""A transformers classifier of texts: tokenizing, and running it with little or no padding."""

import copy
from functools import partial
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_memory

from ..training import Examples, Prediction, TextModule, Tokens, ordered_batches
from ._anatomy import HALF_PRECISIONS, MASK_PADDING, as_encoder
from ._cross_encoder import saved_prompt
from ._frozen import encoded_once, run_head
from ._hub import (
    config_file,
    preprocessor_files,
)
from ._module import TransformerModule
from ._precisions import int8_or_fastest, products_of
from ._prediction import plain_encoder, predict_unpadded
from ._stock import run_stock
from ._tasks import TEXTS
from ._tokenize import tokenize
from ._unpadded import run_unpadded, sparse_table

# Their lengths differ, so that a batch of them is padded.
_PROBES = ["The old house is not big.", "Is the train in the station, or did it leave at 9?", "No"]
_LONGEST_PROBE = 4096  # words


class TextTransformerModule(TextModule, TransformerModule):
    task = TEXTS

    def __init__(self, model: Any, tokenizer: Any, max_length: int) -> None:
        super().__init__(model, tokenizer)
        self.tokenizer = tokenizer
        self.max_length = min(max_length, tokenizer.model_max_length, _n_positions(model))
        config, text = model.config, model.config.get_text_config()  # one, unless it is nested
        # With is_causal, an encoder is causal only in a batch that has no padding.
        leaks = getattr(config, "is_causal", None) or getattr(config, "summary_type", "") == "mean"
        self.masks_padding = config.model_type in MASK_PADDING and not leaks
        self.half_precisions = HALF_PRECISIONS.get(config.model_type, ())
        self.width = self.product_width = getattr(text, "hidden_size", 0)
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

    def reads_otherwise(self, preprocessor: Any) -> str | None:
        if self.reads_chats and preprocessor.chat_template != self.tokenizer.chat_template:
            return "they have different chat templates"
        marked = f"A {preprocessor.sep_token or preprocessor.eos_token} naïve  CAT"
        long = f"{_PROBES[0]} {'car ' * min(self.max_length, _LONGEST_PROBE)}{_PROBES[1]}"
        for row in ([marked], [long], _PROBES[:2], [long, marked]):
            ours: Any = tokenize(self.tokenizer, np.array([row], object), self.max_length).inputs
            theirs = preprocessor(*row, truncation=True, max_length=self.max_length)
            if any(ours[name].ids.tolist() != theirs.get(name) for name in ours):
                return f"they split {' '.join(row)!r:.50} into different tokens"
        return None

    def probes(self, preprocessor: Any) -> tuple[Examples, list[Any]]:
        options = {"return_tensors": "pt", "truncation": True, "max_length": self.max_length}
        ours = tokenize(self.tokenizer, np.array(_PROBES, object)[:, None], self.max_length)
        return ours, [preprocessor(text, **options) for text in _PROBES]

    def sparse_table(self) -> torch.nn.Parameter | None:
        encoder = as_encoder(self.model)
        return None if encoder is None else sparse_table(encoder.embeddings)

    def freeze_encoder(self, memory: Any) -> None:
        super().freeze_encoder(memory)
        self.memory = None if memory is None else check_memory(memory)

    def freeze_lower_half(self) -> None:
        encoder = self.model.base_model
        getattr(encoder, "embeddings", encoder.get_input_embeddings()).requires_grad_(False)
        depth = getattr(self.model.config.get_text_config(), "num_hidden_layers", 0)
        for layers in encoder.modules():
            if isinstance(layers, torch.nn.ModuleList) and len(layers) == depth:
                layers[: depth // 2].requires_grad_(False)

    def precompute(self, examples: Examples, batch_size: int, device: torch.device) -> Examples:
        """Run a frozen encoder once, and keep what heads read: the first and last states."""
        if not self._frozen:
            return examples
        parts = ordered_batches(examples.by_length(), batch_size, self.masks_padding)
        batches = ((part.rows, self._padded(part.input_batch(device))) for part in parts)
        return encoded_once(self.model, examples, batches, self.memory)

    def plain_state(self) -> dict[str, Any]:
        return super().plain_state() | {"max_length": self.max_length}

    @classmethod
    def from_plain_state(cls, state: dict[str, Any], **settings: Any) -> Self:
        module = super().from_plain_state(state, max_length=state["max_length"])
        if interface := state.get("source", {}).get("interface"):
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
        self.source_files |= preprocessor_files(tokenizer)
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
