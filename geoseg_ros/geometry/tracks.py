"""Points that are followed from one picture to the next, for stereo fusion and for the camera watch."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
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


class Picture:
    """An image, with what tracking needs of it."""

    def __init__(self, image: Array) -> None:
        self._image = image

    @cached_property
    def grey(self) -> Array:
        return self._image if self._image.ndim == 2 else cv2.cvtColor(self._image, cv2.COLOR_BGR2GRAY)

    @cached_property
    def halved(self) -> Array:
        return cv2.resize(self.grey, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)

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
        blank = cv2.erode((self.grey[::4, ::4] == 0).view(np.uint8), np.ones((3, 3)))
        near_blank = cv2.dilate(blank, np.ones((9, 9))) > 0  # a mask's rim stands still
        return points[~near_blank[points[:, 1] // 4, points[:, 0] // 4]]


class Tracks(NamedTuple):
    origin: Array  # the earlier picture, in grey
    starts: Array  # whole pixels of it
    ends: Array
    tried: int  # the corners that should have stayed in the picture


def follow(earlier: Picture, later: Picture, camera: Camera, step: Pose, is_road: Array, nearness: Array) -> Tracks:
    """Each corner is sought from where `step` should have taken it. The road shears as it passes, so it is warped.

    `is_road` and `nearness`, an inverse depth that is NaN where unknown, are what is believed of the earlier corners.
    """
    motion = camera.projection @ step.inverse.matrix
    far = motion[:, :3] @ camera.to_rays
    parallax = motion @ [*camera.position, 1]
    ground = far - np.outer(parallax, camera.to_rays[2] / camera.position[2])
    size = earlier.grey.shape[::-1]

    corners = earlier.corners
    on_road = is_road & (corners @ camera.to_rays[2, :2] + camera.to_rays[2, 2] < 0)
    pixels = np.column_stack([corners, np.ones(len(corners))])
    nearness = np.nan_to_num(nearness, nan=1 / USUAL_DEPTH)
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
    starts = corners[np.concatenate([road, rest])]
    return Tracks(earlier.grey, starts[found], np.vstack([road_ends, rest_ends])[found], len(found))


def _divided(homogeneous: Array) -> Array:
    return homogeneous[:, :2] / np.maximum(homogeneous[:, 2:], 1e-3)


def _matched(first: Array, second: Array, points: Array, guesses: Array) -> tuple[Array, Array]:
    """Where the points went, and whether they look the same there."""
    contrasts = _contrasts(first, points)  # even of none, so that a blank picture warms it up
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
    return ends, (found[:, 0] > 0) & (difference[:, 0] < ALIKE * contrasts)


@kernel
def _contrasts(image: Array, points: Array) -> Array:
    """The standard deviation in each point's window."""
    contrasts = np.empty(len(points), np.float32)
    reach = WINDOW // 2
    for n, (u, v) in enumerate(points):
        contrasts[n] = image[v - reach : v + reach + 1, u - reach : u + reach + 1].std()
    return contrasts
