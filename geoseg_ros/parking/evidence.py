"""What the views say about each 10 cm of ground around the vehicle.

A cell is asked two questions in every view. What does its ground look like? And is anything
standing on it at bumper height, or does the camera see through that place? Ground that is
hidden answers neither, and a vehicle that has moved on is outvoted by the views through it.
"""

import math

import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.classes import HORIZONTAL, MARKING, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.view import View

CELL = 0.1
SIZE = 512  # cells a side, of a square that scrolls with the vehicle
FURTHEST = 18.0  # metres that a camera is ever trusted to
BUMPER = 0.45  # a height at which every vehicle is solid from end to end
OTHER_HEIGHTS = (0.25, 0.9, 1.5)  # where depth is also searched for obstacles

FOR_ROAD, FOR_PAVEMENT, FOR_VEHICLE, FOR_OBSTACLE, FOR_NOTHING, OBSTACLE_VIEWS = range(6)  # a cell's tallies
# Its verdict. WAS_COVERED is road that looked like a vehicle in many views, but not in most.
UNSEEN, IS_ROAD, WAS_COVERED, IS_PAVEMENT, IS_BLOCKED, IS_VEHICLE = range(6)
ENOUGH = 0.5  # a view from half the camera's range weighs 1


def sight(camera: Camera) -> float:
    """The range at which one row of pixels covers half a metre of ground."""
    return min(FURTHEST, max(8.0, math.sqrt(0.5 * camera.fy * camera.position[2])))


class EvidenceGrid:
    def __init__(self) -> None:
        self._tallies = np.zeros((SIZE, SIZE, 6), np.float32)
        self._centre = (0, 0)

    def add(self, view: View, pose: Pose) -> None:
        self._scroll_to(pose)
        camera = view.camera
        eye = pose @ Pose(*camera.position[:2])
        projection = camera.projection @ view.ground() @ pose.inverse.matrix
        depth = np.empty((0, 0), np.float32) if view.depth is None else view.depth
        _tally(self._tallies, view.labels, depth, projection, eye.x, eye.y, camera.position[2], sight(camera))

    def along(self, starts: Array, steps: Array, count: int) -> tuple[Array, Array]:
        """The verdicts at `count` steps from each start, and how much of each cell's evidence agrees."""
        return _judge(self._tallies, starts, steps, count)

    def _scroll_to(self, pose: Pose) -> None:
        """Clear the rows and columns that wrap around to become new ground."""
        centre = math.floor(pose.x / CELL), math.floor(pose.y / CELL)
        for axis, (old, new) in enumerate(zip(self._centre, centre)):
            entering = min(old, new) + SIZE // 2 + np.arange(min(abs(new - old), SIZE))
            self._tallies.swapaxes(0, axis)[entering % SIZE] = 0
        self._centre = centre


@inlined
def _look(labels: Array, depth: Array, u: float, v: float, z: float) -> tuple[int, float]:
    """The label and depth at homogeneous image coordinates."""
    column, row = u / z + 0.5, v / z + 0.5
    if not (z > 0 and 0 <= column < labels.shape[1] and 0 <= row < labels.shape[0]):
        return UNLABELLED, np.nan
    i, j = np.uint64(row), np.uint64(column)
    return int(labels[i, j]), float(depth[i, j]) if depth.size else np.nan


@inlined
def _is_ground(label: int) -> bool:
    return label == ROAD or label == MARKING or label == HORIZONTAL


