"""Runs of sections."""

from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.parking.evidence import CELL

SWELLING = CELL  # a section that grazes one cell of a thing meets it, so things seem this much longer


class Span(NamedTuple):
    """Sections `start` up to `stop`. It may still change until those up to `settled` are final."""

    start: int
    stop: int
    settled: int
    length: float
    free: bool
    border: float  # metres out to the kerb, or to the vehicle's near side
    confidence: float

    @classmethod
    def of(cls, sections: Array, start: int, stop: int, settled: int, length: float, free: bool) -> "Span":
        own = sections[start:stop]
        return cls(start, stop, settled, length, free, median_border(own), sum(own["confidence"].tolist()) / len(own))

    def shifted(self, by: int) -> "Span":
        return Span(self.start + by, self.stop + by, self.settled + by, *self[3:])


def median_border(sections: Array) -> float:
    return float(sorted(sections["border"].tolist())[len(sections) // 2])


def runs(mask: Array) -> list[list[int]]:
    """The start and stop of each run of True."""
    return _changes(mask).reshape(-1, 2).tolist()


@kernel
def _changes(mask: Array) -> Array:
    padded = np.zeros(len(mask) + 2, np.bool_)
    padded[1:-1] = mask
    return np.flatnonzero(padded[1:] != padded[:-1])


@kernel
def lowest_around(values: Array, window: int) -> Array:
    """The least value within the odd `window` around each. SciPy's filter costs more to call than to run."""
    lowest = values.copy()
    for shift in range(1, min(window // 2 + 1, len(values))):
        for i in range(np.uint64(len(values) - shift)):
            lowest[i] = min(lowest[i], values[i + np.uint64(shift)])
        for i in range(np.uint64(len(values) - shift)):
            lowest[i + np.uint64(shift)] = min(lowest[i + np.uint64(shift)], values[i])
    return lowest
