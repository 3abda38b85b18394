"""A camera node whose step needs each frame's pose."""

from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.odometry import to_pose
from geoseg_ros.nodes.camera_node import CameraNode
from geoseg_ros.timing.gate import OdometryGate
from geoseg_ros.timing.pairing import Pair
from geoseg_ros.timing.trajectory import NOTICES, Course


class PosedNode(CameraNode):
    """A subclass is given pairs in `on_posed`, and passes each break in the odometry on to its step in `follow`."""

    def __init__(self, name: str, picture: str, live: tuple[str, ...]) -> None:
        super().__init__(name, (picture, "odom"), live)
        self.gate: OdometryGate[Pair] = OdometryGate(self._on_break, self.config.time_offset)
        self.frame_id = "odom"  # of the poses
        self._picture_stamp = 0

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        raise NotImplementedError

    def follow(self, course: Course) -> None:
        raise NotImplementedError

    def listen_to_odometry(self) -> None:
        qos = QoSProfile(depth=200, reliability=ReliabilityPolicy.BEST_EFFORT)
        self.subscribe(Odometry, "odom", self._on_odometry, qos)

    def on_pair(self, pair: Pair) -> None:
        self._picture_stamp = pair.stamp
        self.gate.add(pair.stamp, pair)
        self._advance()

    def _on_odometry(self, message: Message) -> None:
        self.frame_id = message.header.frame_id or self.frame_id
        self.gate.add_pose(stamp_of(message), to_pose(message))
        self._advance()

    def _on_break(self, course: Course) -> None:
        self.health.problem(course.name, NOTICES[course])
        self.follow(course)

    def _advance(self) -> None:
        for pair, pose in self.gate.posed():
            with self.timed_frame():
                self.on_posed(pair, pose)
        if self.gate.unposed:
            lead = self.gate.lead_over(self._picture_stamp)
            offset = "" if lead is None else f"; the newest odometry is stamped {lead:+.2f} s from the newest frame"
            self.health.problem("pose", f"frames are dropped: no odometry surrounds their stamps{offset}")
            self.health.totals["frames dropped"] += self.gate.unposed
            self.gate.unposed = 0
