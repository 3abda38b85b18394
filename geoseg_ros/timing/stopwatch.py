"""How long the steps take."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager


class Timings(defaultdict[str, Counter[float]]):
    """How often each step took each time, in milliseconds."""

    def __init__(self) -> None:
        super().__init__(Counter)

    @contextmanager
    def of(self, step: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self[step][round(1000 * (time.perf_counter() - start), 1)] += 1
