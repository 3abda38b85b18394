"""Depth from motion is as wrong as the odometry's speed. The road in our own track is at a known depth."""

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Shape

TRACK = 0.9  # metres to each side of our middle
REACH = 6.0  # times the camera's height; further out, half a degree of pitch costs more than 5%
LARGEST_ERROR = 0.2  # a depth that is further from the road's is that of something else
FEWEST = 50  # pixels
MEMORY = 3.0  # metres


class Scale:
    """`factor` takes an inverse depth to the true one. It stays 1 for a camera that does not see our track."""

    def __init__(self, camera: Camera, shape: Shape) -> None:
        self.factor = 1.0
        _, left, up = np.moveaxis(camera.rays(shape), 2, 0)
        road = -up / camera.position[2]  # its inverse depth
        is_near = -up > 1 / REACH
        self._pixels = np.flatnonzero(is_near & (np.abs(camera.position[1] * road + left) < TRACK * road))
        self._road = road.take(self._pixels)

    def add(self, inverse_depth: Array, metres: float) -> None:
        factors = self._road / inverse_depth.take(self._pixels)
        factors = factors[np.abs(factors - 1) < LARGEST_ERROR]
        if len(factors) >= FEWEST:
            self.factor += (float(np.median(factors)) - self.factor) * min(1, metres / MEMORY)
