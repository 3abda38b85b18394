"""The replaceable first stage (section 5.3): a frame in, class probabilities on a grid out."""

from collections.abc import Callable

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.segmentation.borders import resampled
from geoseg_ros.segmentation.features import Features
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.network import Network
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Classifier, Stumps
from geoseg_ros.segmentation.votes import softmax
from geoseg_ros.threads import each

FirstStage = Callable[[Frame], Array]
NETWORK_CELL = 4  # a network's output is used at this many pixels a cell, or finer
BATCH = 400  # cells described at once, so that their features stay in the cache


def first_stage(fitted: Stumps | bytes, settings: Settings, classes: int, threads: int = 1) -> FirstStage:
    if isinstance(fitted, Stumps):
        return _boosted(Classifier(fitted), settings, threads)
    return _convolutional(Network(fitted, threads), min(NETWORK_CELL, settings.cell), classes)


def _boosted(classifier: Classifier, settings: Settings, threads: int) -> FirstStage:
    def probabilities(frame: Frame) -> Array:
        features = Features(frame, settings.features)
        ys, xs = frame.centres(settings.cell)
        batches = (slice(first, first + BATCH) for first in range(0, len(ys), BATCH))
        parts = each(lambda batch: softmax(classifier(features(ys[batch], xs[batch]))), batches, threads)
        return np.hstack(parts).reshape(-1, *frame.grid(settings.cell))

    return probabilities


def _convolutional(network: Network, cell: int, classes: int) -> FirstStage:
    def probabilities(frame: Frame) -> Array:
        scores = network(frame)
        if scores.ndim != 3 or len(scores) != classes:
            raise InputError(f"the ONNX network gives scores of shape {scores.shape} for {classes} classes")
        return softmax(resampled(scores, frame.grid(cell)))

    return probabilities
