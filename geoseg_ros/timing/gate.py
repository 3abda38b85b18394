"""The odometry gate: a frame waits here until poses bracket its stamp."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from typing import Generic, TypeVar

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.trajectory import Course, Trajectory

Item = TypeVar("Item")
QUEUE = 64


class OdometryGate(Generic[Item]):
    """Any source of motion feeds `add_pose`. `follow` is told when the odometry breaks or time goes back."""

    def __init__(self, follow: Callable[[Course], None] = lambda _: None, time_offset: float = 0.0) -> None:
        """`time_offset` is the seconds that are added to an item's stamp."""
        self._offset = round(time_offset * SECOND)
        self.trajectory = Trajectory()
        self.unposed = 0  # items dropped for want of a pose
        self._follow = follow
        self._posed_until = -math.inf
        self._waiting: deque[tuple[int, Item]] = deque()

    def add_pose(self, stamp: int, reported: Pose) -> Course:
        course = self.trajectory.add(stamp, reported)
        if course is not Course.GOES_ON:
            self.unposed += len(self._waiting)  # they may have been stamped by the clock as it was
            self._waiting.clear()
            self._posed_until = -math.inf
            self._follow(course)
        return course

    def add(self, stamp: int, item: Item) -> None:
        stamp += self._offset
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
                self.unposed += 1
                self.trajectory.skipped = True
            elif (pose := self.trajectory.at(stamp)) is None:
                self.unposed += 1
            else:
                self._posed_until = stamp
                yield item, pose

    def lead_over(self, stamp: int) -> float | None:
        """The seconds by which the newest pose is later than `stamp`."""
        latest = self.trajectory.latest
        return None if latest is None else (latest - stamp) / SECOND
