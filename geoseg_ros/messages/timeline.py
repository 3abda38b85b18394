"""Whether a stream's stamps go on, repeat, or start again."""

from enum import Enum, auto

from geoseg_ros.messages import SECOND

BACK = 1 * SECOND  # a larger step is a jump
CONFIRMATIONS = 3  # stamps in a row that make a jump real, so that one stray stamp resets nothing


class Step(Enum):
    NEXT = auto()
    SKIP = auto()
    RESTART = auto()  # time went back, as when a bag loops


class Timeline:
    def __init__(self, ahead: int) -> None:
        """A step of more than `ahead` is a jump too. Up to `BACK`, no stray stamp can look like time going back."""
        self._ahead = ahead
        self.latest: int | None = None
        self._jumped: list[int] = []

    def step(self, stamp: int) -> Step:
        latest = stamp - 1 if self.latest is None else self.latest
        if latest - BACK <= stamp <= latest:
            return Step.SKIP
        if not latest < stamp <= latest + self._ahead:
            self._jumped = [
                earlier for earlier in self._jumped if earlier < stamp and (earlier < latest) == (stamp < latest)
            ]
            self._jumped.append(stamp)
            if len(self._jumped) < CONFIRMATIONS:
                return Step.SKIP
        self.latest, self._jumped = stamp, []
        return Step.NEXT if stamp > latest else Step.RESTART
