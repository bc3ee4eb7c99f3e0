"""A transformers classifier and its tokenizer, as one module."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import torch
from sklearn.utils.validation import check_memory

from ._batching import Examples, Tokens, ordered_batches
from ._fingerprint import fingerprint
from ._heads import output_layer
from ._hub import load_classifier, load_config, load_tokenizer, quiet_transformers
from ._module import TextModule
from ._tokenize import tokenize
from ._unpadded_bert import can_run_unpadded, run_unpadded

_Output = tuple[torch.Tensor, torch.Tensor]


class TransformerModule(TextModule):
    """``model`` is the stock transformers model, and ``tokenizer`` its tokenizer."""

    def __init__(self, model: Any, tokenizer: Any, max_length: int) -> None:
        super().__init__()
        self.model, self.tokenizer = model, tokenizer
        self.max_length = min(max_length, tokenizer.model_max_length, _n_positions(model))
        self.hidden_size = output_layer(model).in_features
        self.masks_padding = can_run_unpadded(model)
        self.untrained_weights: set[str] = set()
        self._frozen = False
        tokenizer.model_max_length = self.max_length
        if getattr(model.config, "pad_token_id", None) is None:
            model.config.pad_token_id = tokenizer.pad_token_id

    def encode(self, texts: np.ndarray) -> Examples:
        return tokenize(self.tokenizer, texts, self.max_length)

    def forward(self, batch: dict[str, Any]) -> _Output:
        if "end_states" in batch:
            return self._run_head(batch)
        if can_run_unpadded(self.model):
            types = batch.get("token_type_ids")
            return run_unpadded(self.model, batch["input_ids"], types and types.ids)
        return self._run_stock(**self._padded(batch))

    def freeze_encoder(self, memory: Any) -> None:
        self._frozen = True
        self.memory = None if memory is None else check_memory(memory)
        self.model.base_model.requires_grad_(False)

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        if self._frozen:
            self.model.base_model.eval()
        return self

    def precompute(self, examples: Examples, batch_size: int, device: torch.device) -> Examples:
        """Run a frozen encoder once, and keep what heads read: the first and last states."""
        if not self._frozen:
            return examples
        compute = partial(self._encode_all, examples, batch_size, device)
        if self.memory is None:
            found = compute()
        else:
            described = {"class": type(self.model).__name__, "config": self.model.config.to_dict()}
            tokens = replace(examples, targets={})
            key = fingerprint(described, self.model.base_model.parameters(), [tokens])
            found = self.memory.cache(_computed, ignore=["compute"])(key, compute)
        if found is None:
            return examples
        self._encoder_output_type, ends = found
        return replace(examples, inputs=ends, lengths=np.ones_like(examples.lengths))

    def pretrained_weights(self) -> list[torch.Tensor]:
        weights = self.model.named_parameters()
        return [weight for name, weight in weights if name not in self.untrained_weights]

    def write(self, folder: Path) -> None:
        with quiet_transformers():
            self.model.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)

    def plain_state(self) -> dict[str, Any]:
        # transformers' own files: the one format that its later releases promise to read.
        with TemporaryDirectory() as name:
            self.write(Path(name))
            files = {
                path.name: path.read_bytes() for path in Path(name).iterdir() if path.is_file()
            }
        return {"files": files, "max_length": self.max_length}

    @classmethod
    def from_plain_state(cls, state: dict[str, Any]) -> Self:
        with TemporaryDirectory() as folder:
            for name, content in state["files"].items():
                Path(folder, name).write_bytes(content)
            config = load_config(folder)
            model, _ = load_classifier(folder, config)
            return cls(model, load_tokenizer(folder, config), state["max_length"])

    def _padded(self, batch: dict[str, Tokens]) -> dict[str, torch.Tensor]:
        fills = {"input_ids": self.model.config.pad_token_id, "token_type_ids": 0}
        padded = {name: tokens.pad(tokens.ids, fills[name]) for name, tokens in batch.items()}
        padded["attention_mask"] = mask = batch["input_ids"].mask.long()
        if getattr(self.model.config, "summary_type", None) == "last":  # XLNet pads on the left
            steps = torch.arange(mask.shape[1], device=mask.device)
            source = (steps + mask.sum(dim=1, keepdim=True)) % mask.shape[1]
            return {name: values.gather(1, source) for name, values in padded.items()}
        return padded

    def _run_stock(self, **inputs: torch.Tensor) -> _Output:
        seen: list[torch.Tensor] = []
        with output_layer(self.model).register_forward_pre_hook(lambda _, args: seen.append(*args)):
            logits = self.model(**inputs).logits
        hidden = seen[0]
        if hidden.ndim == 3:  # a decoder scores every token, and keeps the last
            last = inputs["attention_mask"].sum(dim=1) - 1
            hidden = hidden[torch.arange(len(hidden), device=hidden.device), last]
        return logits, hidden

    @torch.no_grad()
    def _encode_all(
        self, examples: Examples, batch_size: int, device: torch.device
    ) -> tuple[type, dict[str, Any]] | None:
        self.eval()
        stored: dict[str, Any] = {}
        for part in ordered_batches(examples.by_length(), batch_size, may_pad=False):
            logits, ends = self._encode_ends(self._padded(part.input_batch(device)))
            if not torch.allclose(self._run_head(ends)[0], logits, atol=1e-4):
                return None  # this head reads more, such as the mean of all states
            for name, values in ends.items():
                found = values.cpu().numpy()
                if name not in stored:
                    stored[name] = np.empty((len(examples), *found.shape[1:]), found.dtype)
                stored[name][part.rows] = found
        return self._encoder_output_type, stored

    def _encode_ends(
        self, inputs: dict[str, torch.Tensor]
    ) -> tuple[torch.Tensor, dict[str, torch.Tensor]]:
        seen: list[Any] = []
        with self.model.base_model.register_forward_hook(lambda *call: seen.append(call[-1])):
            logits = self.model(**inputs).logits
        self._encoder_output_type = type(seen[0])
        ends = {"end_ids": inputs["input_ids"][:, [0, -1]], "end_states": seen[0][0][:, [0, -1]]}
        if getattr(seen[0], "pooler_output", None) is not None:
            ends["pooler_output"] = seen[0].pooler_output
        return logits, ends

    def _run_head(self, ends: dict[str, torch.Tensor]) -> _Output:
        """Run the stock model with the stored states standing in for its encoder."""
        pooled = {name: ends[name] for name in ends.keys() & {"pooler_output"}}
        output = self._encoder_output_type(last_hidden_state=ends["end_states"], **pooled)
        encoder, ids = self.model.base_model, ends["end_ids"]
        encoder.forward = lambda *args, **kwargs: output
        try:
            return self._run_stock(input_ids=ids, attention_mask=torch.ones_like(ids))
        finally:
            del encoder.forward


def _computed(key: str, compute: Callable[[], Any]) -> Any:
    """Lets joblib keep a result under ``key``, without pickling the model that computes it."""
    return compute()


def _n_positions(model: Any) -> int:
    """The longest input that the position table allows. Tokenizers often claim 1e30."""
    n_positions = getattr(model.config, "max_position_embeddings", None) or -1
    if n_positions < 0:
        return 2**31
    # RoBERTa and its kin number positions from just past the padding token.
    return (
        n_positions - 1 - getattr(getattr(model.base_model, "embeddings", None), "padding_idx", -1)
    )
