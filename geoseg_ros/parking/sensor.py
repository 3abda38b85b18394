"""The sensor model: what one view says about each cell of ground.

It answers two questions. What does the ground look like? And does a surface stand on it, or does the camera
see through that place? Hidden ground answers neither.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.classes import HORIZONTAL, MARKING, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.parking.constants import BUMPER, CELL, DOOR, LABEL_ERROR, RANGE_ERROR, SIGHT
from geoseg_ros.parking.posts import SHAFT

TALLY = np.dtype(  # the weight of the views that said so
    [
        *((name, "f4") for name in ("road", "pavement", "vehicle", "obstacle", "clear")),
        ("skin", "f4"),  # a vehicle's very surface, by depth
        ("no_vehicle", "f4"),  # clear by the label too
        ("tall", "f4"),  # less the views that saw over the vehicle
        *((name, "f4") for name in ("vehicle_views", "obstacle_views")),  # numbers, not weights
    ]
)
GROUND, SILL, LOW, BONNET, ROOF = range(5)  # the heights at which a cell is probed
HIDDEN, CLEAR, ON_VEHICLE, ON_OBSTACLE = range(4)


class Eye(NamedTuple):
    """A camera in the odometry's frame. `u`, `v` and `z` project (x, y, height, 1), taken from the ground under it."""

    x: float
    y: float
    height: float
    sight: float
    has_depth: bool
    rows: int
    columns: int
    u: tuple[float, ...]
    v: tuple[float, ...]
    z: tuple[float, ...]


@kernel
def add_view(tallies: Array, labels: Array, depth: Array, posts: Array, eye: Eye, trust: float) -> None:
    """`labels`, `depth` and `posts` are flat, with one more pixel that is unknown. `tallies` wraps around."""
    size = len(tallies)
    bumper = min(BUMPER, 0.6 * eye.height)
    levels = (0.0, 2 / 3 * bumper, bumper, 5 / 3 * bumper, 4 * BUMPER)
    pixels = np.empty((len(levels), size), np.uint32)
    inverses = np.empty((len(levels), size), np.float32)
    for i in range(math.ceil((eye.x - eye.sight) / CELL), math.floor((eye.x + eye.sight) / CELL)):
        dx = (i + 0.5) * CELL - eye.x
        first, last = _cells_in_view(eye, dx)
        for n, level in enumerate(levels):  # apart from the rest, this vectorises
            for k in range(last - first):
                pixels[n, k], inverses[n, k] = _aim(eye, dx, (first + k + 0.5) * CELL - eye.y, level)
        for k in range(last - first):
            dy = (first + k + 0.5) * CELL - eye.y
            distance = math.sqrt(dx * dx + dy * dy)
            error = CELL + RANGE_ERROR * distance
            weight = trust * (SIGHT / 3 / max(distance, 2.0)) ** 2
            cell = tallies[i & (size - 1), (first + k) & (size - 1)]

            below = labels[pixels[GROUND, k]]
            if not eye.height * (1 - depth[pixels[GROUND, k]] * inverses[GROUND, k]) > bumper / 2 + error / 3:
                cell.road += weight * ((below == ROAD) | (below == MARKING))
                cell.pavement += weight * (below == HORIZONTAL)

            stands = named = False
            for n in range(SILL, len(levels)):
                ratio = depth[pixels[n, k]] * inverses[n, k]  # of the surface's distance to the probe's
                raised = eye.height - (eye.height - levels[n]) * ratio > max(levels[n], bumper) / 2
                here = (distance * abs(ratio - 1) < error) & raised
                stands |= here & (labels[pixels[n, k]] != VEHICLE)
                named |= here & (labels[pixels[n, k]] == VERTICAL)

            n = LOW if pixels[LOW, k] < len(labels) - 1 else BONNET  # a roof camera looks over the bumpers beside us
            above, ratio = labels[pixels[n, k]], depth[pixels[n, k]] * inverses[n, k]
            beyond = distance * (ratio - 1)
            # No vehicle is under the ground: that is the depth of a reflection, or a blunder.
            if math.isnan(ratio) or (above == VEHICLE and eye.height - (eye.height - levels[n]) * ratio < CELL):
                beyond = np.nan
                answer = _by_outline(eye, labels, dx, dy, distance, below, above)
                is_post = posts[pixels[GROUND, k]] > 0 and posts[pixels[SILL, k]] > 0
                # A post's foot is often mislabelled, so its shaft counts too. Other views clear the rest of that ray.
                is_shaft = max(posts[pixels[SILL, k]], posts[pixels[LOW, k]]) == SHAFT
                answer = ON_OBSTACLE if answer != ON_VEHICLE and (is_post or is_shaft) else answer
                named |= is_post
            elif above == VEHICLE and -error - DOOR < beyond < error / 3:
                answer = ON_VEHICLE
            else:
                answer = CLEAR if beyond > 0 else HIDDEN

            if answer == ON_VEHICLE:
                top = labels[pixels[ROOF, k] if pixels[ROOF, k] < len(labels) - 1 else pixels[n, k] % eye.columns]
                cell.vehicle += weight
                cell.vehicle_views += 1
                cell.skin += weight * (beyond > -error / 2)
                cell.tall += weight * (1 if top == VEHICLE else 0 if top == UNLABELLED else -1)
            elif answer == ON_OBSTACLE or stands:
                cell.obstacle += weight * (1 if eye.has_depth else 2)  # labels alone lose thin things in most views
                cell.obstacle_views += 1 + trust * named  # one fresh view places a post, or what depth and label show
            elif answer == CLEAR:
                cell.clear += weight
                # Where the depth and the label agree, both would have to be wrong.
                cell.no_vehicle += weight * (above != VEHICLE) / (LABEL_ERROR if beyond > error else 1.0)


