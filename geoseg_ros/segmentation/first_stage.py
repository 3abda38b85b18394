"""The replaceable first stage (section 5.3): a frame in, class probabilities on a grid out."""

from collections.abc import Callable

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.segmentation.borders import resampled
from geoseg_ros.segmentation.features import cell_features
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.network import Network
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Stumps, softmax

FirstStage = Callable[[Frame], Array]
NETWORK_CELL = 4  # a network's output is used at this many pixels a cell, or finer


def first_stage(fitted: Stumps | bytes, settings: Settings, classes: int, threads: int = 1) -> FirstStage:
    if isinstance(fitted, Stumps):
        return lambda frame: softmax(fitted(cell_features(frame, settings.cell, settings.features)))
    network, cell = Network(fitted, threads), min(NETWORK_CELL, settings.cell)

    def probabilities(frame: Frame) -> Array:
        scores = network(frame)
        if scores.ndim != 3 or len(scores) != classes:
            raise InputError(f"the ONNX network gives scores of shape {scores.shape} for {classes} classes")
        return softmax(resampled(scores, frame.grid(cell)))

    return probabilities
