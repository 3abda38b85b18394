"""A raw image in, an upright view of the kerb strip out."""

from sensor_msgs.msg import CameraInfo, Image

from geoseg_ros.geometry.rectification import VIEW
from geoseg_ros.messages import fields, stamp_of
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.nodes.camera_node import CameraNode
from geoseg_ros.timing.pairing import Pair


class RectifyNode(CameraNode):
    def __init__(self) -> None:
        super().__init__("rectify_node", needs=("camera/image_raw",), live=("bit_depth",))
        self._image, self._info = (
            self.output(Image, "rectified/image_rect"),
            self.output(CameraInfo, "rectified/camera_info"),
        )
        self.listen("camera/image_raw", "camera/camera_info", {})

    def on_pair(self, pair: Pair) -> None:
        with self.timed_frame():
            raw, frame_id = to_bgr(pair.picture, self.config.bit_depth), pair.picture.header.frame_id
            rectify, head = (
                self.calibration.rectifier(raw.shape[:2], frame_id),
                fields.header(stamp_of(pair.picture), frame_id),
            )
            self._info.send(fields.camera_info(head, rectify.camera, VIEW, rectify.rotation))
            self._image.send(fields.image(head, rectify(raw), "bgr8"))
