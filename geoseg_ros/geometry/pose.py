"""Poses in the plane."""

import math
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array

FURTHEST = 1e8  # metres from the origin, beyond which odometry is taken to be lost


def wrapped(angle: float) -> float:
    return math.remainder(angle, math.tau)


class Pose(NamedTuple):
    x: float = 0.0
    y: float = 0.0
    yaw: float = 0.0

    def __matmul__(self, local: "Pose") -> "Pose":
        """`local`, given in this pose's frame, in the frame that this pose is given in."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        x, y = self.x + cos * local.x - sin * local.y, self.y + sin * local.x + cos * local.y
        return Pose(x, y, wrapped(self.yaw + local.yaw))

    @property
    def inverse(self) -> "Pose":
        return Pose(yaw=-self.yaw) @ Pose(-self.x, -self.y)

    @property
    def matrix(self) -> Array:
        """The 4x4 transform, with heights unchanged."""
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return np.array([[cos, -sin, 0, self.x], [sin, cos, 0, self.y], [0, 0, 1, 0], [0, 0, 0, 1]])

    def distance(self, other: "Pose") -> float:
        return math.hypot(other.x - self.x, other.y - self.y)

    def towards(self, other: "Pose", share: float) -> "Pose":
        """The pose `share` of the way to `other`."""
        x, y = self.x + share * (other.x - self.x), self.y + share * (other.y - self.y)
        return Pose(x, y, wrapped(self.yaw + share * wrapped(other.yaw - self.yaw)))
