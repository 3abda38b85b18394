"""A bag's messages onto their topics."""

import time
from collections.abc import Callable

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node, NodeNameNonExistentError

from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import COMPRESSED, IMAGE, INFO, OUR_OUTPUT
from geoseg_ros.errors import InputError
from geoseg_ros.messages.motion import MOTIONS
from geoseg_ros.nodes.runtime import latched, message_type
from geoseg_ros.timing import SECOND

OUR_NODES = ("rectify_node", "stereo_fusion_node", "segmentation_node", "parking_node")
SETTLE = 1.0  # seconds for the nodes to find each other too, and for the last messages to leave
LONGEST_PAUSE = 1.0  # seconds behind schedule that are made up for by playing faster


class Player(Node):
    def __init__(self, bag: Bag, skip_outputs: bool = False) -> None:
        super().__init__("geoseg_play")
        self._bag = bag
        self._outlets = {}
        for topic, kind in bag.topics.items():
            if skip_outputs and OUR_OUTPUT.search(topic):
                continue
            if not (known := message_type(kind)):
                self.get_logger().info(f"skipping {topic}: {kind} is not installed")
                continue
            once = topic.endswith("tf_static") or kind == INFO
            try:
                self._outlets[topic] = self.create_publisher(known, topic, latched(100) if once else 100)
            except InvalidTopicNameException:
                self.get_logger().warning(f"skipping {topic}: ROS 2 does not allow that name")

    def wait_for_nodes(self, seconds: float, alive: Callable[[], bool] = lambda: True) -> None:
        deadline = time.monotonic() + seconds
        unready = time.monotonic()
        while time.monotonic() < unready + SETTLE:
            if not alive():
                raise InputError("a node ended before it was ready")
            if not self._is_heard():
                unready = time.monotonic()
                if unready > deadline:
                    self.get_logger().warning("playing, although the picture or the odometry has no subscriber")
                    return
            time.sleep(0.1)

    def _is_heard(self) -> bool:
        """A picture and the odometry have subscribers, and so far as our nodes exist, they are all ready."""
        for kinds in ((IMAGE, COMPRESSED), MOTIONS):
            outlets = [outlet for topic, outlet in self._outlets.items() if self._bag.topics[topic] in kinds]
            if outlets and not any(outlet.get_subscription_count() for outlet in outlets):
                return False
        ours = [node for node in self.get_node_names_and_namespaces() if node[0] in OUR_NODES]
        try:  # each subscribes to its CameraInfo only once it is ready
            return all([INFO] in dict(self.get_subscriber_names_and_types_by_node(*node)).values() for node in ours)
        except NodeNameNonExistentError:  # it has just ended
            return False

    def play(self, rate: float) -> None:
        origin = None  # the wall time at which the bag's clock was zero
        for record in self._bag.records(self._outlets):
            due = record.time / SECOND / rate
            if origin is None or time.monotonic() - origin - due > LONGEST_PAUSE:
                origin = time.monotonic() - due
            time.sleep(max(0.0, origin + due - time.monotonic()))
            self._outlets[record.topic].publish(record.cdr)
        time.sleep(SETTLE)
