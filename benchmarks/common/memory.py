"""Measuring one job's peak memory."""

import multiprocessing
import resource
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def in_fresh_process(job: Callable[..., Any], *arguments: Any) -> Any:
    # A fork server's child starts small, so its peak memory is its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("forkserver")) as fresh:
        return fresh.submit(job, *arguments).result()


def peak_bytes() -> int:
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
