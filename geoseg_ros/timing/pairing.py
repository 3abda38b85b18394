"""Pairing pictures with their depth by stamp. A picture whose depth never comes goes on alone."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.timeline import Step, Timeline

PATIENCE = SECOND // 2  # of newer pictures, after which one stops waiting
QUEUE = 64


class Pair(NamedTuple):
    picture: Message
    depth: Message | None


class Pairer:
    def __init__(self, max_offset: float) -> None:
        self.max_offset = max_offset  # seconds
        self._pictures: deque[Message] = deque(maxlen=QUEUE)
        self._depths: deque[Message] = deque(maxlen=QUEUE)
        self._timeline = Timeline(ahead=5 * SECOND)
        self._starved = False
        self.problem = ""  # why the last picture that should have had depth had none

    def add_picture(self, message: Message) -> None:
        step = self._timeline.step(stamp_of(message))
        if step is Step.RESTART:
            self._pictures.clear()
        if step is Step.INSTEAD and self._pictures:
            self._pictures.pop()
        if step is Step.SKIP:
            raise InputError("a picture was skipped: its stamp repeats, is out of order, or jumps")
        self._pictures.append(message)

    def add_depth(self, message: Message) -> None:
        self._depths.append(message)
        self._starved = False

    def pairs(self, expect_depth: bool, final: bool = False) -> Iterator[Pair]:
        """The pictures that need wait no longer, oldest first; all of them if the stream is at its `final` end."""
        while self._pictures:
            stamp = stamp_of(self._pictures[0])
            offsets = [stamp_of(depth) - stamp for depth in self._depths]
            nearest = min(offsets, key=abs, default=None)
            if nearest is not None and abs(nearest) <= round(self.max_offset * SECOND):
                for _ in range(offsets.index(nearest)):
                    self._depths.popleft()
                self.problem = ""
                yield Pair(self._pictures.popleft(), self._depths.popleft())
                continue
            if expect_depth:
                passed = bool(offsets) and offsets[-1] > 0
                self._starved |= not passed and stamp_of(self._pictures[-1]) - stamp > PATIENCE
                if not (passed or final or self._starved):
                    return
                self.problem = (
                    "no depth arrives" if nearest is None else f"depth is stamped {nearest / SECOND:+.3f} s off"
                )
            yield Pair(self._pictures.popleft(), None)
