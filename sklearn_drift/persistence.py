"""The one function that this library's pickles name. It can never move or be renamed."""

import inspect
from pkgutil import resolve_name
from typing import Any

__all__ = ["FORMAT_VERSION", "restore"]

FORMAT_VERSION = 5


def restore(kind: str | type, format_version: int) -> Any:
    """Make the blank object that :mod:`pickle` then fills. There is no need to call it.

    Parameters
    ----------
    kind : str or type
        The public path of one of this library's classes, or a user's subclass.
    format_version : int
        The format in which the object was stored.
    """
    if format_version > FORMAT_VERSION:
        raise ValueError(
            f"This model was stored in format {format_version}, and this release of sklearn_drift "
            f"reads formats up to {FORMAT_VERSION}. Upgrade sklearn_drift to load it."
        )
    cls = resolve_name(kind) if isinstance(kind, str) else kind
    blank = object.__new__(cls)
    # A parameter that is newer than the pickle takes its default, in a user's subclass too.
    ours = [base for base in cls.__mro__ if base.__module__.startswith("sklearn_drift.")]
    for base in (*ours[:1], cls):
        for name, parameter in inspect.signature(base).parameters.items():
            if parameter.default is not parameter.empty:
                vars(blank)[name] = parameter.default
    if format_version < FORMAT_VERSION:
        blank._stored_format = format_version  # tells __setstate__ which migrations to run
    return blank
