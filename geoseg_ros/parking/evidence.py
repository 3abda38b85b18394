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
THIN = 0.2  # metres to each side of a post, where ground shows again

FOR_ROAD, FOR_PAVEMENT, FOR_VEHICLE, FOR_OBSTACLE, FOR_NOTHING, FOR_TOUCH, OBSTACLE_VIEWS = range(7)  # a cell's tallies
ENOUGH = 0.5  # a view from half the camera's range weighs 1
# What the tallies of a cell come to. A cell that is none of road, pavement, blocked and vehicle is unseen.
# A vehicle's own surface or foot was seen in a `touched` cell, which is therefore not only in its shadow.
# A `clear` one was seen through. Road alone does not show that, since a camera sees in under vehicles.
FINDINGS = ("road", "pavement", "blocked", "vehicle", "touched", "clear")
VERDICT = np.dtype([*((name, "?") for name in FINDINGS), ("agreement", "f4")], align=True)


def sight(camera: Camera) -> float:
    """The range at which one row of pixels covers half a metre of ground."""
    return min(FURTHEST, max(8.0, math.sqrt(0.5 * camera.fy * camera.position[2])))


class EvidenceGrid:
    def __init__(self) -> None:
        self._tallies = np.zeros((SIZE, SIZE, 7), np.float32)
        self._centre = (0, 0)

    def add(self, view: View, pose: Pose) -> None:
        self._scroll_to(pose)
        camera = view.camera
        eye = pose @ Pose(*camera.position[:2])
        projection = camera.projection @ view.ground() @ pose.inverse.matrix
        depth = np.empty((0, 0), np.float32) if view.depth is None else view.depth
        _tally(self._tallies, view.labels, depth, projection, eye.x, eye.y, camera.position[2], sight(camera))

    def along(self, starts: Array, steps: Array, count: int) -> Array:
        """The verdicts at `count` steps from each start."""
        verdicts = np.zeros((len(starts), count), VERDICT)
        _judge(self._tallies, starts, steps, verdicts)
        return verdicts

    def _scroll_to(self, pose: Pose) -> None:
        """Clear the rows and columns that wrap around to become new ground."""
        centre = math.floor(pose.x / CELL), math.floor(pose.y / CELL)
        for axis, (old, new) in enumerate(zip(self._centre, centre)):
            entering = min(old, new) + SIZE // 2 + np.arange(min(abs(new - old), SIZE))
            self._tallies.swapaxes(0, axis)[entering % SIZE] = 0
        self._centre = centre


@inlined
def _is_ground(label: int) -> bool:
    return (label == ROAD) | (label == MARKING) | (label == HORIZONTAL)


