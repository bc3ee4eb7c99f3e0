"""Linear layers for prediction on the CPU, in each precision.

Each stands for one or more layers that read the same input, which has a row for each token, and
returns their outputs side by side.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn
from torch.backends import mkl, mkldnn
from torch.nn import functional

Product = Callable[[Tensor], Tensor]

ROUND_TOKENS = 16  # a batch is filled up to a multiple of this, so that it has few shapes
_FEWEST_FOR_CONVOLUTION = 256  # tokens; oneDNN rearranges the weights at each call
# Adding this to a float32 rounds it to an integer, which is then the sum's lowest byte.
_ROUNDER = 1.5 * 2**23
_LEAST_GELU, _GELU_ZERO = -0.17, -96  # GELU is never lower, so most integers go to what is above 0


class Fp32Product:
    """A 1x1 convolution, which torch gives to oneDNN. ``linear`` uses MKL, slow on AMD's CPUs."""

    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        self.layers = layers

    def __call__(self, values: Tensor) -> Tensor:
        # Without oneDNN a convolution is many times slower, and without MKL it gains nothing.
        gains = mkldnn.is_available() and mkldnn.enabled and mkl.is_available()
        is_large = len(values) >= _FEWEST_FOR_CONVOLUTION
        multiply = _convolve if gains and is_large else functional.linear
        found = [multiply(values, each.weight, each.bias) for each in self.layers]
        return torch.cat(found, dim=1) if len(found) > 1 else found[0]


class Bf16Product:
    def __init__(self, layers: Sequence[nn.Linear]) -> None:
        self.weight, self.bias = (part.bfloat16() for part in _joined(layers))

    def __call__(self, values: Tensor) -> Tensor:
        return functional.linear(values.bfloat16(), self.weight, self.bias)


class Int8Product:
    """Dynamic quantization, with a scale for each token and for each output.

    A layer norm gives a few features that are far larger than the rest, and would set every token's
    scale. Given an ``example`` of the input, part of their size moves into the weights, as in
    SmoothQuant (Xiao et al., 2023). With no example, a call overwrites its input.
    """

    def __init__(
        self, layers: Sequence[nn.Linear], example: Tensor | None = None, follows_gelu: bool = False
    ) -> None:
        weight, self.bias = _joined(layers)
        self.smoothing, self.follows_gelu = None, follows_gelu
        if example is not None:
            sizes = example.norm(dim=0)
            self.smoothing = (sizes.median() / sizes).nan_to_num(1).clamp(0.01, 1).sqrt()
            weight /= self.smoothing
        weight, scales = _quantize(weight)
        self.weight, self.scales = weight.T, scales[:, 0]
        self.zero_shift = -_GELU_ZERO * follows_gelu * weight.sum(dim=1) * self.scales

    def __call__(self, values: Tensor) -> Tensor:
        smoothed = values if self.smoothing is None else values * self.smoothing
        values, scales = _quantize(smoothed, self.follows_gelu)
        sums = torch._int_mm(values, self.weight)  # torch has no public integer product
        found = sums.view(torch.float32).copy_(sums)
        torch.addcmul(self.zero_shift, found, self.scales, out=found)
        return torch.addcmul(self.bias, found, scales, out=found)


def _convolve(values: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    # On one thread, torch uses oneDNN only for a batch of 16 images or more.
    images = values.view(ROUND_TOKENS, -1, 1, values.shape[1]).permute(0, 3, 1, 2)
    found = functional.conv2d(images, weight[:, None, None].permute(0, 3, 1, 2), bias)
    return found.permute(0, 2, 3, 1).flatten(0, 2)


def _quantize(values: Tensor, follows_gelu: bool = False) -> tuple[Tensor, Tensor]:
    """Return the rows in integers from -127 to 127, and their scales. ``values`` is overwritten."""
    zero, highest = _GELU_ZERO * follows_gelu, values.amax(1, keepdim=True)
    if follows_gelu:
        scales = highest.div_(127 - zero).clamp_(min=_LEAST_GELU / (-127 - zero))
    else:  # a second reduction is faster than abs(), and far faster than aminmax()
        scales = highest.maximum(-values.amin(1, keepdim=True)).div_(127).clamp_(min=1e-30)
    rounder = values.new_full(values.shape[1:], _ROUNDER + zero)  # a scalar is not vectorised
    torch.addcmul(rounder, values, scales.reciprocal(), out=values)
    return values.view(torch.int32).to(torch.int8), scales


def _joined(layers: Sequence[nn.Linear]) -> tuple[Tensor, Tensor]:
    return torch.cat([each.weight for each in layers]), torch.cat([each.bias for each in layers])
