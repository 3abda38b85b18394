"""Pairing pictures with their depth by stamp. A picture whose depth never comes goes on alone."""

from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple

from geoseg_ros.errors import InputError
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.timeline import Step, Timeline

PATIENCE = SECOND // 2  # of newer pictures, after which one stops waiting
QUEUE = 64


class Pair(NamedTuple):
    stamp: int  # the picture's
    picture: Any
    depth: Any = None


class Pairer:
    def __init__(self, max_offset: float) -> None:
        self.max_offset = max_offset  # seconds
        self._pictures: deque[Pair] = deque(maxlen=QUEUE)
        self._depths: deque[tuple[int, Any]] = deque(maxlen=QUEUE)
        self._timeline = Timeline(ahead=5 * SECOND)
        self._starved = False
        self.problem = ""  # why the last picture that should have had depth had none

    def add_picture(self, stamp: int, picture: Any) -> None:
        step = self._timeline.step(stamp)
        if step is Step.RESTART:
            self._pictures.clear()
        if step is Step.INSTEAD and self._pictures:
            self._pictures.pop()
        if step is Step.SKIP:
            raise InputError("a picture was skipped: its stamp repeats, is out of order, or jumps")
        self._pictures.append(Pair(stamp, picture))

    def add_depth(self, stamp: int, depth: Any) -> None:
        self._depths.append((stamp, depth))
        self._starved = False

    def pairs(self, expect_depth: bool, final: bool = False) -> Iterator[Pair]:
        """The pictures that need wait no longer, oldest first; all of them if the stream is at its `final` end."""
        while self._pictures:
            oldest = self._pictures[0].stamp
            offsets = [stamp - oldest for stamp, _ in self._depths]
            nearest = min(offsets, key=abs, default=None)
            if nearest is not None and abs(nearest) <= round(self.max_offset * SECOND):
                for _ in range(offsets.index(nearest) + 1):
                    _, depth = self._depths.popleft()
                self.problem = ""
                yield self._pictures.popleft()._replace(depth=depth)
                continue
            if expect_depth:
                passed = bool(offsets) and offsets[-1] > 0
                self._starved |= not passed and self._pictures[-1].stamp - oldest > PATIENCE
                if not (passed or final or self._starved):
                    return
                self.problem = (
                    "no depth arrives" if nearest is None else f"depth is stamped {nearest / SECOND:+.3f} s off"
                )
            yield self._pictures.popleft()
