"""Rotations as quaternions and as matrices. SciPy has them too, but would cost each node 35 MB."""

from collections.abc import Sequence

import cv2
import numpy as np

from geoseg_ros.arrays import Array

Quaternion = tuple[float, float, float, float]  # x, y, z, w


def matrix_of(quaternion: Sequence[float]) -> Array:
    """Of a quaternion of any length but 0."""
    x, y, z, w = quaternion
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    return np.eye(3) + 2 * (w * cross + cross @ cross) / (x * x + y * y + z * z + w * w)


def quaternion_of(matrix: Array) -> Quaternion:
    """Each row of `products` is a multiple of it, and the largest is the most exact."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = matrix.tolist()
    products = np.array(
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    row = products[products.diagonal().argmax()]
    return tuple((row / np.linalg.norm(row)).tolist())


def about(vector: Sequence[float] | Array) -> Array:
    """The matrix that turns about a vector, by its length in radians."""
    return cv2.Rodrigues(np.array(vector, float))[0]
