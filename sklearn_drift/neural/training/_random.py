"""Random numbers that follow from a seed and leave torch's global generators alone."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch

_CPU = torch.device("cpu")
# torch's generators are shared by all threads, and Dask and joblib can fit in threads.
_GENERATORS = threading.RLock()


@contextmanager
def seeded(*key: int, device: torch.device = _CPU) -> Iterator[None]:
    """Make torch's random numbers a function of ``key``, then put its generators back."""
    seed = int(np.random.SeedSequence(key).generate_state(1)[0])
    gpus = [] if device.type == "cpu" else [device]
    with _GENERATORS, torch.random.fork_rng(gpus, device_type=device.type if gpus else "cuda"):
        torch.default_generator.manual_seed(seed)
        if device.type == "cuda":
            torch.cuda.default_generators[device.index].manual_seed(seed)
        elif gpus:
            torch.get_device_module(device).manual_seed(seed)
        yield
