"""A rectified image and its depth in, parking classes out."""

import cv2
import numpy as np
from sensor_msgs.msg import CameraInfo, Image, PointCloud2, PointField
from stereo_msgs.msg import DisparityImage

from geoseg_ros.messages import fields
from geoseg_ros.messages.depth import depth_of
from geoseg_ros.messages.fields import Fields
from geoseg_ros.messages.images import to_bgr, to_millimetres
from geoseg_ros.nodes.camera_node import CameraNode
from geoseg_ros.pictures import overlay
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.segmenter import Segmentation
from geoseg_ros.steps.segment import DARK, Segment, is_dark, parking_segmenter
from geoseg_ros.timing.pairing import Pair
from geoseg_ros.watch.reading import corrected

POINT_FIELDS = [
    *(
        PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1)
        for i, name in enumerate(("x", "y", "z", "rgb"))
    ),
    PointField(name="label", offset=16, datatype=PointField.UINT32, count=1),
]


class SegmentationNode(CameraNode):
    def __init__(self) -> None:
        super().__init__("segmentation_node", needs=("camera/image_rect",), live=("bit_depth", "max_stamp_offset"))
        self._segment = Segment(parking_segmenter(self.config))
        self._segment.segmenter.warm_up()
        self._labels = self.output(Image, "segmentation/labels")
        self._grey = self.output(Image, "segmentation/grey")
        self._depth = self.output(Image, "segmentation/depth")
        self._confidence = self.output(Image, "segmentation/confidence")
        self._overlay = self.output(Image, "segmentation/overlay")
        self._info = self.output(CameraInfo, "segmentation/camera_info")
        self._points = self.output(PointCloud2, "segmentation/points")
        measured = {} if self.config.depth_source == "motion" else {"camera/depth": Image}
        self.listen("camera/image_rect", "camera/camera_info", {"camera/disparity": DisparityImage} | measured)
        self.listen_to_watch()

    def on_pair(self, pair: Pair) -> None:
        with self.timed_frame():
            image = to_bgr(pair.picture, self.config.bit_depth)
            shape = image.shape[:2]
            camera = depth = None
            with self.surviving("geometry"):  # a picture can be labelled without either
                camera = corrected(self.calibration.camera(shape), self.correction)
                depth = depth_of(pair.depth, shape)
            frame = self._segment.frame(image, depth, camera)

            head = fields.header(pair.stamp, pair.picture.header.frame_id)
            with self.surviving("geometry"):
                self._info.send(self.calibration.resized_info(pair.stamp, shape, frame.shape))
            self._publish_depth(head, frame)  # now, so that the parking node takes it in while we segment
            self._grey.send(fields.image(head, cv2.cvtColor(frame.image, cv2.COLOR_BGR2GRAY), "mono8"))
            self._publish(head, frame, self._segment.labelled(frame))
            if is_dark(frame.image):
                self.health.problem("exposure", DARK)

    def _publish_depth(self, head: Fields, frame: Frame) -> None:
        depth = np.zeros(frame.shape, np.uint16) if frame.depth is None else to_millimetres(frame.depth)
        self._depth.send(fields.image(head, depth, "16UC1"))
        self.health.readings["depth coverage (%)"].append(100 * np.count_nonzero(depth) / depth.size)

    def _publish(self, head: Fields, frame: Frame, result: Segmentation) -> None:
        self._labels.send(fields.image(head, result.labels, "mono8"))
        if self._confidence.is_read:
            self._confidence.send(fields.image(head, (255 * result.confidence + 0.5).astype(np.uint8), "mono8"))
        if self._overlay.is_read:
            self._overlay.send(fields.image(head, overlay(frame.image, result.labels), "bgr8"))
        if self._points.is_read and frame.depth is not None:
            self._points.send(self._cloud(head, frame, result))

    def _cloud(self, head: Fields, frame: Frame, result: Segmentation) -> Fields:
        """In the header's frame, with a point for each label: NaN where depth is unknown."""
        assert frame.camera is not None and frame.depth is not None
        rows, columns = frame.shape
        points = np.zeros((rows, columns, 5), np.float32)
        rays = frame.camera.rays(frame.shape) @ frame.camera.rotation @ self.calibration.rectification
        points[..., :3] = rays * frame.depth[..., None] + self.calibration.centre
        raw = points.view(np.uint8)
        raw[..., 12:15] = overlay(frame.image, result.labels)
        raw[..., 16] = result.labels
        layout = {"height": rows, "width": columns, "fields": POINT_FIELDS, "point_step": 20, "row_step": 20 * columns}
        return {"header": head, **layout, "data": raw.ravel()}
