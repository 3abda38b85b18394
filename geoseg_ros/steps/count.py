"""The step from labels to slots and counts."""

from geoseg_ros.config import Config
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.steps.capture import Capture
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.trajectory import Course


class Count:
    def __init__(self, config: Config) -> None:
        self.tracker = ParkingTracker(config)  # the present drive's

    def __call__(self, capture: Capture) -> None:
        if capture.leapt:
            self.tracker.interrupt()
        if capture.trust > 0:
            self.tracker.update(capture.view, capture.pose, capture.stamp / SECOND)

    def follow(self, course: Course) -> None:
        """A break keeps the counts, and time going back starts a fresh drive."""
        self.tracker.interrupt()
        if course is Course.RESTARTS:
            self.tracker = ParkingTracker(self.tracker.settings)
