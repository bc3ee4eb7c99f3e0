"""Which device to use, and in what precision."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import torch
from torch.backends import cudnn, mkldnn

HALF_TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
# MiniLM's width. In narrower models, most of a step is not matrix products.
_NARROWEST_FOR_BF16 = 384
# The values of ONEDNN_MAX_CPU_ISA that keep oneDNN from each feature.
_BELOW_VNNI = {"SSE41", "AVX", "AVX2", "AVX2_VNNI", "AVX2_VNNI_2", "AVX512_CORE"}
_CAPS = {"avx512_vnni": _BELOW_VNNI, "avx512_bf16": _BELOW_VNNI | {"AVX512_CORE_VNNI"}}
_SWITCHING = threading.Lock()
_SWITCHED_OFF: list[tuple[bool, bool]] = []  # a stack: the last thread out undoes the first one in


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


def check_precisions(training: Any, prediction: Any) -> None:
    if training not in (known := ["auto", "fp32", *HALF_TYPES]):
        raise ValueError(f"precision must be one of {known}, not {training!r}.")
    if prediction not in (known := ["fp32", "bf16", "int8"]):
        raise ValueError(f"predict_precision must be one of {known}, not {prediction!r}.")


def automatic_precision(device: torch.device, width: int, safe: tuple[str, ...]) -> str:
    """That of the matrix products in training. ``safe`` has the half precisions to choose from."""
    half = "bf16" if has_bf16(device) else "fp16"
    is_faster = device.type == "cuda" or (half == "bf16" and width >= _NARROWEST_FOR_BF16)
    return half if is_faster and half in safe else "fp32"


def has_bf16(device: torch.device) -> bool:
    """Whether the hardware multiplies bf16 itself. Emulating it is slower than fp32."""
    if device.type == "cuda":
        with torch.cuda.device(device):
            return torch.cuda.is_bf16_supported(including_emulation=False)
    # CPUs with AMX have this extension too.
    return device.type == "cpu" and _onednn_uses("avx512_bf16")


def has_int8(device: torch.device) -> bool:
    """Whether torch has a fast, exact int8 product here. Without VNNI it is slow, or saturates."""
    return device.type == "cpu" and _onednn_uses("avx512_vnni")


def _onednn_uses(feature: str) -> bool:
    cap = os.environ.get("ONEDNN_MAX_CPU_ISA") or os.environ.get("DNNL_MAX_CPU_ISA", "")
    is_allowed = mkldnn.is_available() and mkldnn.enabled and cap.upper() not in _CAPS[feature]
    return bool(is_allowed and cpu_features().get(feature))


def cpu_features() -> Mapping[str, Any]:
    """Empty for the releases of torch that cannot tell."""
    return torch.cpu.get_capabilities() if hasattr(torch.cpu, "get_capabilities") else {}


@contextmanager
def chosen_kernels(device: torch.device) -> Iterator[None]:
    """Keep two of cuDNN's defaults off while any thread is running one of our models.

    Its attention builds a plan for each new shape of batch, and we have over a hundred. Its LSTMs
    round their fp32 inputs to TF32. Both switches belong to the whole process.
    """
    if device.type != "cuda":
        yield
        return
    with _SWITCHING:
        _SWITCHED_OFF.append((torch.backends.cuda.cudnn_sdp_enabled(), _has_default_tf32()))
        _switch_cudnn(*_SWITCHED_OFF[-1], on=False)
    try:
        yield
    finally:
        with _SWITCHING:
            _switch_cudnn(*_SWITCHED_OFF.pop(), on=True)


def _switch_cudnn(attention: bool, tf32: bool, on: bool) -> None:
    if attention:
        torch.backends.cuda.enable_cudnn_sdp(on)
    if tf32:  # cudnn.rnn.fp32_precision would make cudnn.flags() raise in other code
        cudnn.allow_tf32 = on


def _has_default_tf32() -> bool:
    """False too if the program has set ``fp32_precision``, which is then left as it is."""
    try:
        return cudnn.allow_tf32 and getattr(cudnn, "fp32_precision", "none") == "none"
    except RuntimeError:
        return False


@contextmanager
def explaining_out_of_memory(batch_size: int, size: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise torch.OutOfMemoryError(
            f"The GPU ran out of memory. Lower batch_size (now {batch_size}) and raise "
            f"gradient_accumulation_steps to match, or lower {size}. torch said: {error}"
        ) from error