@inlined
def _by_outline(eye: Eye, labels: Array, dx: float, dy: float, distance: float, below: Any, above: Any) -> int:
    """With no depth, a thing stands where its foot is."""
    if _is_ground(above):
        return HIDDEN if below == VERTICAL else CLEAR
    if above == UNLABELLED:
        return HIDDEN
    if not _is_ground(below):
        nearer = max(0.0, 1 - RANGE_ERROR - (CELL + DOOR) / distance)
        front = labels[_aim(eye, nearer * dx, nearer * dy, 0.0)[0]]
        if above == VEHICLE and below != VERTICAL and (_is_ground(front) or front == UNLABELLED):
            return ON_VEHICLE
        if below == VERTICAL and _is_ground(front):
            return ON_OBSTACLE
    return CLEAR if above == VERTICAL and _is_ground(below) else HIDDEN


@inlined
def _is_ground(label: Any) -> Any:
    return (label == ROAD) | (label == MARKING) | (label == HORIZONTAL)


@inlined
def _aim(eye: Eye, dx: float, dy: float, level: float) -> tuple[int, float]:
    """The pixel that shows a point, or the unknown one, and the inverse of the point's depth."""
    inverse = 1 / (eye.z[0] * dx + eye.z[2] * level + eye.z[3] + eye.z[1] * dy)
    column = (eye.u[0] * dx + eye.u[2] * level + eye.u[3] + eye.u[1] * dy) * inverse + 0.5
    row = (eye.v[0] * dx + eye.v[2] * level + eye.v[3] + eye.v[1] * dy) * inverse + 0.5
    inside = (inverse > 0) & (column >= 0) & (column < eye.columns) & (row >= 0) & (row < eye.rows)
    return int(row) * eye.columns + int(column) if inside else eye.rows * eye.columns, inverse


@inlined
def _cells_in_view(eye: Eye, dx: float) -> tuple[int, int]:
    """The part of a row of cells that is within sight, and within the picture's width and a rim."""
    chord = math.sqrt(max(eye.sight**2 - dx * dx, 0.0))
    first, last = math.ceil((eye.y - chord) / CELL), math.floor((eye.y + chord) / CELL)
    for sign, edge in ((1.0, -0.1 * eye.columns), (-1.0, 1.1 * eye.columns)):
        slope = sign * (eye.u[1] - edge * eye.z[1]) + 1e-12
        crossing = eye.y - sign * (eye.u[3] + eye.u[0] * dx - edge * (eye.z[3] + eye.z[0] * dx)) / slope
        bound = math.ceil(min(max(crossing / CELL - 0.5, first), last))
        first, last = (bound, last) if slope > 0 else (first, bound)
    return first, last
