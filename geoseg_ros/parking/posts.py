"""Posts in the labels. One may be narrower than a cell, so the cells' probes alone would pass it by."""

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.classes import HORIZONTAL, MARKING, ROAD, VEHICLE, VERTICAL
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.parking.constants import CELL

BESIDE, SHAFT = 1, 2
THICKEST = 3 * CELL  # a thicker thing's foot shows where it stands
HALF_DIAGONAL = 0.7 * CELL


def find_posts(labels: Array, camera: Camera) -> Array:
    """`SHAFT` on a thin thing with ground on both sides, and `BESIDE` where a cell that is aimed at may hold it."""
    return _posts(labels, -camera.fx * camera.to_rays[2] / camera.position[2])


@kernel
def _posts(labels: Array, scale: Array) -> Array:
    """`scale` takes (u, v, 1) to the pixels in a metre of the ground there."""
    rows, columns = labels.shape
    ground = (ROAD, MARKING, HORIZONTAL)
    posts = np.zeros(labels.size + 1, np.uint8)  # flat, as the sensor model takes its pictures
    for v in range(rows):
        row, found = labels[v], posts[v * columns : (v + 1) * columns]
        start = 0
        for u in range(1, columns):
            if row[u] == row[u - 1]:
                continue
            metre = scale[0] * u + scale[1] * v + scale[2]
            is_thin = start > 0 and metre > 0 and u - start < THICKEST * metre + 2
            if is_thin and row[start] in (VERTICAL, VEHICLE) and row[start - 1] in ground and row[u] in ground:
                reach = round(HALF_DIAGONAL * metre)
                for beside in range(max(0, start - reach), min(columns, u + reach)):
                    found[beside] = max(found[beside], SHAFT if start <= beside < u else BESIDE)
            start = u
    return posts
