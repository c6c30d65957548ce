"""Every core, with BLAS held to one thread so that the two kinds of thread do not fight."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache, reduce
from typing import Any, TypeVar, cast

import numpy as np

from regband.engine.merge import merge
from regband.errors import whole_number

Item = TypeVar("Item")
Result = TypeVar("Result")
_limiting = threading.Lock()
_busy = threading.local()
# glibc gives a block's buffers back to the system after every block, and faulting them in again doubles the time of a
# pass. Freeing one larger array makes it reuse them: see "dynamic mmap threshold" in mallopt(3).
np.empty(2**21)


def thread_count() -> int:
    if setting := os.environ.get("REGBAND_THREADS"):
        return whole_number("REGBAND_THREADS", int(setting) if setting.isdecimal() else setting, 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool(size: int, process: int) -> ThreadPoolExecutor:
    """Keyed by process, since a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(size, "regband")


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextmanager
def single_blas() -> Iterator[None]:
    """After one shared product, BLAS's own threads spin for long enough to take a core from the next pass.

    The limit is global to the process, and threadpoolctl lets only the thread that set it restore it. So the first
    caller alone sets and restores it, and a caller that overlaps leaves it alone.
    """
    if not _limiting.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _limiting.release()


def in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """The results in the order of the items."""
    return merged_in_threads(lambda item: [function(item)], items) or []


def merged_in_threads(function: Callable[[Item], Result], items: Sequence[Item]) -> Result:
    """Merge the results in the order of the items, as soon as each is due. Of several errors, the first is raised."""
    workers = 1 if len(items) < 2 or getattr(_busy, "is_set", False) else min(thread_count(), len(items))
    if workers == 1:
        return cast(Result, reduce(merge, map(function, items), None))
    total: Any = None
    waiting: dict[int, Result] = {}
    failures: dict[int, BaseException] = {}
    queue, due, merging = enumerate(items), 0, threading.Lock()

    def work() -> None:
        nonlocal total, due
        _busy.is_set = True
        position = len(items)
        try:
            for position, item in queue:
                waiting[position] = function(item)
                with merging:
                    while due in waiting:
                        total, due = merge(total, waiting.pop(due)), due + 1
                if failures:
                    break
        except BaseException as error:  # Ctrl-C too must stop the other threads
            failures[position] = error
        finally:
            _busy.is_set = False

    with single_blas():
        helpers = [_pool(thread_count() - 1, os.getpid()).submit(work) for _ in range(workers - 1)]
        work()
        wait([helper for helper in helpers if not helper.cancel()])
    if failures:
        raise failures[min(failures)]
    return cast(Result, total)
