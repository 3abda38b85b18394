"""Poses for stamps. An item waits here until odometry brackets its stamp."""

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Iterator
from enum import Enum, auto
from typing import Generic, TypeVar

from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.messages import BACK, SECOND, Message, stamp_of
from geoseg_ros.messages.timeline import Step, Timeline

Item = TypeVar("Item")

LONGEST_GAP = 0.55 * SECOND  # between two poses that are interpolated
HISTORY = 5 * SECOND
QUEUE = 64
SLACK = 1.5  # metres that a pose may miss its prediction by, however soon it comes
HARMLESS = 0.2  # metres that a pose may miss its prediction by, and be used before the next one bears it out
CREEP = 0.5  # metres a second, under which the odometry says that we stand
BROKEN = "the odometry jumped by an unknown way: the counts are kept, and a new stretch starts"


class Course(Enum):
    """What a new pose means for the drive so far."""

    GOES_ON = auto()
    BREAKS = auto()  # we do not know how far we moved, so what we saw before cannot be joined to what we see next
    RESTARTS = auto()  # time went back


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
        self._timeline = Timeline(ahead=BACK)
        self._skipped = False  # a pose or a frame since the last pose: the clock may have gone back
        self._doubted: tuple[int, Pose] | None = None
        self._posed_until = -math.inf
        self._stamps: list[int] = []
        self._poses: list[Pose] = []
        self._waiting: deque[tuple[int, Item]] = deque()

    def add_odometry(self, message: Message) -> Course:
        self.frame_id = message.header.frame_id or self.frame_id
        return self.add_pose(stamp_of(message), to_pose(message))

    def add_pose(self, stamp: int, reported: Pose) -> Course:
        """A stamp ahead of its time would misplace frames, so a doubtful pose waits for a second one."""
        doubted, self._doubted = self._doubted, None
        if not self._is_doubtful(stamp, reported):
            return self._take(stamp, reported)
        self._doubted = stamp, reported
        return self._take(*doubted) if doubted and doubted[0] < stamp else Course.GOES_ON

    def add(self, stamp: int, item: Item) -> None:
        while self._waiting and (self._waiting[-1][0] > stamp or len(self._waiting) >= QUEUE):
            self._waiting.popleft()
            self.unposed += 1
        self._waiting.append((stamp, item))

    def posed(self) -> Iterator[tuple[Item, Pose]]:
        """The waiting items whose pose is now known, oldest first."""
        while self._waiting and self._stamps and self._waiting[0][0] <= self._stamps[-1]:
            stamp, item = self._waiting.popleft()
            if stamp <= self._posed_until:  # time went back, and these poses are from before it did
                self.unposed, self._skipped = self.unposed + 1, True
            elif (pose := self._at(stamp)) is None:
                self.unposed += 1
            else:
                self._posed_until = stamp
                yield item, pose

    def lead_over(self, stamp: int) -> float | None:
        """The seconds by which the newest pose is later than `stamp`."""
        return (self._stamps[-1] - stamp) / SECOND if self._stamps else None

    def _at(self, stamp: int) -> Pose | None:
        stamps, poses = self._stamps, self._poses
        after = bisect_left(stamps, stamp)
        if stamps[after] == stamp:
            return poses[after]
        if after > 0 and (gap := stamps[after] - stamps[after - 1]) <= LONGEST_GAP:
            return poses[after - 1].towards(poses[after], (stamp - stamps[after - 1]) / gap)
        return None

    def _is_doubtful(self, stamp: int, reported: Pose) -> bool:
        leaps = bool(self._stamps) and self._timeline.is_leap(stamp - self._stamps[-1])
        return leaps and self._predicted(stamp).distance(self.stitch @ reported) > HARMLESS

    def _take(self, stamp: int, reported: Pose) -> Course:
        step, course = self._timeline.step(stamp), Course.GOES_ON
        after_skip, self._skipped = self._skipped, step is Step.SKIP
        if step is Step.SKIP:
            return course
        if step is Step.INSTEAD:
            del self._stamps[-1], self._poses[-1]
        if step is Step.RESTART:
            course, self.stitch, self._posed_until = Course.RESTARTS, Pose(), -math.inf
        elif self._poses:
            course = self._join(stamp, reported, after_skip)
        old = bisect_left(self._stamps, stamp - HISTORY) if course is Course.GOES_ON else len(self._stamps)
        del self._stamps[:old], self._poses[:old]
        self._stamps.append(stamp)
        self._poses.append(self.stitch @ reported)
        return course

    def _predicted(self, stamp: int) -> Pose:
        """Where the motion of the last third of a second leads."""
        stamps, poses = self._stamps, self._poses
        back = max(0, bisect_left(stamps, stamps[-1] - SECOND // 3) - 1)
        return poses[back].towards(poses[-1], (stamp - stamps[back]) / max(1, stamps[-1] - stamps[back]))

    def _join(self, stamp: int, reported: Pose, after_skip: bool) -> Course:
        """Stitch over a jump. It breaks the course unless our motion just before tells where we are."""
        pose, last, expected = self.stitch @ reported, self._poses[-1], self._predicted(stamp)
        seconds, miss = (stamp - self._stamps[-1]) / SECOND, expected.distance(pose)
        speed_error = 5 * seconds if self._stamps[-1] - self._stamps[0] > SECOND // 4 else 70
        jumped = miss > SLACK + speed_error * seconds or abs(wrapped(pose.yaw - last.yaw)) > 0.3 + 2 * seconds
        # Odometry that froze has caught up, or the clock went back a little and we drove on meanwhile.
        missed_some = (expected.distance(last) < CREEP * seconds or after_skip) and Pose().distance(reported) > SLACK
        clock_leapt = miss > SLACK and last.distance(pose) + miss < last.distance(expected) + SLACK
        if jumped and (missed_some or clock_leapt):
            return Course.BREAKS
        if jumped:
            self.stitch = expected @ reported.inverse
        return Course.BREAKS if seconds * SECOND > LONGEST_GAP and miss > SLACK + 2 * seconds else Course.GOES_ON
