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

    @classmethod
    def of(cls, matrix: Array) -> "Pose":
        """A 4x4 transform, seen from above."""
        return cls(float(matrix[0, 3]), float(matrix[1, 3]), math.atan2(matrix[1, 0], matrix[0, 0]))

    @classmethod
    def on_arc(cls, forward: float, left: float, turn: float) -> "Pose":
        """Where a steady motion ends that covers these metres and radians."""
        shortening = math.sin(turn / 2) / (turn / 2) if turn else 1.0
        return cls(yaw=turn / 2) @ cls(shortening * forward, shortening * left, turn / 2)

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

    def steered_towards(self, other: "Pose", share: float) -> "Pose":
        """The same along the arc that joins the two, which matters where they are far apart."""
        way = self.inverse @ other
        chord = Pose(yaw=-way.yaw / 2) @ way
        scale = share / Pose().distance(Pose.on_arc(1, 0, way.yaw))
        return self @ Pose.on_arc(scale * chord.x, scale * chord.y, share * way.yaw)
