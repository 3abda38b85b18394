"""Whether a stream's stamps go on, repeat, or start again."""

from enum import Enum, auto

from geoseg_ros.timing import BACK, SECOND
from geoseg_ros.timing.cadence import Cadence

CONFIRMATIONS = 3  # stamps in a row that make a jump real, so that one stray stamp resets nothing


class Step(Enum):
    NEXT = auto()
    SKIP = auto()
    INSTEAD = auto()  # of the one before, whose stamp was ahead of its time
    RESTART = auto()  # time went back, as when a bag loops


class Timeline:
    def __init__(self, ahead: int) -> None:
        """A step of more than `ahead` is a jump too."""
        self._ahead = ahead
        self._before = 0
        self._latest: int | None = None
        self._jumped: list[int] = []
        self._cadence = Cadence()

    @property
    def period(self) -> int:
        """The usual step; 0 while that is unknown."""
        return round(SECOND / rate) if (rate := self._cadence.rate) else 0

    def is_leap(self, gap: int) -> bool:
        """Whether two stamps are further apart than neighbours in this stream are."""
        return gap * self._cadence.rate > 1.5 * SECOND

    def step(self, stamp: int) -> Step:
        latest = stamp - 1 if self._latest is None else self._latest
        if self._before < stamp and self.is_leap(latest - stamp):
            self._latest = stamp
            self._jumped = []
            return Step.INSTEAD
        if latest - BACK <= stamp <= latest:
            return Step.SKIP
        before = latest
        if not latest < stamp <= latest + self._ahead:
            self._jumped = [
                earlier for earlier in self._jumped if earlier < stamp and (earlier < latest) == (stamp < latest)
            ]
            self._jumped.append(stamp)
            if len(self._jumped) < CONFIRMATIONS:
                return Step.SKIP
            before = self._jumped[-2]
        self._before = before
        self._latest = stamp
        self._jumped = []
        self._cadence.add(stamp)
        return Step.NEXT if stamp > latest else Step.RESTART
