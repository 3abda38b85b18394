"""A raw image in, an upright view of the kerb strip out."""

from sensor_msgs.msg import CameraInfo, Image
from stereo_msgs.msg import DisparityImage

from geoseg_ros.arrays import Array
from geoseg_ros.messages import fields
from geoseg_ros.messages.depth import depth_of
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.nodes.camera_node import CameraNode, Output
from geoseg_ros.steps.capture import Capture
from geoseg_ros.steps.rectify import Rectify
from geoseg_ros.timing.pairing import Pair


class RectifyNode(CameraNode):
    def __init__(self) -> None:
        super().__init__("rectify_node", needs=("camera/image_raw",), live=("bit_depth", "max_stamp_offset"))
        self._rectify = Rectify(self.config)
        self._image = self.output(Image, "rectified/image_rect")
        self._info = self.output(CameraInfo, "rectified/camera_info")
        self._depth: Output | None = None  # made on first use, since its readers wait for it
        depths = {"camera/raw_disparity": DisparityImage, "camera/raw_depth": Image}
        self.listen("camera/image_raw", "camera/camera_info", {} if self.config.depth_source == "motion" else depths)

    def on_pair(self, pair: Pair) -> None:
        with self.timed_frame():
            raw = to_bgr(pair.picture, self.config.bit_depth)
            lens = self.calibration.lens(raw.shape[:2])
            capture = Capture(pair.stamp, lens.camera, raw, lens=lens)
            if pair.depth is not None:
                with self.surviving("depth"):  # the picture goes on without it
                    seen = self.calibration.depth_lens(lens, pair.depth, self.resolve_topic_name(self.depth_input))
                    capture = capture._replace(depth=depth_of(pair.depth, lens.shape), depth_lens=seen)
            self._publish(self._rectify(capture), self._rectify.rectifier(lens).rotation)

    def _publish(self, capture: Capture, rotation: Array) -> None:
        assert capture.image is not None
        head = fields.header(capture.stamp, self.calibration.frame)
        shape = capture.image.shape[:2]
        self._info.send(fields.camera_info(head, capture.camera, shape, rotation, self.calibration.centre))
        if capture.depth is not None:
            self._depth = self._depth or self.output(Image, "rectified/depth")
            self._depth.send(fields.image(head, capture.depth, "32FC1"))
        self._image.send(fields.image(head, capture.image, "bgr8"))
