"""Between messages and stages: what the nodes and `replay` must do alike."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES, UNLABELLED
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape, same_proportions
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.images import to_depth, to_labels
from geoseg_ros.parking.view import View
from geoseg_ros.segmentation.frame import Frame, nearest, working_shape
from geoseg_ros.segmentation.segmenter import Segmenter
from geoseg_ros.timing.pairing import Pair

DARK = "the picture is nearly black, so nothing is labelled: check the exposure, or set bit_depth for 10 or 12-bit data"


def parking_segmenter(config: Config) -> Segmenter:
    segmenter = Segmenter.load(config.model, config.threads)
    if segmenter.classes != PARKING_CLASSES:
        raise InputError(f"the model `{config.model}` does not have the parking classes: {', '.join(PARKING_CLASSES)}")
    return segmenter


def depth_of(pair: Pair, shape: Shape) -> Array | None:
    """The pair's depth, which may have another size than its picture of `shape`, but not other proportions."""
    if pair.depth is None:
        return None
    depth = to_depth(pair.depth)
    if not same_proportions(depth.shape, shape):
        raise InputError(f"depth of {depth.shape[::-1]} pixels does not line up with a picture of {shape[::-1]}")
    return depth


def at_stereo_size(image: Array, camera: Camera) -> tuple[Array, Camera]:
    frame = Frame.checked(image, None, camera)
    shape = working_shape(frame.shape, 320 * 240, 8)
    return image if shape == frame.shape else frame.resized(shape).image, camera.resized(frame.shape, shape)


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


def view_of(pair: Pair, calibration: Calibration) -> View:
    """From a pair whose picture is labels."""
    labels = to_labels(pair.picture)
    depth = depth_of(pair, labels.shape)
    return View.of(labels, depth if depth is None else nearest(depth, labels.shape), calibration.camera(labels.shape))
