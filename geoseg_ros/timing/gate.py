"""Poses for frames. An item waits here until odometry brackets its stamp."""

import math
from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.odometry import to_pose
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.trajectory import Course, Trajectory

Item = TypeVar("Item")
QUEUE = 64


class PoseQueue(Generic[Item]):
    def __init__(self) -> None:
        self.frame_id, self.trajectory = "odom", Trajectory()
        self.unposed = 0  # items dropped for want of a pose
        self._posed_until = -math.inf
        self._waiting: deque[tuple[int, Item]] = deque()

    def add_odometry(self, message: Message) -> Course:
        self.frame_id = message.header.frame_id or self.frame_id
        return self.add_pose(stamp_of(message), to_pose(message))

    def add_pose(self, stamp: int, reported: Pose) -> Course:
        course = self.trajectory.add(stamp, reported)
        if course is not Course.GOES_ON:  # what waits may have been stamped by the clock as it was
            self.unposed, self._posed_until = self.unposed + len(self._waiting), -math.inf
            self._waiting.clear()
        return course

    def add(self, stamp: int, item: Item) -> None:
        while self._waiting and (self._waiting[-1][0] > stamp or len(self._waiting) >= QUEUE):
            self._waiting.popleft()
            self.unposed += 1
        self._waiting.append((stamp, item))

    def posed(self) -> Iterator[tuple[Item, Pose]]:
        """The waiting items whose pose is now known, oldest first."""
        latest = self.trajectory.latest
        while self._waiting and latest is not None and self._waiting[0][0] <= latest:
            stamp, item = self._waiting.popleft()
            if stamp <= self._posed_until:  # time went back, and the poses are from before it did
                self.unposed, self.trajectory.skipped = self.unposed + 1, True
            elif (pose := self.trajectory.at(stamp)) is None:
                self.unposed += 1
            else:
                self._posed_until = stamp
                yield item, pose

    def lead_over(self, stamp: int) -> float | None:
        """The seconds by which the newest pose is later than `stamp`."""
        latest = self.trajectory.latest
        return None if latest is None else (latest - stamp) / SECOND
