"""Run a frozen encoder once, and keep what heads read of it: the first and last states."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..._cache import remembered
from ..training import Examples, fingerprint
from ._stock import cannot_batch, run_stock


def encoded_once(model: Any, examples: Examples, batches: Iterable[Any], memory: Any) -> Examples:
    """Return the rows with states in place of tokens; or as they are, if the head reads more.

    ``batches`` yields some of the rows' numbers, and their inputs to the model.
    """
    key = None
    if memory is not None:
        described = {"class": type(model).__name__, "config": model.config.to_diff_dict()}
        rows = [replace(examples, targets={})]
        key = fingerprint(described, model.base_model.parameters(), rows)
    found = remembered(
        memory, "a frozen encoder", key, lambda: _encode_all(model, batches, len(examples))
    )
    if found is None:
        return examples
    lengths, constants = np.ones_like(examples.lengths), {"output_type": found[0]}
    return replace(examples, inputs=found[1], lengths=lengths, constants=constants)


def run_head(model: Any, ends: dict[str, Any]) -> tuple[torch.Tensor, torch.Tensor]:
    """Run the stock model with the stored states standing in for its encoder."""
    pooled = {name: ends[name] for name in ends.keys() & {"pooler_output"}}
    output = ends["output_type"](last_hidden_state=ends["end_states"], **pooled)
    inputs = {"input_ids": ends["end_ids"], "attention_mask": torch.ones_like(ends["end_ids"])}
    return run_stock(model, inputs, lambda *args, **kwargs: output)


@torch.no_grad()
def _encode_all(model: Any, batches: Iterable[Any], n_rows: int) -> tuple[type, Any] | None:
    stored: dict[str, Any] = {}
    for rows, inputs in batches:
        if cannot_batch(model, inputs["input_ids"]):
            return None
        logits, output = _logits_and_states(model, inputs)
        mask = inputs["attention_mask"]
        places = torch.column_stack([mask.argmax(dim=1), mask.cumsum(dim=1).argmax(dim=1)])
        picked = torch.arange(len(mask), device=mask.device)[:, None], places
        ends = {"end_ids": inputs["input_ids"][picked], "end_states": output[0][picked]}
        if getattr(output, "pooler_output", None) is not None:
            ends["pooler_output"] = output.pooler_output
        replayed, _ = run_head(model, ends | {"output_type": type(output)})
        if not torch.allclose(replayed, logits, atol=1e-4):
            return None  # this head reads more, such as the mean of all states
        for name, values in ends.items():
            found = values.cpu().numpy()
            if name not in stored:
                stored[name] = np.empty((n_rows, *found.shape[1:]), found.dtype)
            stored[name][rows] = found
    return type(output), stored


def _logits_and_states(model: Any, inputs: dict[str, torch.Tensor]) -> tuple[torch.Tensor, Any]:
    seen = []

    def encode(*args: Any, **kwargs: Any) -> Any:
        seen.append(model.base_model(*args, **kwargs))
        return seen[0]

    return run_stock(model, inputs, encode)[0], seen[0]
