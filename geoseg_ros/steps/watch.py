"""The step that holds the camera to the odometry, between the labels and the counts."""

from dataclasses import replace

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.config import Config
from geoseg_ros.steps.capture import Capture
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.trajectory import Course
from geoseg_ros.watch.faults import Log
from geoseg_ros.watch.reading import corrected
from geoseg_ros.watch.sight import Sight
from geoseg_ros.watch.watchman import Watchman


class Watch:
    def __init__(self, config: Config) -> None:
        self._is_on = config.camera_watch
        self.watchman = Watchman()

    def __call__(self, capture: Capture) -> Capture:
        """The capture as it should be counted. Labels that come with no picture cannot be watched."""
        if capture.image is None or not self._is_on:
            return capture
        labels, depth, camera = capture.view[:3]
        mount = capture.given or camera
        given = replace(camera, position=mount.position, orientation=mount.orientation) if capture.given else camera
        offset = self.watchman.time_offset
        measured = None if capture.from_motion else depth  # what rests on the mount and the odometry cannot check them
        sight = Sight(capture.stamp / SECOND, capture.image, labels, measured, capture.tracks)
        camera, pose, trust, mask, margins = self.watchman(sight, given, capture.pose)
        if mask is not None:
            labels = np.where(mask, np.uint8(UNLABELLED), labels)
            depth = None if depth is None else np.where(mask, np.float32(np.nan), depth)
        leapt = self.watchman.time_offset != offset
        capture = capture._replace(given=given, margins=margins)
        return capture._replace(camera=camera, labels=labels, depth=depth, pose=pose, trust=trust, leapt=leapt)

    def follow(self, course: Course) -> None:
        """A fresh drive has its own faults, but the same camera."""
        self.watchman.interrupt()
        if course is Course.RESTARTS:
            self.watchman.log = Log()


def remounted(capture: Capture, correction: Array) -> Capture:
    """With the watch's latest correction, for the steps that come before it."""
    if not correction.any():
        return capture
    return capture._replace(camera=corrected(capture.camera, correction), given=capture.camera)
