"""Which device to use, and in what precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

_PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: Any) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(name)
    except (RuntimeError, TypeError):
        raise ValueError(f'device must be "auto", "cpu", "cuda" or such, not {name!r}.') from None
    if device.type == "cpu":
        return device
    backend = getattr(torch, device.type, None)
    n_found = backend.device_count() if backend and backend.is_available() else 0
    if (device.index or 0) >= n_found:
        raise ValueError(
            f"device={name!r} needs a GPU, and torch {torch.__version__} finds {n_found} of that "
            'kind. Use device="auto" or "cpu", or install a build of torch for your GPU.'
        )
    if device.type == "cuda" and device.index is None:
        launched_as = int(os.environ.get("LOCAL_RANK", torch.cuda.current_device()))
        return torch.device("cuda", launched_as % n_found)
    return device


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The type of matrix products in training. Weights, offsets and the loss are always fp32."""
    if precision == "auto":
        if device.type != "cuda":
            return torch.float32
        native_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native_bf16 else torch.float16
    if precision not in _PRECISIONS:
        raise ValueError(f"precision must be one of {['auto', *_PRECISIONS]}, not {precision!r}.")
    return _PRECISIONS[precision]


@contextmanager
def explaining_out_of_memory(batch_size: int, max_length: int) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            f"The GPU ran out of memory. Lower batch_size (now {batch_size}) and raise "
            "gradient_accumulation_steps to match, or lower max_length "
            f"(now {max_length}). torch said: {error}"
        ) from error
