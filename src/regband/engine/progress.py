"""A progress bar on standard error, once work has lasted a second, and only on a terminal."""

import sys
import time
from typing import Any

DELAY = 1.0


class Progress:
    def __init__(self, task: str, total: float | None) -> None:
        self._task, self._total, self._done = task, total, 0.0
        self._started = time.monotonic()
        self._bar: Any = None

    def __enter__(self) -> "Progress":
        return self

    def advance(self, amount: float) -> None:
        self._done += amount
        if self._bar is None and time.monotonic() - self._started >= DELAY and sys.stderr and sys.stderr.isatty():
            import rich.console
            import rich.progress

            console = rich.console.Console(stderr=True)
            self._bar = rich.progress.Progress(console=console, transient=True, redirect_stdout=False)
            self._bar.add_task(self._task, total=self._total, completed=self._done)
            self._bar.start()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=self._done)

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()