@kernel
def _tally(
    tallies: Array, labels: Array, depth: Array, p: Array, x: float, y: float, height: float, sight: float
) -> None:
    """Add one view from a camera at x, y and `height`, whose projection of the world is `p`."""
    (rows, columns), has_depth, bumper = labels.shape, depth.size > 0, min(BUMPER, 0.6 * height)
    foot_u, foot_v, foot_z = p[:, 0] * x + p[:, 1] * y + p[:, 3]  # the ground under the camera
    (x_u, x_v, x_z), (y_u, y_v, y_z), (up_u, up_v, up_z) = p[:, 0], p[:, 1], p[:, 2]
    levels, flat_labels, flat_depth = (0.0, bumper, *OTHER_HEIGHTS), labels.ravel(), depth.ravel()
    pixels, inverses = np.empty((len(levels), SIZE), np.int32), np.empty((len(levels), SIZE))

    def aim(dx: float, dy: float, level: float) -> tuple[int, float]:
        """The pixel that shows a point, or -1, and the inverse of the point's depth."""
        inverse = 1 / (foot_z + x_z * dx + y_z * dy + up_z * level)
        column = (foot_u + x_u * dx + y_u * dy + up_u * level) * inverse + 0.5
        row = (foot_v + x_v * dx + y_v * dy + up_v * level) * inverse + 0.5
        inside = (inverse > 0) & (column >= 0) & (column < columns) & (row >= 0) & (row < rows)
        return int(row) * columns + int(column) if inside else -1, inverse

    def look(pixel: int, inverse: float) -> tuple[int, float]:
        """The label there, and the surface's distance as a multiple of the point's; NaN if unknown."""
        if pixel < 0:
            return UNLABELLED, np.nan
        return int(flat_labels[pixel]), flat_depth[pixel] * inverse if has_depth else np.nan

    def is_raised(level: float, ratio: float) -> bool:
        """Whether the surface that a point shows is off the ground, which a steep ray meets right behind it."""
        return height - (height - level) * ratio > level / 2

    def is_post(dx: float, dy: float, level: float, label: int) -> bool:
        """Whether a point shows a thing with ground close on both sides. Other views clear the rest of its ray."""
        if label != VERTICAL and label != VEHICLE:
            return False
        aside = THIN / math.sqrt(dx * dx + dy * dy)
        left, right = aim(dx - aside * dy, dy + aside * dx, level), aim(dx + aside * dy, dy - aside * dx, level)
        return _is_ground(look(left[0], left[1])[0]) and _is_ground(look(right[0], right[1])[0])

    for i in range(math.ceil((x - sight) / CELL), math.floor((x + sight) / CELL)):
        dx = (i + 0.5) * CELL - x
        chord = math.sqrt(max(sight * sight - dx * dx, 0.0))
        first, last = math.ceil((y - chord) / CELL), math.floor((y + chord) / CELL)
        for sign, edge in ((1.0, -0.2 * columns), (-1.0, 1.2 * columns)):  # keep to the view's wedge, and a rim
            slope = sign * (y_u - edge * y_z) + 1e-12
            crossing = (y - sign * (foot_u + x_u * dx - edge * (foot_z + x_z * dx)) / slope) / CELL - 0.5
            bound = math.ceil(min(max(crossing, first), last))
            first, last = (bound, last) if slope > 0 else (first, bound)
        for n, level in enumerate(levels):  # apart from the rest, this vectorises
            for k in range(last - first):
                pixels[n, k], inverses[n, k] = aim(dx, (first + k + 0.5) * CELL - y, level)
        for k in range(last - first):
            j = first + k
            dy = (j + 0.5) * CELL - y
            distance = math.sqrt(dx * dx + dy * dy)
            a, b, weight = i & (SIZE - 1), j & (SIZE - 1), (0.5 * sight / max(distance, 1.0)) ** 2

            below, ratio = look(pixels[0, k], inverses[0, k])
            if _is_ground(below) and not height * (1 - ratio) > 0.2 + 0.01 * distance:
                tallies[a, b, FOR_PAVEMENT if below == HORIZONTAL else FOR_ROAD] += weight

            above, ratio = look(pixels[1, k], inverses[1, k])
            if above == VEHICLE and (height - bumper) * ratio > height - 0.1:
                ratio = np.nan  # no vehicle is under the ground: this is the depth of a reflection, or a blunder
            beyond, margin = distance * (ratio - 1), 0.08 + 0.03 * distance  # metres from here to the surface
            stands = abs(beyond) < margin and above != VEHICLE and is_raised(bumper, ratio)
            for n in range(2, len(levels)):
                if has_depth and levels[n] < 2 * height:
                    label, ratio = look(pixels[n, k], inverses[n, k])
                    stands |= distance * abs(ratio - 1) < margin and label != VEHICLE and is_raised(levels[n], ratio)
            if math.isnan(beyond):  # a post's foot is often mislabelled, so its shaft counts too
                for n in (1, 2):
                    stands |= is_post(dx, dy, levels[n], look(pixels[n, k], inverses[n, k])[0])
            at_foot = False  # with no depth, a thing stands where its foot is
            if math.isnan(beyond) and (below == VERTICAL) | (below == VEHICLE):
                nearer = max(0.0, 1 - 2.5 * margin / distance)
                pixel, inverse = aim(nearer * dx, nearer * dy, 0.0)
                at_foot = _is_ground(look(pixel, inverse)[0])

            if above == VEHICLE and -margin - 0.4 < beyond < margin / 3:
                tallies[a, b, FOR_VEHICLE] += weight
                tallies[a, b, FOR_TOUCH] += weight
            elif stands or (at_foot and below == VERTICAL):
                tallies[a, b, FOR_OBSTACLE] += weight
                tallies[a, b, OBSTACLE_VIEWS] += 1
            elif not math.isnan(beyond):
                tallies[a, b, FOR_NOTHING] += weight * (beyond > 0)
            elif above == VEHICLE and below == VEHICLE:
                # With no depth, all that a vehicle hides may be vehicle; other views carve the rest away.
                tallies[a, b, FOR_VEHICLE] += weight * (0.1 if has_depth else 1.0)
                tallies[a, b, FOR_TOUCH] += weight * at_foot
            elif below != VERTICAL and (_is_ground(above) or (above == VERTICAL and _is_ground(below))):
                tallies[a, b, FOR_NOTHING] += weight


@kernel
def _judge(tallies: Array, starts: Array, steps: Array, verdicts: Array) -> None:
    for ray in range(len(starts)):
        for k in range(verdicts.shape[1]):
            i = math.floor((starts[ray, 0] + k * steps[ray, 0]) / CELL) & (SIZE - 1)
            j = math.floor((starts[ray, 1] + k * steps[ray, 1]) / CELL) & (SIZE - 1)
            road, pavement = tallies[i, j, FOR_ROAD], tallies[i, j, FOR_PAVEMENT]
            vehicle, obstacle = tallies[i, j, FOR_VEHICLE], tallies[i, j, FOR_OBSTACLE]
            asked, verdict = vehicle + obstacle + tallies[i, j, FOR_NOTHING], verdicts[ray, k]
            verdict.touched = tallies[i, j, FOR_TOUCH] > max(ENOUGH, 0.25 * asked)
            verdict.clear = tallies[i, j, FOR_NOTHING] > 0
            if vehicle > ENOUGH and vehicle > 0.7 * asked:
                verdict.vehicle, verdict.agreement = True, vehicle / asked
            elif tallies[i, j, OBSTACLE_VIEWS] > 1 and obstacle > 0.25 * asked:
                verdict.blocked, verdict.agreement = True, obstacle / asked
            elif road + pavement > ENOUGH:
                verdict.road, verdict.pavement = road > pavement, road <= pavement
                verdict.agreement = max(road, pavement) / (road + pavement + obstacle + vehicle)
