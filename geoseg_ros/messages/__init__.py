"""Messages to arrays and back.

Everything here takes rclpy's and rosbags' messages alike, so the nodes and `replay` share it.
"""

from typing import Any

from geoseg_ros.timing import SECOND

Message = Any


def stamp_of(message: Message) -> int:
    return message.header.stamp.sec * SECOND + message.header.stamp.nanosec
