"""Traffic. A fast vehicle is outvoted by the views through it, but one near our own speed can hide a place in all."""

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.classes import VEHICLE
from geoseg_ros.parking.constants import (
    BUS_LENGTH,
    CAR_LENGTH,
    CAR_WIDTH,
    CELL,
    DOOR,
    KERB_GAP,
    LABEL_ERROR,
    RANGE_ERROR,
    SURFACE,
)


@kernel
def follow_trails(sections: Array, beliefs: Array) -> None:
    """A standing vehicle ends sharply. What runs out in a long trail was moving, and becomes trail itself."""
    count, cells = beliefs.shape
    moved, longest = np.zeros((2, cells))  # the metres of trail so far, and the most in this run, at each distance out
    thick = round(CAR_WIDTH / 3 / CELL)
    starts = np.zeros(cells, np.int64)
    for i in range(count + 1):
        for k in range(1, cells - 1):
            vehicle = trail = 0.0
            if i < count:
                vehicle = max(beliefs[i, k - 1].vehicle, beliefs[i, k].vehicle, beliefs[i, k + 1].vehicle)
                trail = max(beliefs[i, k - 1].trail, beliefs[i, k].trail, beliefs[i, k + 1].trail)
            if vehicle > 0:
                moved[k] = 0.0
            elif trail > LABEL_ERROR / 2:
                blurred = beliefs[i, max(0, k - thick) : k + 2 * thick]["vehicle"].max() > 0
                at_kerb = sections[i].kerb - k * CELL < CAR_WIDTH + KERB_GAP
                moved[k] += trail * sections[i].step / (1 + at_kerb)
                moved[k] *= not blurred  # a standing flank's blur is no trail
                longest[k] = max(longest[k], moved[k])
            else:
                if longest[k] > CAR_WIDTH:
                    for j in range(starts[k], i):
                        if beliefs[j, max(0, k - 4 * thick) : max(1, k - thick // 2)]["vehicle"].max() > 0:
                            continue  # behind a surface, a trail is depth that was measured too far
                        for belief in beliefs[j, max(0, k - thick) : k + thick]:
                            if belief.vehicle > 0:
                                belief.trail, belief.vehicle = belief.vehicle, 0.0
                starts[k], longest[k], moved[k] = i + 1, 0.0, 0.0


@kernel
def creep(sections: Array, beliefs: Array, start: int, stop: int, near: float, depth: float) -> float:
    """How far a vehicle's ends moved, in errors of the depth. Right at the kerb, that counts only a third."""
    around = round(CAR_LENGTH / 4 / sections[0].step)
    front = max(0, round((near - DOOR) / CELL))
    while front * CELL < near and beliefs[start:stop, front]["vehicle"].max() < LABEL_ERROR:
        front += 1
    flank = beliefs[max(0, start - around) : stop + around, front : front + round(SURFACE / CELL)]
    moved = flank["shift"].sum() * sections[0].step * CELL / SURFACE
    from_kerb = (sections[(start + stop) // 2].kerb - near - depth) / KERB_GAP
    thickness = np.count_nonzero(beliefs[start:stop]["vehicle"] > 0) * CELL / (stop - start)  # poor depth swells it
    error = (CELL + RANGE_ERROR * (near + CAR_LENGTH)) * max(1.0, thickness / (SURFACE + DOOR)) ** 2
    return float(moved / error * min(max(from_kerb, 1 / 3), 1.0))


class PaceDetector:
    """Parked vehicles' outline sweeps through the picture. This finds one that stands still in it."""

    def __init__(self) -> None:
        self._outline = np.empty(0, bool)
        self._metres = 0.0

    def paced_for(self, labels: Array, travelled: float) -> float:
        """The metres for which a vehicle has kept pace with us, or 0."""
        outline = labels[::4, ::4] == VEHICLE
        area = np.count_nonzero(outline)
        same = (
            outline.shape == self._outline.shape and np.count_nonzero(outline ^ self._outline) < LABEL_ERROR**2 * area
        )
        if same and area > 0.1 * outline.size:
            self._metres += travelled
        else:
            self._outline, self._metres = outline, 0.0
        return self._metres if self._metres > BUS_LENGTH else 0.0
