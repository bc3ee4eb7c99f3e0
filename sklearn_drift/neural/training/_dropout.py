"""Dropout that, on the CPU, spends 16 random bits on a value. torch's own is far slower."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

_SAME_WIDTH = {2: torch.int16, 4: torch.int32, 8: torch.int64}


def dropout(values: Tensor, rate: float, training: bool) -> Tensor:
    if not training or rate == 0:
        return values
    if not values.is_cpu:
        return functional.dropout(values, rate)
    return values * _scales(values.shape, values.dtype, rate)


def add_dropped(residual: Tensor, values: Tensor, rate: float) -> Tensor:
    """``residual + dropout(values)``, in one pass over the memory."""
    if rate == 0 or not values.is_cpu:
        return residual + dropout(values, rate, training=True)
    scales = _scales(values.shape, residual.dtype, rate)
    return _AddScaled.apply(residual, values.to(residual.dtype), scales)


class _AddScaled(torch.autograd.Function):
    """``addcmul``, whose own gradient takes a needless second pass."""

    @staticmethod
    def forward(context: Any, residual: Tensor, values: Tensor, scales: Tensor) -> Tensor:
        context.save_for_backward(scales)
        return torch.addcmul(residual, values, scales)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        return gradient, gradient * context.saved_tensors[0], None


def _scales(shape: torch.Size, dtype: torch.dtype, rate: float) -> Tensor:
    """0 for a value that is dropped, and ``1 / (1 - rate)`` for one that is kept."""
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    bits = generator.random_raw(shape.numel() // 4 + 1).view(np.uint16)[: shape.numel()]
    n_dropping = min(round(rate * 2**16), 2**16 - 1)
    # numpy has no bf16, so it multiplies the integer that has the same bits as the scale.
    scale = torch.tensor(2**16 / (2**16 - n_dropping), dtype=dtype)
    pattern = scale.view(_SAME_WIDTH[dtype.itemsize]).numpy()
    return torch.from_numpy(np.multiply(bits >= n_dropping, pattern)).view(dtype).view(shape)
