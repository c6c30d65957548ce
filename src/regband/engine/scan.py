"""scan(source, kernel): the pass that every statistic is made of."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any, TypeVar

from regband.arrays import slices
from regband.data.batch import Batch
from regband.data.source import Source, batches
from regband.engine.merge import merge
from regband.engine.progress import Progress
from regband.engine.threads import in_threads, merged_in_threads, thread_count
from regband.engine.workers import on_workers
from regband.errors import RegbandError

Summary = TypeVar("Summary")
_TASKS = 64


@dataclass(frozen=True)
class Engine:
    """Where passes run: in this process, or on the workers of a Dask client."""

    client: Any = None

    def __post_init__(self) -> None:
        if self.client is not None and not hasattr(self.client, "nthreads"):
            raise RegbandError(f"client must be a distributed.Client, not a {type(self.client).__name__}.")

    def __reduce__(self) -> tuple[type["Engine"], tuple[()]]:
        return Engine, ()  # a connection cannot be pickled, so a restored fit reads its files itself

    def scan(self, source: Source, kernel: Callable[[Batch], Summary], rows: int, task: str) -> Summary:
        """Apply the kernel to blocks of about `rows` rows and merge the summaries in the order of the rows."""
        first = source.parts[0]
        if len(source.parts) == 1 and isinstance(first, Batch) and len(first) <= rows:
            return kernel(first)
        engine = Engine() if source.resident else self
        in_blocks: Callable[[Batch], Summary] = partial(_blocks, kernel, rows)
        return engine.fold(source.parts, partial(waves, rows=rows), in_blocks, task, source.rows)

    def fold(
        self,
        parts: Sequence[Any],
        items: Callable[[Any], Iterator[Any]],
        kernel: Callable[[Any], Summary],
        task: str,
        rows: int | None = None,
    ) -> Summary:
        """Merge the kernel's summaries of the batches that each part yields."""
        total: Any = None
        with Progress(task, rows if self.client is None else len(parts)) as progress:
            if self.client is None:
                for part in parts:
                    for item in items(part):
                        total = merge(total, kernel(item))
                        progress.advance(len(item.place))
                        del item  # so that one batch at a time is held
            else:
                for summary in on_workers(self.client, partial(_part, items, kernel), parts):
                    total = merge(total, summary)
                    progress.advance(1)
        result: Summary = total
        return result

    def map(self, function: Callable[[Any], Summary], items: Sequence[Any], task: str) -> list[Summary]:
        """Independent jobs, such as batches of resamples."""
        results: list[Summary] = []
        groups: Iterator[list[Summary]]
        with Progress(task, len(items)) as progress:
            if self.client is None:
                groups = (in_threads(function, items[some]) for some in slices(len(items), 8 * thread_count()))
            elif len(items) <= _TASKS:  # each as it is, so that the scheduler can supply a Dask frame's partition
                groups = ([result] for result in on_workers(self.client, function, items))
            else:
                shares = [items[some] for some in slices(len(items), -(-len(items) // _TASKS))]
                groups = on_workers(self.client, partial(in_threads, function), shares)
            for group in groups:
                results += group
                progress.advance(len(group))
        return results


def waves(part: Any, rows: int) -> Iterator[Batch]:
    """A part's batches, cut so that progress can be shown."""
    for batch in batches(part):
        size = rows * thread_count() * 32
        yield from [batch] if len(batch) <= size else (batch[some] for some in slices(len(batch), size))
        del batch


def _blocks(kernel: Callable[[Batch], Any], rows: int, batch: Batch) -> Any:
    count = -(-len(batch) // rows)
    if count <= 1:
        return kernel(batch)
    pieces = slices(len(batch), -(-len(batch) // (count + count % 2)) | 1)  # an odd length avoids cache aliasing
    return merged_in_threads(lambda some: kernel(batch[some]), pieces)


def _part(items: Callable[[Any], Iterator[Any]], kernel: Callable[[Any], Any], part: Any) -> Any:
    return reduce(merge, map(kernel, items(part)), None)
