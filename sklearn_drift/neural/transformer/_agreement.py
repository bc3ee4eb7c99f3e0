"""The check that a module computes what a stock model does. Every copy and export passes it."""

import copy
from typing import Any

import numpy as np
import torch

from ..training import Examples
from ._module import TransformerModule

# As shares of the largest logit. A GPU may round to TF32, and half precision rounds far more.
_EXACT, _ON_GPU, _HALF = 1e-3, 2e-2, 0.15


def disagreement(
    module: TransformerModule, model: Any, preprocessor: Any, outputs: list[int]
) -> str | None:
    """Say how they differ, if they do. ``outputs`` is the model's for each of the module's."""
    preprocessor = copy.deepcopy(preprocessor)  # a call changes a tokenizer's settings
    if difference := module.reads_otherwise(preprocessor):
        return difference
    ours, theirs = module.probes(preprocessor)
    found = _module_logits(module, ours.by_length())
    expected = _stock_logits(model, theirs)[:, outputs]
    error = float((found - expected).abs().max())
    if not error <= _tolerance(module, model) * max(float(expected.abs().max()), 1):
        return f"their logits differ by {error:.2g}"
    return None


@torch.no_grad()
def _module_logits(module: TransformerModule, ordered: Examples) -> torch.Tensor:
    batches = module.prediction(ordered, len(ordered), "fp32", module.model.device).batches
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
