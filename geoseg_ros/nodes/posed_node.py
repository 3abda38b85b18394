"""A camera node whose step needs each frame's pose."""

from functools import partial

from nav_msgs.msg import Odometry

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message
from geoseg_ros.messages.motion import MOTIONS, TRANSFORMS, Motion
from geoseg_ros.nodes.camera_node import MOTION_QOS, CameraNode
from geoseg_ros.nodes.runtime import every, message_type
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.gate import OdometryGate
from geoseg_ros.timing.pairing import Pair
from geoseg_ros.timing.trajectory import NOTICES, Course


class PosedNode(CameraNode):
    """A subclass is given pairs in `on_posed`, and passes each break in the odometry on to its step in `follow`."""

    def __init__(self, name: str, picture: str, live: tuple[str, ...]) -> None:
        super().__init__(name, (picture, "odom"), live)
        self.gate: OdometryGate[Pair] = OdometryGate(self._on_break, self.config.time_offset)
        self._motion = Motion(self.calibration.frames, patience=SECOND if message_type(TRANSFORMS) else 0)
        self._has_topic = False  # something is published on `odom`
        self._picture_stamp = 0

    @property
    def frame_id(self) -> str:
        """Of the poses."""
        return self._motion.frame_id

    def on_posed(self, pair: Pair, pose: Pose) -> None:
        raise NotImplementedError

    def follow(self, course: Course) -> None:
        raise NotImplementedError

    def listen_to_odometry(self) -> None:
        """`odom` takes the type that is published on it. While nothing is, the motion is looked for on /tf."""
        if self.resolve_topic_name("odom") == self.resolve_topic_name("/tf"):
            return  # which is read already
        self._subscription = self.subscribe(Odometry, "odom", self._on_odometry, MOTION_QOS)
        every(self, 0.2, partial(self._follow_type, self._subscription.topic_name))

    def on_transforms(self, message: Message) -> None:
        if self._has_topic:
            super().on_transforms(message)
        else:
            self.health.received["odom"] += self._add_motion(message)

    def needs_transforms(self) -> bool:
        return super().needs_transforms() or not self._has_topic or bool(self._motion.problem)

    def on_pair(self, pair: Pair) -> None:
        self._picture_stamp = pair.stamp
        self.gate.add(pair.stamp, pair)
        self._advance()

    def _follow_type(self, topic: str) -> None:
        """DDS allows a topic one type in a process, and the executor frees the old one only after this call."""
        offered = [offer.topic_type for offer in self.get_publishers_info_by_topic(topic)]
        self._has_topic |= bool(offered)
        kinds = [known for kind in offered if kind in MOTIONS and (known := message_type(kind))]
        if offered and not kinds:
            self.health.problem("odom", f"{topic} is a {offered[0]}, which gives us no motion")
        elif kinds and self._subscription is None:
            self._subscription = self.subscribe(kinds[0], "odom", self._on_odometry, MOTION_QOS)
        elif kinds and self._subscription.msg_type not in kinds:
            self.destroy_subscription(self._subscription)
            self._subscription = None

    def _on_odometry(self, message: Message) -> None:
        self._has_topic = True
        self._add_motion(message)

    def _add_motion(self, message: Message) -> int:
        """Gives how many poses it held."""
        for stamp, pose in (poses := self._motion.poses(message)):
            self.gate.add_pose(stamp, pose)
        if self._motion.problem:
            self.health.problem("odometry's frame", self._motion.problem)
        self._advance()
        return len(poses)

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
