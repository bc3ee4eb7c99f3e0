"""An encoder's products in the precision that was asked for, or in the fastest that there is.

What is remembered of a model is kept here and not in it, so no pickle, copy or export holds it.
"""

import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary, WeakSet

import numpy as np
import torch
from torch import Tensor, nn

from ..training import Examples, automatic_precision, has_int8
from ._anatomy import Encoder, Layer
from ._prediction import Products, predict_unpadded
from ._products import Bf16Product, Fp32Product, Int8Product

# The outliers are the same features in any text. A fixed one keeps rows independent of each other.
_EXAMPLE_TEXT = (
    "The old bridge was closed in 1987, so we took a ferry across the river. Nobody on board had "
    "a ticket! Why would anyone, on such a cold and windy morning, have cared about that?"
)


class _Rounded(NamedTuple):
    precision: str
    sample: Tensor  # of the weights that were rounded
    products: list[Products]


_ROUNDED: WeakKeyDictionary[nn.Module, _Rounded] = WeakKeyDictionary()
_WARNED_OF: WeakSet[nn.Module] = WeakSet()
_LOCK = threading.Lock()


def int8_or_fastest(
    module: Any, encoder: Encoder | None, is_encoded: bool, device: torch.device
) -> str:
    """Where int8 would gain nothing, say so once for each fitted model."""
    fastest = automatic_precision(device, module.width, module.half_precisions)
    if is_encoded:
        need, fastest = "memory=None, since the cache holds a frozen encoder's exact states", "fp32"
    elif not has_int8(device):
        need = "a CPU with AVX-512 VNNI, a oneDNN that may use it, and torch.cpu.get_capabilities"
    elif encoder is None:
        need = "a stock BERT, RoBERTa, XLM-R, CamemBERT, ELECTRA or DistilBERT"
    else:
        return "int8"
    with _LOCK:
        is_first = module not in _WARNED_OF
        _WARNED_OF.add(module)
    if is_first:
        warnings.warn(
            f'predict_precision="int8" needs {need}. This model predicts in {fastest} instead.',
            stacklevel=8,
        )
    return fastest


def products_of(
    encoder: Encoder, precision: str, encode: Callable[[np.ndarray], Examples]
) -> list[Products]:
    """Those of every layer but the last. Rounding the weights takes longer than a short text."""
    if precision == "fp32":
        return _alike(encoder, Fp32Product)
    sample = _sample(encoder)
    with _LOCK:
        kept = _ROUNDED.get(encoder.embeddings)
        if kept is None or kept.precision != precision or not torch.equal(kept.sample, sample):
            found = _int8(encoder, encode) if precision == "int8" else _alike(encoder, Bf16Product)
            kept = _ROUNDED[encoder.embeddings] = _Rounded(precision, sample, found)
    return kept.products


def _groups(layer: Layer) -> list[tuple[nn.Linear, ...]]:
    """The linear modules behind each of a layer's ``Products``."""
    modules = layer.linear_modules()
    return [modules[:3], *((each,) for each in modules[3:])]


def _alike(encoder: Encoder, kind: Any) -> list[Products]:
    return [Products(*map(kind, _groups(layer))) for layer in encoder.layers[:-1]]


class _Recording(Fp32Product):
    def __call__(self, values: Tensor) -> Tensor:
        self.example = values.clone()
        return super().__call__(values)


@torch.autocast("cpu", enabled=False)
def _int8(encoder: Encoder, encode: Callable[[np.ndarray], Examples]) -> list[Products]:
    recorded: list[Any] = _alike(encoder, _Recording)
    list(predict_unpadded(encoder, recorded, encode(np.array([[_EXAMPLE_TEXT]], dtype=object))))
    return [
        Products(
            Int8Product(each.query_key_value.layers, each.query_key_value.example),
            Int8Product(each.attention_output.layers),
            Int8Product(each.widen.layers, each.widen.example),
            Int8Product(each.narrow.layers, follows_gelu=layer.has_gelu),
        )
        for each, layer in zip(recorded, encoder.layers, strict=False)
    ]


def _sample(encoder: Encoder) -> Tensor:
    """The biases, and each matrix's diagonals, which training, loading or pruning would change."""
    parts = []
    for layer in encoder.layers:
        for each in layer.linear_modules():
            parts += [each.bias, each.weight.flatten()[:: min(each.weight.shape) + 1]]
    return torch.cat(parts)
