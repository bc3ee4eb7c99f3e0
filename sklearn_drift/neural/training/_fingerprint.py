"""Telling one fit from another, in a way that holds across processes and machines.

``fingerprint`` names a run's folder, and so can never change. ``callbacks_identity`` tells apart
the runs that share a name.
"""

import hashlib
import json
import sys
from collections.abc import Iterable
from functools import partial
from inspect import getclosurevars, getsource, isfunction
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Callback

from ..._identity import identity, is_users, named_globals
from ._batching import Examples, Inputs
from ._callbacks import unnamed
from ._option_rows import OptionRows

_SIMPLE = bool | int | float | str | np.generic


def fingerprint(
    settings: dict[str, Any], weights: Iterable[torch.Tensor], data: Iterable[Examples]
) -> str:
    """A digest of the settings, starting weights, inputs and labels; not of offsets or weights."""
    digest = hashlib.sha256(json.dumps(settings, sort_keys=True, default=_describe).encode())
    arrays = [weight.detach().cpu().numpy() for weight in weights]
    for examples in data:
        if examples.targets:
            arrays.append(examples.targets["y"])
        if isinstance(examples, OptionRows):
            arrays.append(examples.entries)
        for column in examples.sequences().inputs.values():
            assert isinstance(column, Inputs)
            arrays += column.identity()
    for array in arrays:
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()[:16]


def callbacks_identity(callbacks: list[Any]) -> str | None:
    """A digest of the callbacks' code and settings; None if they cannot be identified."""
    instances = list(map(unnamed, callbacks))
    own = [cls for each in instances for cls in type(each).__mro__ if is_users(cls.__module__)]
    settings = [
        {n: value for n, value in vars(each).items() if not n.endswith("_") and n != "sink"}
        for each in instances
    ]
    return identity([list(map(_class, own)), settings], files=False, by_name=own)


def _class(cls: type) -> Any:
    """Callbacks often keep logs on their class, so a class counts as it was written."""
    members = {name: each for name, each in vars(cls).items() if not name.startswith("__")}
    try:
        source = getsource(cls)
        variables = named_globals(source, vars(sys.modules[cls.__module__]))
    except (OSError, TypeError, SyntaxError):  # as in a notebook
        return {n: v for n, v in members.items() if isfunction(v) or isinstance(v, _SIMPLE | tuple)}
    return source, variables, {name: members[name] for name in members if hasattr(Callback, name)}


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
