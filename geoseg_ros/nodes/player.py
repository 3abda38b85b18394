"""A bag's messages onto their topics."""

import time
from collections.abc import Callable

from rclpy.node import Node

from geoseg_ros.errors import InputError
from geoseg_ros.messages import SECOND
from geoseg_ros.nodes.runtime import latched, message_type
from geoseg_ros.replay.bag import Bag
from geoseg_ros.replay.topics import COMPRESSED, IMAGE, INFO, ODOMETRY

SETTLE = 1.0  # seconds for the nodes to find each other too, and for the last messages to leave
LONGEST_PAUSE = 1.0  # seconds behind schedule that are made up for by playing faster


class Player(Node):
    def __init__(self, bag: Bag) -> None:
        super().__init__("geoseg_play")
        self._bag, self._outlets = bag, {}
        for topic, kind in bag.topics.items():
            if known := message_type(kind):
                once = topic.endswith("tf_static") or kind == INFO
                self._outlets[topic] = self.create_publisher(known, topic, latched(100) if once else 100)
            else:
                self.get_logger().info(f"skipping {topic}: {kind} is not installed")

    def wait_for_nodes(self, seconds: float, alive: Callable[[], bool] = lambda: True) -> None:
        """Until a picture and the odometry have subscribers. The nodes subscribe only once they are ready."""
        wanted = [
            outlets
            for kinds in ((IMAGE, COMPRESSED), (ODOMETRY,))
            if (outlets := [outlet for topic, outlet in self._outlets.items() if self._bag.topics[topic] in kinds])
        ]
        deadline = time.monotonic() + seconds
        while not all(any(outlet.get_subscription_count() for outlet in outlets) for outlets in wanted):
            if not alive():
                raise InputError("a node ended before it was ready")
            if time.monotonic() > deadline:
                self.get_logger().warning("playing, although the picture or the odometry has no subscriber")
                return
            time.sleep(0.1)
        time.sleep(SETTLE)

    def play(self, rate: float) -> None:
        origin = None  # the wall time at which the bag's clock was zero
        for record in self._bag.records(self._outlets):
            due = record.time / SECOND / rate
            if origin is None or time.monotonic() - origin - due > LONGEST_PAUSE:
                origin = time.monotonic() - due
            time.sleep(max(0.0, origin + due - time.monotonic()))
            self._outlets[record.topic].publish(record.cdr)
        time.sleep(SETTLE)
