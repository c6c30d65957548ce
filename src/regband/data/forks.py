"""A forked process has none of its parent's threads, and Polars would wait for them for ever."""

import os
from contextlib import suppress
from pathlib import Path

from regband.errors import RegbandError

_parent = 0  # the process that was running Polars' threads when it forked


def _remember() -> None:
    global _parent
    for name in Path("/proc/self/task").glob("*/comm"):  # Linux, the only system where pools fork by default
        with suppress(OSError):  # the thread has just ended
            if name.read_bytes().startswith((b"polars-0", b"async-executor")):
                _parent = os.getpid()


def require_threads() -> None:
    if _parent and _parent != os.getpid():
        raise RegbandError(
            "Files and text cannot be read in a process that was forked after Polars had started its threads. "
            "Start the pool with multiprocessing.get_context('spawn'), or use threads."
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_remember)
