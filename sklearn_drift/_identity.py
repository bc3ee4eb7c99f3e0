"""A digest of all that a model's results depend on, so that a cache never returns stale ones.

Pickle knows a function or a class by its name, and a file by its path. Here the user's own code
counts by what it does and reads, and a file by what it holds.
"""

import dis
import functools
import hashlib
import inspect
import io
import logging
import os
import pickle
import re
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import CodeType, FunctionType, ModuleType, SimpleNamespace
from typing import Any

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_OUTPUT_SETTINGS = ("memory", "checkpoint_dir")
_CONSTANTS = ("LOAD_CONST", "LOAD_SMALL_INT")
_ADDING = ("append", "add", "extend", "write")


def identity(value: Any, *, files: bool = True, by_name: Iterable[type] = ()) -> str | None:
    """Return the digest, or None if some part of ``value`` cannot be identified.

    With ``files``, a setting that names a file, a folder or a Hub model counts by its content.
    """
    digest = hashlib.sha256()
    try:
        _Describer(digest, files, set(by_name)).dump(value)
    except (pickle.PicklingError, TypeError, ValueError, RuntimeError, AttributeError, OSError):
        return None
    return digest.hexdigest()


def is_users(module: str | None) -> bool:
    """Whether a module is the user's, whose code can change under the same names."""
    name = module or ""
    if name.partition(".")[0] in {"sklearn_drift", *sys.builtin_module_names}:
        return False
    path = getattr(sys.modules.get(name), "__file__", None) or ""
    return not (path.startswith(_STANDARD_LIBRARY) or re.search("(site|dist)-packages", path))


class _Describer(pickle.Pickler):
    def __init__(self, digest: Any, files: bool, described: set[Any]) -> None:
        super().__init__(SimpleNamespace(write=digest.update), protocol=4)
        self.fast = True  # else the bytes depend on which equal strings are one object
        self.files, self.described = files, described

    def persistent_id(self, value: Any) -> Any:
        """Return what stands for ``value``, or None to pickle it as usual."""
        if isinstance(value, FunctionType | type):
            name = f"{value.__module__}.{value.__qualname__}"
            if value in self.described or not (is_users(value.__module__) or "<locals>" in name):
                return name
            self.described.add(value)
            return self._class(value) if isinstance(value, type) else self._function(value)
        if hasattr(type(value), "cache_info"):  # a function under functools.cache
            return [value.__wrapped__]
        if isinstance(value, CodeType):
            return value.co_code, value.co_consts, value.co_names
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, io.IOBase | logging.Logger) or type(value).__name__.endswith("Writer"):
            return "a log"
        if hasattr(type(value), "data_ptr"):  # a tensor's pickle holds its address
            return value.detach().cpu().double().numpy(), str(value.dtype)
        if self.files and hasattr(type(value), "get_params"):
            sources = _files(vars(value)), _revision(value)
            return (*value.__reduce_ex__(4)[:3], sources)
        return None

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        code = function.__code__
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        variables = dict(zip(code.co_freevars, cells, strict=True))
        read, written = _names_used(code)
        if is_users(function.__module__):
            variables |= {n: v for n, v in function.__globals__.items() if n in read}
        variables = {name: variables[name] for name in sorted(variables.keys() - written)}
        for name, value in list(variables.items()):
            if isinstance(value, ModuleType) and is_users(value.__name__):
                variables[name] = [vars(value).get(each) for each in sorted(read - written)]
        texts = [*code.co_consts, *(function.__defaults__ or ())]
        files = _files(variables | dict(enumerate(texts))) if self.files else None
        return code, function.__defaults__, function.__kwdefaults__, variables, files

    def _class(self, cls: type) -> tuple[Any, ...]:
        members = {}
        for name, member in vars(cls).items():
            if name.startswith("__annotate"):  # Python 3.14's own, which sees the class's counters
                continue
            member = getattr(member, "__func__", getattr(member, "fget", member))
            if inspect.isfunction(member) or not (
                name.startswith(("__", "_abc_")) or hasattr(type(member), "__get__")
            ):
                members[name] = member
        methods = filter(inspect.isfunction, members.values())
        counters = set().union(*(_names_used(method.__code__)[1] for method in methods))
        kept = {name: member for name, member in members.items() if name not in counters}
        return cls.__qualname__, cls.__bases__, kept, self.files and _files(kept)


def _files(settings: dict[Any, Any]) -> list[str]:
    paths = [
        Path(os.path.expanduser(value))
        for name, value in settings.items()
        if isinstance(value, str | os.PathLike) and name not in _OUTPUT_SETTINGS
    ]
    named = [path for path in paths if path.name.strip(".") and os.path.exists(path)]
    files = [f for path in named for f in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return [_content(file.resolve(), _version(file)) for file in files if file.is_file()]


def _names_used(code: CodeType) -> tuple[set[str], set[str]]:
    """The names that code uses, and those that it writes to, which are counters and logs."""
    steps = list(dis.get_instructions(code))
    read, written = set(code.co_names), set()
    for step, following, third in zip(steps, steps[1:], [*steps[2:], steps[-1]], strict=False):
        adds = following.opname.endswith(("ATTR", "METHOD")) and following.argval in _ADDING
        counts_in_it = following.opname in _CONSTANTS and (third.opname, third.arg) == ("COPY", 2)
        stores = step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
        if isinstance(step.argval, str) and (stores or adds or counts_in_it):
            written.add(step.argval)
    for inner in filter(inspect.iscode, code.co_consts):
        inner_read, inner_written = _names_used(inner)
        read, written = read | inner_read, written | inner_written
    return read, written


def _revision(estimator: Any) -> Any:
    """The commit of the Hub model that one of our estimators would load, or its folder's files."""
    name = getattr(type(estimator), "_pretrained_source", lambda _: None)(estimator)
    if not isinstance(name, str):
        return None
    if os.path.exists(os.path.expanduser(name)):  # an adapter's base model is in no setting
        return _files({"source": name})
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json")).parent.name


def _version(file: Path) -> tuple[int, ...]:
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@functools.lru_cache(maxsize=256)
def _content(file: Path, version: tuple[int, ...]) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
