"""Sharing work between threads. Kernels release the GIL and start no threads of their own."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

from tqdm import tqdm

MOST_WORKERS = 8  # which bounds memory

Item = TypeVar("Item")
Result = TypeVar("Result")
_pool = cache(ThreadPoolExecutor)


class AtOnce(Executor):
    """In place of a pool, where the caller would only wait for it."""

    def submit(self, work: Callable[..., Result], /, *arguments: Any, **named: Any) -> Future[Result]:
        future: Future[Result] = Future()
        try:
            future.set_result(work(*arguments, **named))
        except Exception as error:
            future.set_exception(error)
        return future


def each(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`work` may not itself use several threads."""
    return list(_pool(threads).map(work, items) if threads > 1 else map(work, items))


def ahead(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """The results in order, with only as many more under way as there are `workers`."""
    with ThreadPoolExecutor(count := workers()) as pool:
        waiting: deque[Future[Result]] = deque()
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > count:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)


def in_spans(work: Callable[[int, int], object], count: int, threads: int) -> None:
    """Calls `work(first, last)` on one span of `range(count)` for each thread."""
    each(lambda part: work(count * part // threads, count * (part + 1) // threads), range(threads), threads)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers() -> int:
    return min(cores(), MOST_WORKERS)


def with_progress(work: Callable[[Item], Result], items: Sequence[Item], title: str) -> list[Result]:
    """Long work on the `workers`, behind a progress bar. An error or Ctrl-C cancels what waits."""
    pool = ThreadPoolExecutor(workers())
    try:
        return list(tqdm(pool.map(work, items), title, len(items), leave=False, disable=None))
    finally:
        pool.shutdown(cancel_futures=True)
