"""What the pictures show of the camera itself: how well it sees, and what travels with it."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import MARKING, ROAD, UNLABELLED
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.ground import level_rays
from geoseg_ros.watch.sight import Sight

BRIGHT = 50.0  # the grey level that the brightest parts of a good picture reach; at dusk they have over 100
SHARP = 0.3  # the share of an edge's step that a good picture takes in two pixels; real ones have 0.45 to 0.8
PLAIN = 12.0  # grey levels of a step, under which a picture has no edge by which to judge its sharpness
EDGES = 15  # rows whose edges are judged

CELL = 8  # pixels a side
MEMORY = 15.0  # metres over which a cell's changes are averaged: longer than a bus
RENEWAL = 2.0  # metres after which the mask is drawn again
NEAR = 10.0  # metres; ground that is further hardly changes either
STILL = 0.15  # of a lively cell's change
DULL = 0.27  # the same, for the rest of a patch that is still somewhere: a drop lets a blur through


def quality(sight: Sight) -> float:
    """1 for a good picture, and less the darker or the more blurred it is. A blank wall is neither."""
    small = cv2.resize(sight.halved, None, fx=1, fy=0.5, interpolation=cv2.INTER_AREA)
    brightness, fine, coarse = (
        np.sort(plane.max(axis=1))[-EDGES:].mean()
        for plane in (small, cv2.absdiff(small[:, 1:], small[:, :-1]), cv2.absdiff(small[:, 12:], small[:, :-12]))
    )
    return float(min(1.0, brightness / BRIGHT, fine / coarse / SHARP if coarse > PLAIN else 1.0))


def is_repeated(earlier: Sight, later: Sight) -> bool:
    """Whether a picture with something in it is the earlier one again, but for a codec's rounding."""
    change = cv2.norm(earlier.halved, later.halved, cv2.NORM_L1) / earlier.halved.size
    return change < 0.2 and len(earlier.corners) >= 8


def is_depth_repeated(earlier: Sight, later: Sight) -> bool:
    """Whether a measured depth is the earlier one again, to the last bit."""
    if earlier.depth is None or later.depth is None:
        return False
    probes = earlier.depth[::8, ::8]
    return np.array_equal(probes, later.depth[::8, ::8], equal_nan=True) and bool(np.isfinite(probes).any())


class Stuck:
    """Our own body and dirt: where the road should pass, no detail ever changes, and the road is seen past it."""

    def __init__(self) -> None:
        self.mask: Array | None = None  # true on what travels with us
        self._metres = 0.0
        self._due = MEMORY
        self._detail: Array | None = None
        self._means: Array | float = 0.0  # of each cell: its detail's change, its being road, and its being labelled

    def add(self, sight: Sight, camera: Camera, metres: float) -> None:
        earlier = self._detail
        self._detail = cv2.subtract(sight.halved, cv2.blur(sight.halved, (5, 5)), dtype=cv2.CV_32F)
        if earlier is None:
            return
        labels = sight.labels[CELL // 2 :: CELL, CELL // 2 :: CELL]
        change = cv2.resize(cv2.absdiff(self._detail, earlier), labels.shape[::-1], interpolation=cv2.INTER_AREA)
        change /= cv2.resize(sight.halved, labels.shape[::-1], interpolation=cv2.INTER_AREA) + 1.0  # a shadow has less
        self._metres += metres
        news = np.array([change, (labels == ROAD) | (labels == MARKING), labels != UNLABELLED])
        self._means += (news - self._means) * min(1, metres / min(self._metres, MEMORY))
        if self._metres > self._due:
            self._due = self._metres + RENEWAL
            self.mask = self._found(camera, sight.labels.shape)

    def _found(self, camera: Camera, shape: Shape) -> Array | None:
        change, road, labelled = np.asarray(self._means)
        change = np.where(labelled > 0.5, change / (np.percentile(change, 75) + 1e-9), np.inf)
        still = change < STILL
        road_beyond = np.maximum.accumulate(((road > 0.1) & ~still).sum(axis=1)) >= 3
        cells = camera.resized(shape, change.shape)
        near = level_rays(cells, change.shape)[2] * NEAR < -camera.position[2]
        stuck = cv2.erode((still & near & (road < 0.9)).view(np.uint8), np.ones((3, 3)))
        if not stuck[road_beyond | (self.mask is not None)].any():  # a blank wall has none; a row of cars may hide it
            return None
        patches = cv2.connectedComponents(cv2.erode((change < DULL).view(np.uint8), np.ones((3, 3))))[1]
        whole = np.isin(patches, patches[stuck > 0]).view(np.uint8)
        return cv2.resize(cv2.dilate(whole, np.ones((7, 7))), shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
