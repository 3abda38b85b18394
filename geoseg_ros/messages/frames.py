"""A pair of messages as a stage's input."""

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Shape
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.images import to_depth, to_labels
from geoseg_ros.messages.pairing import Pair
from geoseg_ros.parking.view import View
from geoseg_ros.segmentation.frame import nearest
from geoseg_ros.segmentation.segmenter import Segmenter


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
    if abs(depth.shape[1] * shape[0] / (depth.shape[0] * shape[1]) - 1) > 0.03:
        raise InputError(f"depth of {depth.shape[::-1]} pixels does not line up with a picture of {shape[::-1]}")
    return depth


def view_of(pair: Pair, calibration: Calibration) -> View:
    """From a pair whose picture is labels."""
    labels = to_labels(pair.picture)
    depth = depth_of(pair, labels.shape)
    return View.of(labels, depth if depth is None else nearest(depth, labels.shape), calibration.camera(labels.shape))
