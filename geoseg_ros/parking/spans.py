"""Runs of sections."""

from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.parking.evidence import CELL

SWELLING = CELL  # a section that grazes one cell of a thing meets it, so things seem this much longer


class Span(NamedTuple):
    """Sections `start` up to `stop`. It may still change until those up to `settled` are final."""

    start: int
    stop: int
    settled: int
    length: float
    free: bool


def runs(mask: Array) -> list[list[int]]:
    """The start and stop of each run of True."""
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()
