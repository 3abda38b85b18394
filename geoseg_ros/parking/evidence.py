"""What all views together say about each 10 cm of ground around us."""

import math

import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.constants import CELL, GLIMPSE, LABEL_ERROR, SIGHT
from geoseg_ros.parking.posts import find_posts
from geoseg_ros.parking.sensor import TALLY, Eye, add_view
from geoseg_ros.parking.view import View

SIZE = 512  # cells a side, of a square that scrolls with us
BELIEF = np.dtype(  # each is 0 for ground that was not seen
    [
        ("road", "f4"),  # from 1 for road to -1 for its border: pavement or an obstacle
        ("drivable", "f4"),  # above 0 where more views saw road than wrong labels explain, as at a dropped kerb
        ("vehicle", "f4"),  # from 1 for a standing vehicle's surface to -1 for a place that was seen through
        ("stayed", "f4"),  # the same surface, if more than one view met it
        ("tall", "f4"),  # from 1 for a vehicle that is higher than a car to -1 for one that is not
        ("trail", "f4"),  # 1 where a vehicle stood in some views and was gone in others; half that without depth
        ("shift", "f4"),  # the same for its very surface, which only depth shows
        ("obstacle", "f4"),
        ("clear", "f4"),  # from 1 for a place that was always seen through to -1 for anything that stands
    ]
)


class EvidenceGrid:
    def __init__(self) -> None:
        self._tallies = np.zeros((SIZE, SIZE), TALLY)
        self._centre = (0, 0)

    def add(self, view: View, pose: Pose, weight: float) -> None:
        self._scroll_to(pose)
        camera = view.camera
        x, y, _ = pose @ Pose(*camera.position[:2])
        height = camera.position[2]
        sight = min(max(math.sqrt(camera.fy * height), 2 / 3 * SIGHT), SIGHT)  # there a row of pixels covers a metre
        projection = camera.projection @ view.ground() @ (pose.inverse @ Pose(x, y)).matrix
        labels = np.append(view.labels, np.uint8(UNLABELLED))
        depth = np.full(labels.size, np.nan, np.float32)
        if view.depth is not None:
            depth[:-1] = view.depth.ravel()
        eye = Eye(x, y, height, sight, view.depth is not None, *view.labels.shape, *map(tuple, projection.tolist()))
        add_view(self._tallies, labels, depth, find_posts(view.labels, camera), eye, float(weight))

    def read(self, starts: Array, steps: Array, beliefs: Array) -> None:
        """Set each row of `beliefs` from the cells along a line. What the grid no longer holds stays as it is."""
        _believe(self._tallies, *self._centre, starts, steps, beliefs)

    def _scroll_to(self, pose: Pose) -> None:
        """Clear the rows and columns that wrap around to become new ground."""
        centre = math.floor(pose.x / CELL), math.floor(pose.y / CELL)
        numbers = self._tallies.view(np.float32).reshape(SIZE, SIZE, -1)
        for axis, (old, new) in enumerate(zip(self._centre, centre)):
            entering = min(old, new) + SIZE // 2 + np.arange(min(abs(new - old), SIZE))
            numbers.swapaxes(0, axis)[entering % SIZE] = 0
        self._centre = centre


@kernel
def _believe(tallies: Array, centre_i: int, centre_j: int, starts: Array, steps: Array, beliefs: Array) -> None:
    """Both "a vehicle stands here" and "this is clear" must outweigh what speaks against them several times."""
    odds = 1 / LABEL_ERROR - 1
    for line in range(len(starts)):
        for k in range(beliefs.shape[1]):
            i = math.floor((starts[line, 0] + k * steps[line, 0]) / CELL)
            j = math.floor((starts[line, 1] + k * steps[line, 1]) / CELL)
            if max(abs(i - centre_i), abs(j - centre_j)) >= SIZE // 2:
                continue
            cell, belief = tallies[i & (SIZE - 1), j & (SIZE - 1)], beliefs[line, k]
            obstacle = cell.obstacle * (cell.obstacle_views >= 2)
            against = LABEL_ERROR * cell.clear + (1 + odds) * cell.no_vehicle  # depth alone is often wrong on paint
            belief.road = _balance(cell.road, cell.pavement)
            belief.drivable = _balance(odds * cell.road, cell.pavement + odds * obstacle)
            if cell.vehicle + obstacle == 0:  # as most cells are
                belief.clear = _balance(cell.clear, 0.0)
                belief.vehicle = _balance(0.0, against)
                belief.tall = belief.trail = belief.shift = belief.stayed = belief.obstacle = 0
                continue
            belief.vehicle = _balance(cell.vehicle, obstacle + against)
            belief.stayed = max(belief.vehicle, 0.0) * (cell.vehicle_views > 1)
            belief.tall = cell.tall / (cell.vehicle + GLIMPSE)
            by_depth = 1.0 if cell.no_vehicle > cell.clear else 1 / 2
            belief.trail = by_depth * max(0.0, min(_balance(cell.vehicle, 0.0), -belief.vehicle))
            belief.shift = max(0.0, min(_balance(cell.skin, 0.0), -belief.vehicle))
            belief.obstacle = max(0.0, _balance(odds * obstacle, cell.clear + odds * cell.vehicle))
            belief.clear = _balance(cell.clear, odds * (cell.vehicle + obstacle))
            belief.road = (1 - belief.obstacle) * belief.road - belief.obstacle


@inlined
def _balance(pro: float, contra: float) -> float:
    return (pro - contra) / (pro + contra + GLIMPSE)
