"""The kerb line: one smooth line along the sections, with steps and openings. Where hidden, it holds its course."""

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.parking.constants import CAR_WIDTH, CELL, LABEL_ERROR, STEP_COST


@kernel
def trace_kerb(sections: Array, beliefs: Array) -> None:
    """Set each section's `kerb` and `kerb_seen`, by dynamic programming.

    The best line has road just before it and border just behind it, and the least border between it and us.
    """
    count, cells = beliefs.shape
    behind = round(CAR_WIDTH / 2 / CELL)
    drift = STEP_COST * CELL / 2  # so a line that slants by more than a car's width had better step
    totals, earlier = np.zeros(cells + 2), np.zeros(cells + 2)  # with a guard at each end
    totals[0] = totals[-1] = earlier[0] = earlier[-1] = -np.inf
    came_from = np.empty((count, cells), np.int16)
    seen = np.empty((count, cells), np.float32)
    for i in range(count):
        totals, earlier = earlier, totals
        leader = int(np.argmax(earlier)) - 1
        stepped = earlier[leader + 1] - STEP_COST
        area = sections[i].step * CELL
        border_inside = border_behind = road_before = 0.0
        for k in range(behind):
            border_behind -= beliefs[i, k].road
        for k in range(cells):
            best, origin = earlier[k + 1], k
            if earlier[k] - drift > best:
                best, origin = earlier[k] - drift, k - 1
            if earlier[k + 2] - drift > best:
                best, origin = earlier[k + 2] - drift, k + 1
            if stepped > best:
                best, origin = stepped, leader
            totals[k + 1] = best + area * (min(border_behind, road_before) - border_inside)
            came_from[i, k] = origin
            seen[i, k] = border_behind / behind
            border_inside += max(-beliefs[i, k].road, -LABEL_ERROR / 2 * beliefs[i, k].road)
            road_before += max(beliefs[i, k].road, 0.0) - (
                max(beliefs[i, k - behind].road, 0.0) if k >= behind else 0.0
            )
            border_behind += beliefs[i, k].road - (beliefs[i, k + behind].road if k + behind < cells else 0.0)
    k = int(np.argmax(totals)) - 1
    for i in range(count - 1, -1, -1):
        sections[i].kerb = k * CELL
        sections[i].kerb_seen = seen[i, k]
        k = came_from[i, k]
