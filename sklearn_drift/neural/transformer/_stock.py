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
    encoder = copy.copy(model.base_model)
    if encode is not None:
        encoder.forward = encode
    # Only the head's few modules are copied. Their weights are the model's own.
    shared = {id(each): each for each in (*model.parameters(), *model.buffers(), model.config)}
    private = copy.deepcopy(model, shared | {id(model.base_model): encoder})

    seen: list[torch.Tensor] = []
    output_layer(private).register_forward_pre_hook(lambda _, args: seen.append(*args))
    logits, hidden = private(**inputs, return_dict=True).logits, seen[0]
    if hidden.ndim == 3:  # a decoder scores every token, and keeps the last that is not padding
        counted = inputs["input_ids"] != model.config.get_text_config().pad_token_id
        last = counted.cumsum(dim=1).argmax(dim=1)
        hidden = hidden[torch.arange(len(hidden), device=hidden.device), last]
    return logits, hidden
