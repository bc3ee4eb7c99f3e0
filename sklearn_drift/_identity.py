"""A digest of all that a model's results depend on, so that a cache never returns stale ones.

Pickle knows a function or a class by its name, and a file by its path. This digest includes the
source of user-defined functions, the variables that they name, and the content of files.
"""

import ast
import functools
import hashlib
import inspect
import linecache
import logging
import os
import pickle
import re
import symtable
import sys
import sysconfig
import time
from collections.abc import Iterable
from dataclasses import is_dataclass
from pathlib import Path
from textwrap import indent
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_OUTPUT_SETTINGS = ("memory", "checkpoint_dir")
_STARTED = time.time()
UNIDENTIFIED = (
    "it holds an object that cannot be pickled, or a function that has no source file, was edited "
    "during this run, imports a module, reads the environment, or is one of two lambdas on a line"
)


def identity(value: Any, *, files: bool = True, by_name: Iterable[type] = ()) -> str | None:
    """Return the digest, or None if some part of ``value`` cannot be identified.

    With ``files``, a setting that names a file, a folder or a Hub model counts by its content.
    """
    digest = hashlib.sha256()
    try:
        _Describer(digest, files, set(by_name)).dump(value)
    except Exception:  # an object's own __reduce__ may raise anything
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
            if isinstance(value, type):
                return value.__qualname__, value.__bases__, self._members(value)
            return self._function(value)
        if isinstance(value, ModuleType):
            if value in self.described or not is_users(value.__name__):
                return value.__name__
            self.described.add(value)
            return self._members(value)
        if hasattr(type(value), "cache_info"):  # a function under functools.cache
            return [value.__wrapped__]
        if isinstance(value, staticmethod | classmethod | property | functools.cached_property):
            return [getattr(value, part, None) for part in ("__func__", "fget", "func")]
        if isinstance(value, set | frozenset):
            return sorted(value, key=repr)
        if isinstance(value, logging.Logger):
            return "a logger"
        if hasattr(type(value), "data_ptr"):  # a tensor's pickle holds its address
            return value.detach().cpu().double().numpy(), str(value.dtype)
        if self.files and hasattr(type(value), "get_params"):
            sources = _files(vars(value)), _revision(value)
            return (*value.__reduce_ex__(4)[:3], sources)
        return None

    def _function(self, function: FunctionType) -> tuple[Any, ...]:
        source, defaults = _source(function), function.__defaults__ or ()
        cells = [cell.cell_contents for cell in function.__closure__ or ()]
        namespace = function.__globals__
        variables = named_globals(source, namespace) if is_users(namespace.get("__name__")) else {}
        texts = re.findall(r"""(?<=["'])[^"'\n]+(?=["'])""", source)
        files = self.files and _files(variables | dict(enumerate([*cells, *texts, *defaults])))
        spare = [None] * len(texts)  # part of the digest of every stored run
        return source, defaults, function.__kwdefaults__, cells, variables, spare, files

    def _members(self, owner: type | ModuleType) -> tuple[Any, ...]:
        """The user's own methods, constants and variables, without those that Python adds."""
        members = {
            name: member
            for name, member in vars(owner).items()
            if not re.match(r"_abc_|__annotate|set_\w+_request$", name)
            and (not name.startswith("__") or _is_written(member, owner))
        }
        return members, self.files and _files(members)


def _is_written(member: Any, owner: Any) -> bool:
    """Whether a special member is a function, and not one that a dataclass made from its fields."""
    if not inspect.isfunction(member):
        return False
    return not (is_dataclass(owner) and inspect.unwrap(member).__code__.co_filename == "<string>")


def _source(function: FunctionType) -> str:
    """Raise OSError if the source is unavailable, or may not be that of the running function."""
    code = function.__code__
    if os.path.isfile(code.co_filename) and os.path.getmtime(code.co_filename) > _STARTED:
        raise OSError("The file may have been edited since it was imported.")
    source = inspect.getsource(code)
    if re.search(r"\b(environ|getenv)\b", source):
        raise OSError("What a function reads from the environment is known only once it has run.")
    if code.co_name != "<lambda>":
        return source
    text = "".join(linecache.getlines(code.co_filename))
    lambdas = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Lambda)]
    (node,) = (each for each in lambdas if each.lineno == code.co_firstlineno)  # or it is ambiguous
    return f"({ast.get_source_segment(text, node)})"


def named_globals(source: str, namespace: dict[str, Any]) -> dict[str, Any]:
    """The global variables that a definition names. Raise OSError if it imports others."""
    scopes, names = [symtable.symtable(f"if True:\n{indent(source, ' ')}", "", "exec")], set()
    for scope in scopes:
        scopes.extend(scope.get_children())
        if any(symbol.is_imported() for symbol in scope.get_symbols()):
            raise OSError("What a function imports is known only once it has run.")
        names |= {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
    return {name: namespace.get(name) for name in sorted(names)}


def _files(settings: dict[Any, Any]) -> list[str]:
    paths = [
        Path(os.path.expanduser(value))
        for name, value in settings.items()
        if (type(value) is str or isinstance(value, os.PathLike)) and name not in _OUTPUT_SETTINGS
    ]
    named = [path for path in paths if path.name.strip(".") and os.path.exists(path)]
    files = [f for path in named for f in (sorted(path.iterdir()) if path.is_dir() else [path])]
    return [_content(file.resolve(), file_status(file)) for file in files if file.is_file()]


def _revision(estimator: Any) -> Any:
    """The commit of the Hub model that one of our estimators would load, or its folder's files."""
    name = getattr(type(estimator), "_pretrained_source", lambda _: None)(estimator)
    if not isinstance(name, str):
        return None
    if os.path.exists(os.path.expanduser(name)):  # an adapter's base model is in no setting
        return _files({"source": name})
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(name, "config.json")).parent.name


def file_status(file: Path) -> tuple[int, ...]:
    """What changes when a file is edited."""
    status = file.stat()
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@functools.lru_cache(maxsize=256)
def _content(file: Path, version: tuple[int, ...]) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
