"""Whether the mount agrees with the ground that the camera measures."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import ROAD
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.steps.capture import Capture

GRID = 12  # metres around the vehicle


class Attitude(NamedTuple):
    """A camera over a ground plane: degrees below the horizon, degrees clockwise, and metres."""

    pitch: float
    roll: float
    height: float

    @classmethod
    def over(cls, plane: Array, camera: Camera) -> "Attitude":
        """`plane` is a, b, c of z = a x + b y + c in `base_link`."""
        length = math.hypot(plane[0], plane[1], 1)
        right, down, forward = np.array([plane[0], plane[1], -1]) @ camera.rotation / length
        height = (camera.position[2] - plane @ [*camera.position[:2], 1]) / length
        return cls(math.degrees(math.asin(forward)), math.degrees(math.atan2(right, down)), height)

    def __str__(self) -> str:
        return f"pitch {self.pitch:.1f} deg down, roll {self.roll:.1f} deg, height {self.height:.2f} m"


class GroundCheck:
    """Watches a replay. The frame with the most road is kept for the picture."""

    def __init__(self) -> None:
        self._attitudes: list[Attitude] = []
        self._best: tuple[int, Array, Camera] | None = None

    def __call__(self, capture: Capture) -> None:
        view = capture.view
        road = view.labels == ROAD
        if capture.image is not None and (self._best is None or road.sum() > self._best[0]):
            self._best = road.sum(), capture.image, view.camera
        if view.depth is not None and (road & (view.depth < 15)).mean() > 0.1:
            self._attitudes.append(Attitude.over(view.road_plane((6, 3, 1, 0.3), stiffness=0.01), view.camera))

    @property
    def configured(self) -> Attitude:
        assert self._best is not None
        return Attitude.over(np.zeros(3), self._best[2])

    @property
    def measured(self) -> Attitude | None:
        return Attitude(*np.median(self._attitudes, axis=0)) if len(self._attitudes) >= 5 else None

    def picture(self) -> Array:
        """A grid of whole metres in `base_link`, on the ground as the mount has it."""
        assert self._best is not None
        _, image, camera = self._best
        large = cv2.resize(image, None, fx=3, fy=3, interpolation=cv2.INTER_CUBIC)
        projection = camera.resized(image.shape[:2], large.shape[:2]).projection[:, [0, 1, 3]]
        run = np.linspace(-GRID, 2 * GRID, 400)
        for metres in range(-GRID, 2 * GRID + 1):
            for line in ((run, 0 * run + metres), (0 * run + metres, run)):
                pixels = np.column_stack([*line, 1 + 0 * run]) @ projection.T
                pixels = pixels[(pixels[:, 2] > 0.2) & (pixels[:, 2] < GRID)]
                points = (pixels[:, :2] / pixels[:, 2:]).astype(np.int32)
                cv2.polylines(large, [points] if len(points) else [], False, (0, 255, 255), 1, cv2.LINE_AA)
        return large
