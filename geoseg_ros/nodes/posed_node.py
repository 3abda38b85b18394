"""A camera node whose stage needs each frame's pose."""

from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.nodes.camera_node import CameraNode
from geoseg_ros.timing.gate import PoseQueue
from geoseg_ros.timing.pairing import Pair
from geoseg_ros.timing.trajectory import BROKEN, Course


class PosedNode(CameraNode):
    """A subclass is given pairs in `on_posed`, starts a fresh drive in `reset`, and a new stretch in `interrupt`."""

    def __init__(self, name: str, picture: str, live: tuple[str, ...]) -> None:
        super().__init__(name, (picture, "odom"), live)
        self.poses: PoseQueue[Pair] = PoseQueue()
        self._picture_stamp = 0

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        raise NotImplementedError

    def reset(self) -> None:
        raise NotImplementedError

    def interrupt(self) -> None:
        raise NotImplementedError

    def listen_to_odometry(self) -> None:
        self.subscribe(
            Odometry, "odom", self._on_odometry, QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
        )

    def on_pair(self, pair: Pair) -> None:
        self._picture_stamp = stamp_of(pair.picture)
        self.poses.add(self._picture_stamp, pair)
        self._advance()

    def _on_odometry(self, message: Message) -> None:
        course = self.poses.add_odometry(message)
        if course is Course.BREAKS:
            self.health.problem("jump", BROKEN)
            self.interrupt()
        elif course is Course.RESTARTS:
            self.get_logger().warning("time went back: starting a fresh drive")
            self.reset()
        self._advance()

    @property
    def _offset(self) -> str:
        lead = self.poses.lead_over(self._picture_stamp)
        return "" if lead is None else f"; the newest odometry is stamped {lead:+.2f} s from the newest frame"

    def _advance(self) -> None:
        for pair, pose in self.poses.posed():
            with self.timed_frame():
                self.on_posed(pair, pose)
        if self.poses.unposed:
            self.health.problem("pose", "frames are dropped: no odometry surrounds their stamps" + self._offset)
            self.health.totals["frames dropped"] += self.poses.unposed
            self.poses.unposed = 0
