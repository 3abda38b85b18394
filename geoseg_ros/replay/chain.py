"""The stages between a rectified picture and the parking stage, with no ROS in between."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages.frames import at_stereo_size, without_blanks
from geoseg_ros.messages.images import from_millimetres, to_millimetres
from geoseg_ros.parking.view import View
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.segmenter import Segmenter, at_working_size
from geoseg_ros.stereo.fusion import StereoFusion


class Timings(defaultdict[str, Counter[float]]):
    """How often each stage took each time, in milliseconds."""

    def __init__(self) -> None:
        super().__init__(Counter)

    @contextmanager
    def of(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self[stage][round(1000 * (time.perf_counter() - start), 1)] += 1


class Chain:
    def __init__(self, segmenter: Segmenter, motion_stereo: bool, timings: Timings | None = None) -> None:
        self._segmenter, self._timings = segmenter, Timings() if timings is None else timings
        self._fusion = StereoFusion() if motion_stereo else None

    def __call__(self, image: Array, depth: Array | None, camera: Camera, pose: Pose) -> tuple[View, Array]:
        """What the parking node would be sent, and the picture at that size."""
        if self._fusion:
            with self._timings.of("stereo fusion"):
                depth = self._fusion(*at_stereo_size(image, camera), pose)
        with self._timings.of("segmentation"):
            frame = at_working_size(Frame.checked(image, depth, camera), self._segmenter.settings)
            labels = without_blanks(self._segmenter.segment(frame).labels, frame.image)
        depth = None if frame.depth is None else from_millimetres(to_millimetres(frame.depth))
        return View.of(labels, depth, camera.resized(image.shape[:2], frame.shape)), frame.image
