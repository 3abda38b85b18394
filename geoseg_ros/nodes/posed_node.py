"""A camera node whose stage needs each frame's pose."""

from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.odometry import PoseQueue
from geoseg_ros.messages.pairing import Pair
from geoseg_ros.nodes.camera_node import CameraNode


class PosedNode(CameraNode):
    """A subclass is given pairs in `on_posed`, and starts a fresh drive in `reset`."""

    def __init__(self, name: str, picture: str) -> None:
        super().__init__(name, needs=(picture, "odom"))
        self.poses: PoseQueue[Pair] = PoseQueue()

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        raise NotImplementedError

    def reset(self) -> None:
        raise NotImplementedError

    def listen_to_odometry(self) -> None:
        self.subscribe(
            Odometry, "odom", self._on_odometry, QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
        )

    def on_pair(self, pair: Pair) -> None:
        self.poses.add(stamp_of(pair.picture), pair)
        self._advance()

    def _on_odometry(self, message: Message) -> None:
        if self.poses.add_odometry(message):
            self.get_logger().warning("time went back: starting a fresh drive")
            self.reset()
        self._advance()

    def _advance(self) -> None:
        for pair, pose in self.poses.posed():
            with self.timed_frame():
                self.on_posed(pair, pose)
        if self.poses.unposed:
            self.health.problem("pose", "frames are dropped: no odometry surrounds their stamps")
            self.poses.unposed = 0
