"""Poses out of messages."""

import math

from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import FURTHEST, Pose
from geoseg_ros.messages import Message


def to_pose(message: Message) -> Pose:
    """An Odometry's pose in the plane."""
    at, q = message.pose.pose.position, message.pose.pose.orientation
    if not (0.9 < math.hypot(q.x, q.y, q.z, q.w) < 1.1 and math.hypot(at.x, at.y) < FURTHEST):
        raise InputError("the odometry is lost: its pose is not finite, or its quaternion is zero")
    return Pose(at.x, at.y, math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2))
