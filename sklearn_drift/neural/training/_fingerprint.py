"""Telling one fit from another, in a way that holds across processes and machines."""

import hashlib
import json
from collections.abc import Iterable
from functools import partial
from inspect import getclosurevars, isfunction
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback

from ._batching import Examples, Sequences

_SIMPLE = bool | int | float | str | np.generic


def fingerprint(
    settings: dict[str, Any], weights: Iterable[torch.Tensor], data: Iterable[Examples]
) -> str:
    """A digest of the settings, starting weights, tokens and labels; not of offsets or weights."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=_describe).encode())
    arrays = [weight.detach().cpu().numpy() for weight in weights]
    for examples in data:
        if examples.targets:
            arrays.append(examples.targets["y"])
        for column in examples.inputs.values():
            assert isinstance(column, Sequences)
            arrays += [column.ids, column.lengths]
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def _describe(value: Any) -> Any:
    """A callback or a loss is known by its name and its simple settings."""
    if isinstance(value, np.generic | np.ndarray | torch.Tensor):
        return value.tolist()
    if isinstance(value, partial):
        return [value.func, _settings(dict(enumerate(value.args)) | value.keywords)]
    if isfunction(value):
        defaults = dict(enumerate(value.__defaults__ or ())) | (value.__kwdefaults__ or {})
        enclosed = getclosurevars(value).nonlocals
        simple = {name: each for name, each in enclosed.items() if isinstance(each, _SIMPLE)}
        return [value.__qualname__, _settings(defaults | simple)]
    if isinstance(value, Callback) or callable(value):
        return [type(value).__name__, _settings(getattr(value, "__dict__", {}))]
    return type(value).__name__


def _settings(attributes: dict[Any, Any]) -> dict[str, Any]:
    """Leave out writers, logs and what has been learned, which differ from run to run."""
    return {
        str(name): value
        for name, value in attributes.items()
        if not str(name).endswith("_")
        and (isinstance(value, _SIMPLE | partial) or isfunction(value) or _is_names(value))
    }


def _is_names(value: Any) -> bool:
    return isinstance(value, list | tuple) and {type(each) for each in value} == {str}
