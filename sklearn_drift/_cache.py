"""Keeping results in the folder that ``memory`` names."""

import threading
from collections.abc import Callable
from typing import Any

from sklearn.utils.validation import check_memory

_PREPARING = threading.Lock()


def remembered(memory: Any, key: Callable[[], Any], compute: Callable[[], Any]) -> Any:
    """Return ``compute()``, or what it gave before for the same ``key()``."""
    if memory is None:
        return compute()
    name = key()
    with _PREPARING:  # joblib empties a folder that it finds another thread setting up
        cached = check_memory(memory).cache(_computed, ignore=["compute"])
        cached.check_call_in_cache(name, compute)
    return cached(name, compute)


def _computed(key: Any, compute: Callable[[], Any]) -> Any:
    return compute()
