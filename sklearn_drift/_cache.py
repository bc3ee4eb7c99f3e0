"""Keeping results: in the folder that ``memory`` names, and a model's latest in the process."""

import operator
import threading
import warnings
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import sklearn
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_memory

from . import __version__
from ._identity import identity

_PREPARING = threading.Lock()

_MOST_NUMBERS_KEPT = 4_000_000
_MOST_RESULTS_KEPT = 64
# Kept beside the models and not in them, since prediction changes nothing in a model.
_RECENT: WeakKeyDictionary[Any, tuple[list[Any], dict[str, np.ndarray]]] = WeakKeyDictionary()


def remembered(memory: Any, model: Any, data: Any, compute: Callable[[], Any]) -> Any:
    """Return ``compute()``, or what it gave before for the same model and data."""
    if memory is None:
        return compute()
    memory, name = check_memory(memory), identity(model)
    if name is None:
        warnings.warn(
            f"memory is not used for {type(model).__name__}: it holds something that cannot be "
            "pickled, so one version of it cannot be told from another.",
            stacklevel=2,
        )
        return compute()
    key = name, data, __version__, sklearn.__version__
    with _PREPARING:  # joblib empties a folder that it finds another thread setting up
        cached = memory.cache(_computed, ignore=["compute"])
        cached.check_call_in_cache(key, compute)
    return cached(key, compute)


def _computed(key: Any, compute: Callable[[], Any]) -> Any:
    return compute()


def recently_predicted(model: Any, X: Any, predict: Callable[[], Any]) -> np.ndarray:
    """Return ``predict()``, or what it lately gave for the same model and rows."""
    key, now = identity(X, files=False), _attributes(model)
    before, results = _RECENT.get(model, ([], {}))
    if len(before) != len(now) or not all(map(operator.is_, before, now)):
        results = {}  # it has been refitted, or a parameter has been set
    if key in results:
        return results[key]
    found = np.array(predict())
    if key is not None:
        older = list(results.items())[:_MOST_RESULTS_KEPT]
        sizes = np.cumsum([result.size for _, result in older])
        kept = dict(older[: np.searchsorted(sizes, _MOST_NUMBERS_KEPT)])
        _RECENT[model] = _attributes(model), {key: found} | kept
    return found


def _attributes(model: Any) -> list[Any]:
    """The parameters and the fitted attributes, of a model and of those within it."""
    params = model.get_params() if hasattr(model, "get_params") else {}
    parts = [model, *(each for each in params.values() if isinstance(each, BaseEstimator))]
    names = {name.rpartition("__")[2] for name in params}
    return [v for part in parts for n, v in vars(part).items() if n in names or n.endswith("_")]
