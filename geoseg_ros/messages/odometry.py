"""Poses for stamps. An item waits here until odometry brackets its stamp."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.messages import SECOND, Message, stamp_of
from geoseg_ros.messages.timeline import Step, Timeline

Item = TypeVar("Item")

LONGEST_GAP = 0.55 * SECOND  # between two poses that are interpolated
HISTORY = 5 * SECOND
QUEUE = 64


def to_pose(message: Message) -> Pose:
    """An Odometry's pose in the plane."""
    at, q = message.pose.pose.position, message.pose.pose.orientation
    if not (0.9 < math.hypot(q.x, q.y, q.z, q.w) < 1.1 and math.hypot(at.x, at.y) < 1e8):
        raise InputError("the odometry is lost: its pose is not finite, or its quaternion is zero")
    return Pose(at.x, at.y, math.atan2(2 * (q.w * q.z + q.x * q.y), q.w**2 + q.x**2 - q.y**2 - q.z**2))


class PoseQueue(Generic[Item]):
    """Poses are in the odometry frame as it was at the start: a reset of the odometry is stitched over."""

    def __init__(self) -> None:
        self.frame_id = "odom"
        self.stitch = Pose()  # takes the present odometry frame to ours
        self.unposed = 0  # items dropped for want of a pose
        self._timeline = Timeline()
        self._stamps: list[int] = []
        self._poses: list[Pose] = []
        self._waiting: deque[tuple[int, Item]] = deque()

    def add_odometry(self, message: Message) -> bool:
        """True if time went back, which starts a fresh drive."""
        self.frame_id = message.header.frame_id or self.frame_id
        return self.add_pose(stamp_of(message), to_pose(message))

    def add_pose(self, stamp: int, reported: Pose) -> bool:
        step = self._timeline.step(stamp)
        if step is Step.RESTART:
            self._stamps, self._poses, self.stitch = [], [], Pose()
        if step is not Step.SKIP:
            if self._poses and self._is_reset(stamp, self.stitch @ reported):
                self.stitch = self._predicted(stamp) @ reported.inverse
            old = bisect_left(self._stamps, stamp - HISTORY)
            del self._stamps[:old], self._poses[:old]
            self._stamps.append(stamp)
            self._poses.append(self.stitch @ reported)
        return step is Step.RESTART

    def add(self, stamp: int, item: Item) -> None:
        while self._waiting and (self._waiting[-1][0] > stamp or len(self._waiting) >= QUEUE):
            self._waiting.popleft()
            self.unposed += 1
        self._waiting.append((stamp, item))

    def posed(self) -> Iterator[tuple[Item, Pose]]:
        """The waiting items whose pose is now known, oldest first."""
        stamps, poses = self._stamps, self._poses
        while self._waiting and stamps and self._waiting[0][0] <= stamps[-1]:
            stamp, item = self._waiting.popleft()
            after = bisect_left(stamps, stamp)
            if stamps[after] == stamp:
                yield item, poses[after]
            elif after > 0 and (gap := stamps[after] - stamps[after - 1]) <= LONGEST_GAP:
                yield item, poses[after - 1].towards(poses[after], (stamp - stamps[after - 1]) / gap)
            else:
                self.unposed += 1

    def _predicted(self, stamp: int) -> Pose:
        """Where the motion of the last third of a second leads."""
        stamps, poses = self._stamps, self._poses
        back = max(0, bisect_left(stamps, stamps[-1] - SECOND // 3) - 1)
        return poses[back].towards(poses[-1], (stamp - stamps[back]) / max(1, stamps[-1] - stamps[back]))

    def _is_reset(self, stamp: int, pose: Pose) -> bool:
        seconds, expected = (stamp - self._stamps[-1]) / SECOND, self._predicted(stamp)
        speed_error = 5 * seconds if self._stamps[-1] - self._stamps[0] > SECOND // 4 else 70
        jumped = expected.distance(pose) > 1.5 + speed_error * seconds
        return jumped or abs(wrapped(pose.yaw - self._poses[-1].yaw)) > 0.3 + 2 * seconds
