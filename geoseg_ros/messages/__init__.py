"""Messages to arrays and back, and pairing by stamp.

Everything here takes rclpy's and rosbags' messages alike, so the nodes and `replay` share it.
"""

from typing import Any

Message = Any
SECOND = 10**9  # stamps are nanoseconds
BACK = 1 * SECOND  # a stamp further back than this is not late: the clock has jumped


def stamp_of(message: Message) -> int:
    return message.header.stamp.sec * SECOND + message.header.stamp.nanosec
