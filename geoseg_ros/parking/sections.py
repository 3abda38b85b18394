"""Sections: strips that run out from our flank, one for each 20 cm of path."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.parking.settings import Style

SECTION = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "yaw")),  # where it starts on our flank, and our heading there
        *((name, "f8") for name in ("out_x", "out_y")),  # where it goes for each metre out
        ("step", "f8"),  # metres of path from one to the next
        *((name, "f8") for name in ("width", "flare")),  # that at our flank, and what a bend adds for each metre out
        ("kerb", "f8"),  # metres out to the kerb line
        ("kerb_seen", "f8"),  # from 1 where a border shows behind that line to -1 where the road goes on
        ("border", "f8"),  # metres out to the kerb line, or to a vehicle if there is one
        ("room", "f8"),  # the share of the parking strip that was seen to be clear
        ("margin", "f8"),  # the share by which its width may be too long
        ("state", "u1"),
        ("reason", "u1"),
        ("paced", "?"),  # a vehicle kept pace with us here
        ("barred", "?"),  # it cannot be free: we passed it blind, or counted it before
        ("passed", "?"),  # the camera saw it from before and from after
    ],
    align=True,
)


class State(IntEnum):
    UNKNOWN = 0
    FREE = 1
    NOT_FREE = 2
    PARKED_CAR = 3


class Reason(IntEnum):
    """Why a section is not free."""

    NONE = 0
    VEHICLE = 1
    OBSTACLE = 2  # something stands here
    TOO_NARROW = 3  # the kerb is nearer than `clearance`
    NO_KERB = 4  # the road goes on, or its kerb is out of `reach`
    CORNER = 5
    NOT_SEEN = 6


class End(IntEnum):
    """How a piece of empty kerb ends."""

    GOES_ON = 0  # as far as we know
    STOPS = 1
    CLOSED = 2  # as where the kerb steps in at the end of a recess


class Span(NamedTuple):
    """Sections `start` up to `stop`, which hold one vehicle or one straight piece of empty kerb."""

    start: int
    stop: int
    style: Style
    length: float
    near: tuple[float, float]  # metres out to its near side, a quarter of the way in from each end
    confidence: float
    capacity: int = 0  # the spaces in it; 0 for a vehicle
    kerb_runs: tuple[int, int] = (0, 0)  # the sections before it, and after it, along which its kerb goes on
    ends: tuple[End, ...] = ()

    def shifted(self, by: int) -> "Span":
        return Span(self.start + by, self.stop + by, *self[2:])


def points_out(sections: Array, metres: Array | float) -> Array:
    """Rows of x and y, so many metres out along each section."""
    return np.column_stack([sections["x"] + metres * sections["out_x"], sections["y"] + metres * sections["out_y"]])
