"""Points that are followed from one picture to the next."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import MARKING, ROAD, UNLABELLED
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose

TILE = 20  # pixels a side; each tile offers its best corner, so that the faint road gets its share
WINDOW = 11  # pixels a side that are matched
CORNERS = 40  # on the road, and as many again off it
FAINTEST = 1e-5  # of a corner, as OpenCV measures it
USUAL_DEPTH = 6.0  # metres, where a search starts that knows no better
ALIKE = 0.5  # what two matched windows may differ by, as a share of their contrast
SHORTEST_LEG = 0.2  # metres between two pictures that are compared
WITNESSES = 10  # tracks that must agree before they prove anything


class Sight:
    """A labelled picture, with its depth if there is one. `stamp` is in seconds."""

    def __init__(self, stamp: float, image: Array, labels: Array, depth: Array | None) -> None:
        self.stamp = stamp
        self.image = image
        self.labels = labels
        self.depth = depth

    @cached_property
    def grey(self) -> Array:
        return self.image if self.image.ndim == 2 else cv2.cvtColor(self.image, cv2.COLOR_BGR2GRAY)

    @cached_property
    def halved(self) -> Array:
        return cv2.resize(self.grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

    @cached_property
    def flipped(self) -> "Sight":
        depth = None if self.depth is None else self.depth[:, ::-1]
        return Sight(self.stamp, cv2.flip(self.image, 1), self.labels[:, ::-1], depth)

    @cached_property
    def detail(self) -> Array:
        """The picture less its local mean, which the exposure moves. Mid-grey is no detail."""
        return cv2.addWeighted(self.grey, 1, cv2.blur(self.grey, (31, 31)), -1, 128)

    @cached_property
    def corners(self) -> Array:
        """Columns and rows, the strongest first."""
        strength = cv2.cornerMinEigenVal(self.halved, 3)[3:-3, 3:-3]
        side = TILE // 2
        rows, columns = len(strength) // side, strength.shape[1] // side
        tiles = strength[-rows * side :, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
        tiles = tiles.reshape(rows * columns, side * side)
        best = tiles.max(axis=1)
        order = np.argsort(-best)[: np.count_nonzero(best > FAINTEST)]
        within = tiles.argmax(axis=1)[order]
        across = order % columns * side + within % side
        down = order // columns * side + within // side + len(strength) % side
        points = 2 * np.column_stack([across, down]) + 6
        near_blank = cv2.dilate(self.labels[::4, ::4], np.ones((5, 5))) == UNLABELLED  # a mask's rim stands still
        return points[~near_blank[points[:, 1] // 4, points[:, 0] // 4]]

    def is_road(self, points: Array) -> Array:
        labels = self.labels[points[:, 1], points[:, 0]]
        return (labels == ROAD) | (labels == MARKING)

    def nearness(self, points: Array) -> Array:
        """The measured inverse depth, NaN where there is none."""
        return np.full(len(points), np.nan) if self.depth is None else 1 / self.depth[points[:, 1], points[:, 0]]


class Tracks(NamedTuple):
    starts: Array  # whole pixels of the earlier picture
    ends: Array
    tried: int  # the corners that should have stayed in the picture


def follow(earlier: Sight, later: Sight, camera: Camera, step: Pose) -> Tracks:
    """Each corner is sought from where `step` should have taken it. The road shears as it passes, so it is warped."""
    motion = camera.projection @ step.inverse.matrix
    far = motion[:, :3] @ camera.to_rays
    parallax = motion @ [*camera.position, 1]
    ground = far - np.outer(parallax, camera.to_rays[2] / camera.position[2])
    size = earlier.grey.shape[::-1]

    corners = earlier.corners
    on_road = earlier.is_road(corners) & (corners @ camera.to_rays[2, :2] + camera.to_rays[2, 2] < 0)
    pixels = np.column_stack([corners, np.ones(len(corners))])
    nearness = np.nan_to_num(earlier.nearness(corners), nan=1 / USUAL_DEPTH)
    expected = _divided(np.where(on_road[:, None], pixels @ ground.T, pixels @ far.T + np.outer(nearness, parallax)))
    stays = ((expected > WINDOW / 2) & (expected < np.subtract(size, WINDOW / 2))).all(axis=1)
    road = np.flatnonzero(stays & on_road)
    road = road[np.linspace(0, len(road) - 1, min(len(road), CORNERS)).astype(int)]  # not only a bright marking's
    rest = np.flatnonzero(stays & ~on_road)[:CORNERS]

    warped = cv2.warpPerspective(later.detail, ground, size, flags=cv2.WARP_INVERSE_MAP | 1, borderValue=128)
    road_ends, road_found = _matched(earlier.detail, warped, corners[road], corners[road])
    road_ends = _divided(road_ends @ ground[:, :2].T + ground[:, 2])
    rest_ends, rest_found = _matched(earlier.detail, later.detail, corners[rest], expected[rest])
    found = np.concatenate([road_found, rest_found])
    return Tracks(corners[np.concatenate([road, rest])][found], np.vstack([road_ends, rest_ends])[found], len(found))


def _divided(homogeneous: Array) -> Array:
    return homogeneous[:, :2] / np.maximum(homogeneous[:, 2:], 1e-3)


def _matched(first: Array, second: Array, points: Array, guesses: Array) -> tuple[Array, Array]:
    """Where the points went, and whether they look the same there."""
    if not len(points):
        return np.empty((0, 2)), np.empty(0, bool)
    ends, found, difference = cv2.calcOpticalFlowPyrLK(
        first,
        second,
        points.astype(np.float32),
        guesses.astype(np.float32),
        winSize=(WINDOW, WINDOW),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        minEigThreshold=1e-5,
    )
    reach = np.arange(WINDOW) - WINDOW // 2
    contrast = first[points[:, 1, None, None] + reach[:, None], points[:, 0, None, None] + reach].std(
        axis=(1, 2), dtype=np.float32
    )
    return ends, (found[:, 0] > 0) & (difference[:, 0] < ALIKE * contrast)
