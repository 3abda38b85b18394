"""The step that gives a moving camera's pictures their depth."""

from geoseg_ros.segmentation.frame import Frame, working_shape
from geoseg_ros.steps.capture import Capture
from geoseg_ros.stereo.fusion import StereoFusion
from geoseg_ros.timing.trajectory import Course

PIXELS = 320 * 240  # at which pictures are matched


class Fuse:
    def __init__(self) -> None:
        self._fusion = StereoFusion()

    def __call__(self, capture: Capture, counts: bool = True) -> Capture:
        """The watch sees only the frames that count, so a leg of tracks ends in no other."""
        assert capture.image is not None
        frame = Frame.checked(capture.image, None, capture.camera)
        frame = frame.resized(working_shape(frame.shape, PIXELS, 8))
        assert frame.camera is not None
        depth = self._fusion(frame.image, frame.camera, capture.pose, may_end_leg=counts)
        return capture._replace(depth=depth, from_motion=True, tracks=self._fusion.attitude.take_leg())

    def follow(self, course: Course) -> None:
        """No picture from before a break can be matched with one after it."""
        self._fusion = StereoFusion()
