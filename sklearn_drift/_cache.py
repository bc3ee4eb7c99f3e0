"""Keeping results in the folder that ``memory`` names."""

import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from typing import Any

import joblib
import sklearn
from sklearn.utils.validation import check_memory

from ._identity import UNIDENTIFIED, identity
from ._images import image_files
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
    key = digest((name, data, __version__, sklearn.__version__))
    with _PREPARING:  # joblib empties a folder that it finds another thread setting up
        cached = memory.cache(_computed, ignore=["compute"])
        cached.check_call_in_cache(key, compute)
    return cached(key, compute)


def digest(data: Any) -> str:
    """Of the data, and of the image files that it names, which can change under their names."""
    files = list(_files_in(data))
    return joblib.hash((data, files) if files else data, coerce_mmap=True)


def _files_in(data: Any) -> Iterator[Any]:
    if is_dataclass(data):
        data = tuple(vars(data).values())
    yield from image_files(data)
    if isinstance(data, tuple):
        for part in data:
            yield from _files_in(part)


def _computed(key: str, compute: Callable[[], Any]) -> Any:
    return compute()