@kernel
def _tally(
    tallies: Array, labels: Array, depth: Array, p: Array, x: float, y: float, height: float, sight: float
) -> None:
    """Add one view from a camera at x, y and `height`, whose projection of the world is `p`."""
    eye_u, eye_v, eye_z = p[:, 0] * x + p[:, 1] * y + p[:, 3]  # of the ground under the camera
    up_u, up_v, up_z = p[:, 2]
    bumper = min(BUMPER, 0.6 * height)
    for i in range(math.ceil((x - sight) / CELL), math.floor((x + sight) / CELL)):
        dx = (i + 0.5) * CELL - x
        chord = math.sqrt(max(sight * sight - dx * dx, 0.0))
        for j in range(math.ceil((y - chord) / CELL), math.floor((y + chord) / CELL)):
            dy = (j + 0.5) * CELL - y
            u, z = eye_u + p[0, 0] * dx + p[0, 1] * dy, eye_z + p[2, 0] * dx + p[2, 1] * dy
            if not (z > 0 and -0.2 * labels.shape[1] * z < u < 1.2 * labels.shape[1] * z):
                continue
            v, distance = eye_v + p[1, 0] * dx + p[1, 1] * dy, math.sqrt(dx * dx + dy * dy)
            cell, weight = tallies[i & (SIZE - 1), j & (SIZE - 1)], (0.5 * sight / max(distance, 1.0)) ** 2

            below, measured = _look(labels, depth, u, v, z)
            if _is_ground(below) and not height * (1 - measured / z) > 0.2 + 0.01 * z:
                cell[FOR_PAVEMENT if below == HORIZONTAL else FOR_ROAD] += weight

            above, measured = _look(labels, depth, u + bumper * up_u, v + bumper * up_v, z + bumper * up_z)
            margin = 0.08 + 0.03 * distance
            beyond = distance * (measured / (z + bumper * up_z) - 1)  # how far behind this place the surface is
            stands = above != VEHICLE and abs(beyond) < margin
            for level in OTHER_HEIGHTS:
                if depth.size and level < 2 * height:
                    label, there = _look(labels, depth, u + level * up_u, v + level * up_v, z + level * up_z)
                    stands |= label != VEHICLE and distance * abs(there / (z + level * up_z) - 1) < margin

            if above == VEHICLE and -margin - 0.4 < beyond < margin / 3:
                cell[FOR_VEHICLE] += weight
            elif stands:
                cell[FOR_OBSTACLE] += weight
                cell[OBSTACLE_VIEWS] += 1
            elif not math.isnan(beyond):
                cell[FOR_NOTHING] += weight * (beyond > 0)
            elif _is_ground(below) and above == VERTICAL:
                cell[FOR_NOTHING] += weight
            elif above == VEHICLE and below == VEHICLE:
                # Without depth, all that a vehicle hides may be vehicle; other views carve the rest away.
                cell[FOR_VEHICLE] += weight * (0.1 if depth.size else 1.0)
            elif below == VERTICAL:
                nearer = min(1.0, 2.5 * margin / distance)
                u, v, z = u + nearer * (eye_u - u), v + nearer * (eye_v - v), z + nearer * (eye_z - z)
                if _is_ground(_look(labels, depth, u, v, z)[0]):  # its foot is here
                    cell[FOR_OBSTACLE] += weight
                    cell[OBSTACLE_VIEWS] += 1
            elif _is_ground(above):
                cell[FOR_NOTHING] += weight


@kernel
def _judge(tallies: Array, starts: Array, steps: Array, count: int) -> tuple[Array, Array]:
    verdicts, agreement = (np.full((len(starts), count), UNSEEN, np.uint8), np.zeros((len(starts), count), np.float32))
    for ray in range(len(starts)):
        for k in range(count):
            i = math.floor((starts[ray, 0] + k * steps[ray, 0]) / CELL) & (SIZE - 1)
            j = math.floor((starts[ray, 1] + k * steps[ray, 1]) / CELL) & (SIZE - 1)
            road, pavement, vehicle, obstacle, nothing, obstacle_views = tallies[i, j]
            asked = vehicle + obstacle + nothing
            if vehicle > ENOUGH and vehicle > 0.7 * asked:
                verdicts[ray, k], agreement[ray, k] = IS_VEHICLE, vehicle / asked
            elif obstacle_views > 1 and obstacle > 0.25 * asked:
                verdicts[ray, k], agreement[ray, k] = IS_BLOCKED, obstacle / asked
            elif road + pavement > ENOUGH:
                verdicts[ray, k] = (
                    IS_PAVEMENT if pavement >= road else WAS_COVERED if vehicle > 0.3 * asked else IS_ROAD
                )
                agreement[ray, k] = max(road, pavement) / (road + pavement + obstacle)
    return verdicts, agreement
