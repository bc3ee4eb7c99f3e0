"""Run a stock model and see inside it, without touching what other threads may be running."""

import copy
from collections.abc import Callable
from typing import Any

import torch

from ._heads import output_layer


def run_stock(
    model: Any, inputs: dict[str, torch.Tensor], encode: Callable[..., Any] | None = None
) -> tuple[torch.Tensor, torch.Tensor]:
    """Return the logits and the layer before them. ``encode`` is called in the encoder's place."""
    if encode is None and cannot_batch(model, inputs["input_ids"]):
        n_rows = len(inputs["input_ids"])
        rows = [{name: inputs[name][n : n + 1] for name in inputs} for n in range(n_rows)]
        logits, hidden = zip(*(run_stock(model, row) for row in rows), strict=True)
        return torch.cat(logits), torch.cat(hidden)

    private, seen = watched(model)
    if encode is not None:
        private.base_model.forward = encode
    padding = model.config.get_text_config().pad_token_id
    if padding is None:  # a decoder's head would refuse a batch
        private.config = copy.deepcopy(model.config)
        private.config.pad_token_id = private.config.get_text_config().pad_token_id = -1

    output, states = private(**inputs, return_dict=True), seen[0]
    if states.ndim == 2:
        return output.logits, states
    # A decoder scores every token, and keeps the last that is not padding.
    counted = inputs["attention_mask"] if padding is None else inputs["input_ids"] != padding
    last = states[torch.arange(len(states), device=states.device), counted.cumsum(1).argmax(1)]
    return output_layer(model)(last) if padding is None else output.logits, last


def watched(model: Any) -> tuple[Any, list[torch.Tensor]]:
    """A private copy of the model, and the list to which its last layer adds each input."""
    # Only the head's few modules are copied. Their weights are the model's own.
    shared = {id(each): each for each in (*model.parameters(), *model.buffers(), model.config)}
    private = copy.deepcopy(model, shared | {id(model.base_model): copy.copy(model.base_model)})
    seen: list[torch.Tensor] = []
    output_layer(private).register_forward_pre_hook(lambda _, args: seen.append(*args))
    return private, seen


def cannot_batch(model: Any, ids: torch.Tensor) -> bool:
    """BART and T5 refuse a batch in which only some texts hold a literal end token."""
    end = model.config.eos_token_id if model.config.is_encoder_decoder else None
    return isinstance(end, int) and len((ids == end).sum(dim=1).unique()) > 1
