"""Two frames of a moving camera, resampled so that each point stays in its row.

Rays are unrolled from a cylinder around the line between the two viewpoints: a row is an angle
around that line, and a column is a distance along it. That holds for any motion, also towards the
scene, where the columns are spaced ever wider so that the cylinder can come near the epipole.
"""

import math

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.vectors import LANES, vectors_for

NEAREST_TO_EPIPOLE = 6.0  # the cotangent of the angle within which depth is unknown
LARGEST_SCALE = 200.0  # pixels a radian


class Cylinder:
    """`rays` are the newer frame's, in its optical axes; `baseline` leads from it to the older one."""

    def __init__(self, camera: Camera, rays: Array, baseline: Array) -> None:
        along = baseline / np.linalg.norm(baseline)
        outward = np.array([0, 0.1, 1.0]) - along * (along @ [0, 0.1, 1.0])
        outward /= np.linalg.norm(outward)
        self.axes = np.array([along, np.cross(outward, along), outward])  # optical axes to the cylinder's
        self.scale = min(camera.fx, LARGEST_SCALE)
        self._row_scale = self.scale * camera.fy / camera.fx
        self._spread = 1.0 if abs(along[2]) > 0.5 else 0.01
        self._matrix = camera.matrix

        x, y, z = cv2.split(cv2.transform(rays, self.axes))
        self.radii, turns = cv2.cartToPolar(-z, -y)  # of a pixel's ray; turns from 0 to 2 pi, with pi outward
        self.heights = np.clip(x / self.radii, -NEAREST_TO_EPIPOLE, NEAREST_TO_EPIPOLE)
        columns = np.arcsinh(np.float32(self._spread) * self.heights) * np.float32(self.scale / self._spread)
        rows = turns * np.float32(self._row_scale)
        self._left, self._top = float(columns.min()), float(rows.min())
        self.columns, self.rows = columns - self._left, rows - self._top  # where each pixel lands
        self.shape = int(self.columns.max()) + 2, LANES * vectors_for(int(self.rows.max()) + 2)

    def height(self, columns: Array) -> Array:
        """Along the cylinder of radius 1."""
        return np.sinh((columns + self._left) * (self._spread / self.scale)) / self._spread

    def unrolled(self, grey: Array, rotation: Array, margin: int) -> Array:
        """Columns x rows of a frame whose optical axes `rotation` takes to the newer one's, from `margin` earlier."""
        turns = (np.arange(self.shape[1]) + self._top) / self._row_scale - math.pi
        heights = self.height(np.arange(-margin, self.shape[0])).astype(np.float32)
        projection = (self._matrix @ rotation.T @ self.axes.T).astype(np.float32)
        around = projection[:, 1:] @ np.array([np.sin(turns), np.cos(turns)], np.float32)
        return cv2.remap(grey, *_maps(around, projection[:, 0].copy(), heights), cv2.INTER_LINEAR)


@kernel
def _maps(around: Array, along: Array, heights: Array) -> Array:
    maps = np.empty((2, len(heights), around.shape[1]), np.float32)
    for column, height in enumerate(heights):
        u, v, z = along[0] * height, along[1] * height, along[2] * height
        for row in range(around.shape[1]):
            inverse = np.float32(1) / max(z + around[2, row], np.float32(1e-3))
            maps[0, column, row] = (u + around[0, row]) * inverse
            maps[1, column, row] = (v + around[1, row]) * inverse
    return maps
