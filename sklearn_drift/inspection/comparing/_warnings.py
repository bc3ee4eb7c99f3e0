"""Collecting the warnings that bear on a figure, whatever the user's filters say."""

import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple


class Caught(NamedTuple):
    text: str
    category: type[Warning]
    filename: str
    line: int


# The filters belong to the process, so the first thread in sets them and the last one out resets.
_LOCK, _FILTERS = threading.Lock(), ExitStack()
_LISTS: dict[int, list[Caught]] = {}


@contextmanager
def caught() -> Iterator[list[Caught]]:
    """Collect this thread's user and runtime warnings, in place of showing them."""
    thread, found = threading.get_ident(), list[Caught]()
    with _LOCK:
        if not _LISTS:
            _divert()
        outer, _LISTS[thread] = _LISTS.get(thread), found
    try:
        yield found
    finally:
        with _LOCK:
            del _LISTS[thread]
            if outer is not None:
                _LISTS[thread] = outer
            if not _LISTS:
                _FILTERS.close()


@contextmanager
def postponed() -> Iterator[None]:
    """Keep the filters diverted throughout, and show this thread's warnings at the end.

    scikit-learn resets the process's filters to the caller's as each parallel job starts. In
    threads, that would undo ``caught`` for the jobs that are running.
    """
    found: list[Caught] = []
    try:
        with caught() as found:
            yield
    finally:
        show(found)


def _divert() -> None:
    _FILTERS.enter_context(warnings.catch_warnings())
    show, kinds = warnings.showwarning, (UserWarning, RuntimeWarning)

    def collect(message: Any, category: Any, filename: str, line: int, *more: Any) -> None:
        found = _LISTS.get(threading.get_ident())
        if found is None or not issubclass(category, kinds):
            show(message, category, filename, line, *more)
        else:
            can_pickle = "<locals>" not in category.__qualname__
            found.append(
                Caught(str(message), category if can_pickle else UserWarning, filename, line)
            )

    for kind in kinds:
        warnings.simplefilter("always", kind)
    warnings.showwarning = collect  # type: ignore[assignment]


def one_of_each(found: Iterable[Caught]) -> list[Caught]:
    """The first warning of each kind. Those of other seeds and folds differ only in figures."""
    first: dict[Any, Caught] = {}
    for each in found:
        wording = "".join(filter(str.isalpha, each.text))
        first.setdefault((each.category, wording), each)
    return list(first.values())


def show(found: Iterable[Caught]) -> None:
    """Give collected warnings to the user's filters, as from where they were raised."""
    for each in found:
        modules = sys.modules.copy().items()
        names = (
            n for n, m in modules if getattr(m, "__dict__", {}).get("__file__") == each.filename
        )
        warnings.warn_explicit(*each, module=next(names, "__main__"))
