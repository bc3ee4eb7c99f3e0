"""Keeping results in the folder that ``memory`` names."""

import threading
import warnings
from collections.abc import Callable
from typing import Any

import joblib
import sklearn
from sklearn.utils.validation import check_memory

from ._identity import UNIDENTIFIED, identity
from ._version import __version__

_PREPARING = threading.Lock()


def remembered(memory: Any, model: Any, data: Any, compute: Callable[[], Any]) -> Any:
    """Return ``compute()``, or what it gave before for the same model and data."""
    if memory is None:
        return compute()
    memory, name = check_memory(memory), identity(model)
    if name is None:
        warnings.warn(f"memory is not used for a model: {UNIDENTIFIED}.", stacklevel=2)
        return compute()
    # Given the data itself, joblib would hash it twice, and write its repr into the folder.
    key = joblib.hash((name, data, __version__, sklearn.__version__), coerce_mmap=True)
    with _PREPARING:  # joblib empties a folder that it finds another thread setting up
        cached = memory.cache(_computed, ignore=["compute"])
        cached.check_call_in_cache(key, compute)
    return cached(key, compute)


def _computed(key: str, compute: Callable[[], Any]) -> Any:
    return compute()
