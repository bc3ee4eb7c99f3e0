"""The check that a module computes what a stock model does. Every copy and export passes it."""

import copy
from typing import Any

import numpy as np
import torch

from ._module import TransformerModule
from ._tokenize import tokenize

# Their lengths differ, so that a batch of them is padded.
_TEXTS = ["The old house is not big.", "Is the train in the station, or did it leave at 9?", "No"]
_LONGEST_PROBE = 4096  # words
# As shares of the largest logit. A GPU may round to TF32, and half precision rounds far more.
_EXACT, _ON_GPU, _HALF = 1e-3, 2e-2, 0.15


def disagreement(
    module: TransformerModule, model: Any, tokenizer: Any, outputs: list[int]
) -> str | None:
    """Say how they differ, if they do. ``outputs`` is the model's for each of the module's."""
    tokenizer = copy.deepcopy(tokenizer)  # a call changes its settings
    options = {"truncation": True, "max_length": module.max_length}
    if module.reads_chats and tokenizer.chat_template != module.tokenizer.chat_template:
        return "they have different chat templates"
    marked = f"A {tokenizer.sep_token or tokenizer.eos_token} naïve  CAT"
    long = f"{_TEXTS[0]} {'car ' * min(module.max_length, _LONGEST_PROBE)}{_TEXTS[1]}"
    for row in ([marked], [long], _TEXTS[:2], [long, marked]):
        ours: Any = tokenize(module.tokenizer, np.array([row], object), module.max_length).inputs
        theirs = tokenizer(*row, **options)
        if any(ours[name].ids.tolist() != theirs.get(name) for name in ours):
            return f"they split {' '.join(row)!r:.50} into different tokens"

    found = _module_logits(module)
    inputs = [tokenizer(text, return_tensors="pt", **options) for text in _TEXTS]
    expected = _stock_logits(model, inputs)[:, outputs]
    error = float((found - expected).abs().max())
    if not error <= _tolerance(module, model) * max(float(expected.abs().max()), 1):
        return f"their logits differ by {error:.2g}"
    return None


@torch.no_grad()
def _module_logits(module: TransformerModule) -> torch.Tensor:
    texts = np.array(_TEXTS, object)[:, None]
    ordered = tokenize(module.tokenizer, texts, module.max_length).by_length()
    batches = module.prediction(ordered, len(texts), "fp32", module.model.device).batches
    return torch.cat([logits for logits, _ in batches]).cpu()[np.argsort(ordered.rows)]


@torch.no_grad()
def _stock_logits(model: Any, inputs: list[Any]) -> torch.Tensor:
    """One row at a time, as a model with no padding token needs. Its mode is left as it was."""
    modes = {layer: layer.training for layer in model.modules()}
    try:
        model.eval()
        rows = [model(**row.to(model.device), return_dict=True).logits for row in inputs]
    finally:
        for layer, mode in modes.items():
            layer.training = mode
    return torch.cat(rows).float().cpu()


def _tolerance(module: TransformerModule, model: Any) -> float:
    # accelerate keeps the original forward when it wraps a model in mixed precision.
    if model.dtype.itemsize < 4 or hasattr(model, "_original_forward"):
        return _HALF
    return _EXACT if model.device.type == module.model.device.type == "cpu" else _ON_GPU
