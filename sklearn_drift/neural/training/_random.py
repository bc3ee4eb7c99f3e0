"""Random numbers that follow from a seed and leave torch's global generators alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch.nn import functional

_CPU = torch.device("cpu")
# torch's generators are shared by all threads, and Dask and joblib can fit in threads.
_GENERATORS = threading.RLock()


@contextmanager
def seeded(*key: int, device: torch.device = _CPU) -> Iterator[None]:
    """Make torch's random numbers a function of ``key``, then put its generators back."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    gpus = [device] if device.type == "cuda" else []
    with _GENERATORS, torch.random.fork_rng(gpus, device_type="cuda"):
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            torch.cuda.default_generators[gpu.index].manual_seed(seed)
        yield


def dropout(values: torch.Tensor, rate: float, training: bool) -> torch.Tensor:
    """Dropout that, on the CPU, spends 16 random bits on a value. torch's own is far slower."""
    if not training or rate == 0:
        return values
    if values.device.type != "cpu":
        return functional.dropout(values, rate)
    generator = np.random.SFC64(int(torch.randint(2**62, ())))
    bits = generator.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()]
    n_dropping = min(round(rate * 2**16), 2**16 - 1)
    scales = np.multiply(bits >= n_dropping, np.float32(2**16 / (2**16 - n_dropping)))
    return values * torch.from_numpy(scales).view(values.shape).to(values.dtype)
