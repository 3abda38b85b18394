"""A stream's rate, and how many messages are missing from it, by their stamps alone."""

from collections import deque
from statistics import median_low

from geoseg_ros.timing import BACK, SECOND

PAUSE = 5 * SECOND  # a longer gap is a stream that stopped
LOSS_CURE = "give the driver our Fast DDS profile, config/fastdds.xml, or send smaller or compressed images"


class Cadence:
    def __init__(self) -> None:
        self.count = self.missing = 0
        self.longest_gap = 0.0  # seconds
        self._gaps: deque[int] = deque(maxlen=15)
        self._latest: int | None = None

    @property
    def rate(self) -> float:
        """In Hz, as the stream would have it with nothing missing; 0 while that is unknown."""
        return SECOND / median_low(self._gaps) if self._gaps else 0.0

    def add(self, stamp: int) -> None:
        gap = 0 if self._latest is None else stamp - self._latest
        if gap > 0 or gap < -BACK or self._latest is None:
            self._latest = stamp
        if 0 < gap < PAUSE:
            self._gaps.append(gap)
            self.missing += max(0, round(gap * self.rate / SECOND) - 1)
        self.count = self.count + 1
        self.longest_gap = max(self.longest_gap, gap / SECOND)
