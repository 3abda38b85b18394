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
        self._spread = 1.0 if abs(along[2]) > 0.5 else 0.01
        self._matrix = camera.matrix

        x, y, z = cv2.split(cv2.transform(rays, self.axes))
        self.radii, turns = cv2.cartToPolar(-z, -y)  # of a pixel's ray; turns from 0 to 2 pi, with pi outward
        self.heights = np.clip(x / self.radii, -NEAREST_TO_EPIPOLE, NEAREST_TO_EPIPOLE)
        columns = np.arcsinh(np.float32(self._spread) * self.heights) * np.float32(self.scale / self._spread)
        rows = turns * np.float32(self.scale)
        self._left, self._top = float(columns.min()), float(rows.min())
        self.columns, self.rows = columns - self._left, rows - self._top  # where each pixel lands
        self.shape = int(self.rows.max()) + 2, int(self.columns.max()) + 2

    def height(self, columns: Array) -> Array:
        """Along the cylinder of radius 1."""
        return np.sinh((columns + self._left) * (self._spread / self.scale)) / self._spread

    def unrolled(self, grey: Array, rotation: Array, margin: int) -> Array:
        """A frame whose optical axes `rotation` takes to the newer one's, with `margin` more columns on the left."""
        turns = (np.arange(self.shape[0]) + self._top) / self.scale - math.pi
        heights = self.height(np.arange(-margin, self.shape[1])).astype(np.float32)
        maps = _maps((self._matrix @ rotation.T @ self.axes.T).astype(np.float32), heights, turns)
        return cv2.remap(grey, maps[0], maps[1], cv2.INTER_LINEAR)


@kernel
def _maps(projection: Array, heights: Array, turns: Array) -> Array:
    maps = np.empty((2, len(turns), len(heights)), np.float32)
    for row in range(len(turns)):
        u, v, z = projection[:, 1] * np.float32(math.sin(turns[row])) + projection[:, 2] * np.float32(
            math.cos(turns[row])
        )
        du, dv, dz = projection[:, 0]
        for column in range(len(heights)):
            inverse = np.float32(1) / max(z + dz * heights[column], np.float32(1e-3))
            maps[0, row, column] = (u + du * heights[column]) * inverse
            maps[1, row, column] = (v + dv * heights[column]) * inverse
    return maps
