"""Sections: strips that run out from our flank, each with the state of the road's border there."""

from enum import IntEnum

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.parking.evidence import CELL, IS_BLOCKED, IS_PAVEMENT, IS_ROAD, IS_VEHICLE, WAS_COVERED, EvidenceGrid
from geoseg_ros.parking.settings import Layout

NARROWEST = 1.7  # metres of road, up to the border, that must have been seen
TIGHTEST_TURN = 15.0  # metres of radius; on a tighter path we are at a junction or manoeuvring

# A section starts on our flank at x, y, where our heading was yaw. It goes out_x, out_y for each metre out.
# `border` is metres out to what limits it, and `covered` to the first place that often looked like a vehicle.
# `paced` marks where a vehicle kept pace with us.
SECTION = np.dtype(
    [(name, "f8") for name in ("x", "y", "yaw", "out_x", "out_y", "border", "covered", "confidence", "curvature")]
    + [("state", "u1"), ("paced", "?")],
    align=True,
)


class State(IntEnum):
    UNKNOWN = 0
    FREE = 1
    NOT_FREE = 2
    PARKED_CAR = 3


def unread_sections(poses: Array, flank: float, layout: Layout) -> Array:
    """A section at each row of x, y and yaw. `flank` is our flank's y in `base_link`."""
    sections, side = np.zeros(len(poses), SECTION), np.sign(flank)
    cos, sin = np.cos(poses[:, 2]), np.sin(poses[:, 2])
    sections["x"], sections["y"], sections["yaw"] = (poses[:, 0] - flank * sin, poses[:, 1] + flank * cos, poses[:, 2])
    sections["out_x"], sections["out_y"] = layout.slant * cos - side * sin, layout.slant * sin + side * cos
    return sections


def points_out(sections: Array, metres: Array | float) -> Array:
    """Rows of x and y, so many metres out along each section."""
    return np.column_stack([sections["x"] + metres * sections["out_x"], sections["y"] + metres * sections["out_y"]])


def read(sections: Array, grid: EvidenceGrid, layout: Layout) -> None:
    """Set the sections' state, border and confidence from the evidence."""
    count, each = round(layout.reach / CELL) + 2, np.arange(len(sections))
    steps = CELL * np.column_stack([sections["out_x"], sections["out_y"]])
    verdicts, agreement = grid.along(points_out(sections, CELL / 2), steps, count)
    vehicle, covered = verdicts == IS_VEHICLE, verdicts == WAS_COVERED
    road = covered | (verdicts == IS_ROAD)

    limits = (verdicts == IS_PAVEMENT) | vehicle | (verdicts == IS_BLOCKED)
    bounded, border = limits.any(axis=1), limits.argmax(axis=1)
    border[~bounded] = count
    inside = np.arange(count) < border[:, None]
    needed = inside & (np.arange(count) >= border[:, None] - round((NARROWEST + layout.vehicle_depth - 1.8) / CELL))
    seen = (needed & ~road).sum(axis=1) == 0
    roomy = (border * CELL >= layout.clearance) & (border * CELL <= layout.reach)
    roomy &= np.abs(sections["curvature"]) < 1 / TIGHTEST_TURN
    parked, front = vehicle.any(axis=1), vehicle.argmax(axis=1)

    known = np.where(parked, ~sections["paced"], seen | (bounded & ~roomy))
    sections["state"] = known * np.where(parked, State.PARKED_CAR, np.where(roomy, State.FREE, State.NOT_FREE))
    sections["border"] = CELL * np.where(parked, front, border)
    sections["covered"] = np.where((covered | vehicle).any(axis=1), CELL * (covered | vehicle).argmax(axis=1), np.inf)
    sections["confidence"] = np.where(parked, agreement[each, front], np.where(needed, agreement, 1).min(axis=1))
