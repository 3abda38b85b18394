"""A raw image in, an upright view of the kerb strip out."""

from sensor_msgs.msg import CameraInfo, Image

from geoseg_ros.messages import fields
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.nodes.camera_node import CameraNode
from geoseg_ros.steps.capture import Capture
from geoseg_ros.steps.rectify import Rectify
from geoseg_ros.timing.pairing import Pair


class RectifyNode(CameraNode):
    def __init__(self) -> None:
        super().__init__("rectify_node", needs=("camera/image_raw",), live=("bit_depth",))
        self._rectify = Rectify(self.config)
        self._image = self.output(Image, "rectified/image_rect")
        self._info = self.output(CameraInfo, "rectified/camera_info")
        self.listen("camera/image_raw", "camera/camera_info", {})

    def on_pair(self, pair: Pair) -> None:
        with self.timed_frame():
            raw = to_bgr(pair.picture, self.config.bit_depth)
            lens = self.calibration.lens(raw.shape[:2], pair.picture.header.frame_id)
            capture = self._rectify(Capture(pair.stamp, lens.camera, raw, lens=lens))
            assert capture.image is not None

            head = fields.header(pair.stamp, pair.picture.header.frame_id)
            rotation = self._rectify.rectifier(lens).rotation
            self._info.send(fields.camera_info(head, capture.camera, capture.image.shape[:2], rotation))
            self._image.send(fields.image(head, capture.image, "bgr8"))
