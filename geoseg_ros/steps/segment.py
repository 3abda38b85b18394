"""The step from a rectified picture to the parking classes."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES, UNLABELLED
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.messages.images import from_millimetres, to_millimetres
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.segmenter import Segmentation, Segmenter, at_working_size
from geoseg_ros.steps.capture import Capture

DARK = "the picture is nearly black, so nothing is labelled: check the exposure, or set bit_depth for 10 or 12-bit data"


class Segment:
    """It remembers nothing, so several threads may call it at once."""

    def __init__(self, segmenter: Segmenter) -> None:
        self.segmenter = segmenter

    def __call__(self, capture: Capture) -> Capture:
        """The capture at the model's size. Its depth is in whole millimetres, as the nodes send it to each other."""
        assert capture.image is not None
        frame = self.frame(capture.image, capture.depth, capture.camera)
        labels = self.labelled(frame).labels
        depth = None if frame.depth is None else from_millimetres(to_millimetres(frame.depth))
        assert frame.camera is not None
        return capture._replace(image=frame.image, labels=labels, depth=depth, camera=frame.camera)

    def frame(self, image: Array, depth: Array | None, camera: Camera | None) -> Frame:
        return at_working_size(Frame.checked(image, depth, camera), self.segmenter.settings)

    def labelled(self, frame: Frame) -> Segmentation:
        result = self.segmenter.segment(frame)
        return result._replace(labels=without_blanks(result.labels, frame.image))


def parking_segmenter(config: Config) -> Segmenter:
    segmenter = Segmenter.load(config.model, config.threads)
    if segmenter.classes != PARKING_CLASSES:
        raise InputError(f"the model `{config.model}` does not have the parking classes: {', '.join(PARKING_CLASSES)}")
    return segmenter


def is_dark(image: Array) -> bool:
    """Whether no more than a few hot pixels are brighter than white is when 12 bits are read as 16."""
    probes = image[::7, ::7]
    return bool(np.count_nonzero(probes > 16) < 0.002 * probes.size)


def without_blanks(labels: Array, image: Array) -> Array:
    """Pure black areas, as masks and rectification leave them, are no picture: they and their rim get no label."""
    if is_dark(image):
        return np.full_like(labels, UNLABELLED)
    if image[::11, ::11].any(axis=2).all():
        return labels
    blank = cv2.erode(cv2.inRange(image, (0, 0, 0), (0, 0, 0)), np.ones((11, 11)))
    return np.where(cv2.dilate(blank, np.ones((19, 19))), np.uint8(UNLABELLED), labels) if blank.any() else labels
