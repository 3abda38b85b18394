"""A picture with a metre grid on the ground, by which a person can judge a mount."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import ROAD
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.steps.capture import Capture
from geoseg_ros.watch.reading import NO_CORRECTION, corrected

GRID = 12  # metres around the vehicle


class Clearest:
    """Observes a replay, and keeps the frame with the most road."""

    def __init__(self) -> None:
        self._most_road = -1

    def __call__(self, capture: Capture) -> None:
        if (road := int(np.count_nonzero(capture.labels == ROAD))) > self._most_road:
            self._most_road = road
            self._capture = capture

    def with_grid(self, correction: Array = NO_CORRECTION) -> Array:
        assert self._capture.image is not None
        return _with_grid(self._capture.image, corrected(self._capture.given or self._capture.camera, correction))


def _with_grid(image: Array, camera: Camera) -> Array:
    """The lines are whole metres in `base_link`, on the ground as the mount has it."""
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
