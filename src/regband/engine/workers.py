"""Run tasks on Dask distributed. A task names its own rows, so only summaries travel."""

import pickle
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from regband.data.frames import DaskReader
from regband.data.source import Stream
from regband.errors import RegbandError


def on_workers(client: Any, function: Callable[[Any], Any], items: Sequence[Any]) -> Iterator[Any]:
    """Results in the order of the items. Dask runs a lost worker's tasks again."""
    from distributed import KilledWorker

    if client.status != "running":
        raise RegbandError("The Dask client of this fit is closed. Keep it open while you use the fit, or fit again.")
    window = 4 * max(sum(client.nthreads().values()), 2)  # bounds the results that wait to be merged
    pending: deque[Any] = deque()
    try:
        for item in items:
            pending.append(_submit(client, function, item))
            if len(pending) >= window:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    except KilledWorker as error:
        raise RegbandError("Workers keep dying on one part of the data. Give them more memory.") from error
    finally:
        if pending:
            client.cancel(list(pending))


def _submit(client: Any, function: Callable[[Any], Any], item: Any) -> Any:
    reader = item.reader if isinstance(item, Stream) else item
    if not isinstance(reader, DaskReader):
        return client.submit(_Task(function, item), pure=False)
    empty = replace(reader, partition=None)
    task = _Task(function, replace(item, reader=empty) if isinstance(item, Stream) else empty)
    return client.submit(task, client.compute(reader.partition), pure=False)


class _Task:
    """Pickled whole. Dask would search the item for its own keys, and send arrays apart, which arrive unaligned."""

    def __init__(self, function: Callable[[Any], Any], item: Any) -> None:
        import cloudpickle

        self.content = cloudpickle.dumps((function, item), protocol=4)

    def __call__(self, partition: Any = None) -> Any:
        function, item = pickle.loads(self.content)
        if partition is not None and isinstance(item, Stream):
            assert isinstance(item.reader, DaskReader)
            item = replace(item, reader=replace(item.reader, partition=partition))
        elif partition is not None:
            item = replace(item, partition=partition)
        return function(item)
