"""Sections: strips that run out from our flank, each with the state of the road's border there."""

from enum import IntEnum

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.parking.evidence import CELL, EvidenceGrid
from geoseg_ros.parking.settings import Layout

TIGHTEST_TURN = 35.0  # metres of radius; a tighter path is a junction or a sharp bend, where nobody may park
PIVOT = 12.0  # metres of radius; inside a tighter turn the sections cross, and would meet one vehicle twice
SEEN_THROUGH = 0.8  # the share of a free section that must be clear

SECTION = np.dtype(
    [
        *((name, "f8") for name in ("x", "y", "yaw")),  # where it starts on our flank, and our heading there
        *((name, "f8") for name in ("out_x", "out_y")),  # where it goes for each metre out
        ("curvature", "f8"),  # of our path
        ("road", "f8"),  # metres out to where the road ends or was last seen
        ("border", "f8"),  # the same, or to a vehicle if there is one
        ("thickness", "f8"),  # metres of it that are vehicle
        ("confidence", "f8"),
        ("state", "u1"),
        ("touched", "?"),  # it meets a vehicle's own surface or foot
        ("paced", "?"),  # a vehicle kept pace with us here
        ("unwatched", "?"),  # we passed it with no frame or no pose
        ("passed", "?"),  # the camera saw it from before and from after
    ],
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
    sections["x"], sections["y"], sections["yaw"] = poses[:, 0] - flank * sin, poses[:, 1] + flank * cos, poses[:, 2]
    sections["out_x"], sections["out_y"] = layout.slant * cos - side * sin, layout.slant * sin + side * cos
    return sections


def chained(first: Array, second: Array) -> Array:
    """Two rows of sections as a new one. As plain bytes, they copy many times faster than field by field."""
    return np.concatenate([first.view(np.uint8), second.view(np.uint8)]).view(SECTION)


def points_out(sections: Array, metres: Array | float) -> Array:
    """Rows of x and y, so many metres out along each section."""
    return np.column_stack([sections["x"] + metres * sections["out_x"], sections["y"] + metres * sections["out_y"]])


@kernel
def metres_along(sections: Array, out: float, width: float) -> Array:
    """The distance to each section's start, and to the end, measured `out` metres out: on a bend that differs."""
    metres = np.zeros(len(sections) + 1)
    for i in range(1, len(sections)):
        a, b = sections[i - 1], sections[i]
        dx, dy = b.x - a.x + out * (b.out_x - a.out_x), b.y - a.y + out * (b.out_y - a.out_y)
        metres[i] = metres[i - 1] + abs(dx * np.cos(b.yaw) + dy * np.sin(b.yaw))
    metres[-1] = metres[-2] + width
    return metres


def read(sections: Array, grid: EvidenceGrid, layout: Layout) -> None:
    """Set the sections from the evidence."""
    steps = CELL * np.column_stack([sections["out_x"], sections["out_y"]])
    verdicts = grid.along(points_out(sections, CELL / 2), steps, round(layout.reach / CELL) + 2)
    _classify(sections, verdicts, CELL, layout.clearance, layout.reach, layout.vehicle_depth - CELL)


@kernel
def _classify(sections: Array, verdicts: Array, cell: float, clearance: float, reach: float, room: float) -> None:
    """A free section needs `room` metres of seen road up to its border. Nearer ground may be out of view."""
    for index in range(len(sections)):
        section, ray = sections[index], verdicts[index]
        seen_to = road = 0  # cells: to the end of the first unbroken road, and of it
        limit = front = -1  # the first cell that is seen and is no road, and the first of a vehicle
        section.thickness, section.touched = 0, False
        for k in range(len(ray)):
            if ray[k].road and limit < 0 and (road == 0 or seen_to == k):
                seen_to, road = k + 1, road + 1
            if limit < 0 and (ray[k].pavement or ray[k].blocked or ray[k].vehicle):
                limit = k
            section.touched |= ray[k].touched
            if ray[k].vehicle:
                front, section.thickness = k if front < 0 else front, section.thickness + cell

        section.road = section.border = seen_to * cell
        state = State.UNKNOWN
        if front >= 0:
            inwards = section.curvature * (np.cos(section.yaw) * section.out_y - np.sin(section.yaw) * section.out_x)
            section.border, section.confidence = front * cell, ray[front].agreement
            state = State.UNKNOWN if section.paced or inwards > 1 / PIVOT else State.PARKED_CAR
        elif 0 <= limit * cell < clearance - 1e-6:
            section.border, state = limit * cell, State.NOT_FREE
        elif section.border > reach + 1e-6 or (limit == seen_to and abs(section.curvature) > 1 / TIGHTEST_TURN):
            state = State.NOT_FREE
        elif limit == seen_to and road >= round(room / cell) and not section.unwatched:
            space = ray[limit - round(room / cell) : limit]
            if space["clear"].mean() > SEEN_THROUGH:
                section.confidence, state = space["agreement"].mean(), State.FREE
        section.state = state.value
