"""A quick camera's frames mostly repeat each other, so only some are counted."""

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.timing import SECOND

LONGEST_WAIT = 0.085 * SECOND  # between two counted frames, if the camera allows; at 0.1 s, spaces begin to be missed
LONGEST_STEP = 0.9  # and the metres


class Thinning:
    """A frame is left out if the next, at the same pace, will still come soon enough. None is at 20 Hz."""

    def __init__(self) -> None:
        self._last: tuple[int, Pose] | None = None
        self._wait = 0  # since the last frame that was kept
        self._way = 0.0

    def keeps(self, stamp: int, pose: Pose) -> bool:
        last = self._last
        self._last = stamp, pose
        if last is None:
            return True
        wait = stamp - last[0]
        way = last[1].distance(pose)
        self._wait += wait
        self._way += way
        if self._wait + wait <= LONGEST_WAIT and self._way + way <= LONGEST_STEP:
            return False
        self._wait = 0
        self._way = 0.0
        return True
