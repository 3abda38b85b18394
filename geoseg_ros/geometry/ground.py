"""Pixels in a level frame on the ground under the camera: across the view, along it, height."""

from functools import lru_cache

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.pose import Pose


@lru_cache(maxsize=8)
def level_rays(camera: Camera, shape: Shape) -> Array:
    """Each pixel's ray in the level frame, scaled to one metre of depth: 3 x rows x columns."""
    along, left, up = np.moveaxis(camera.rays(shape) @ Pose(yaw=camera.heading).matrix[:3, :3], 2, 0)
    return np.array([-left, along, up], dtype=np.float32)


def level_points(depth: Array, camera: Camera, cell: int = 1) -> Array:
    """Each cell centre's point in the level frame, NaN where depth is unknown: 3 x rows x columns."""
    centres = np.s_[..., cell // 2 :: cell, cell // 2 :: cell]
    points = level_rays(camera, depth.shape)[centres] * depth[centres]
    points[2] += camera.position[2]
    return points
