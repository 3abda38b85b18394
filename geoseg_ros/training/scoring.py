"""The paper's three measures of a segmentation (section 4), per pixel."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.borders import label_pixels
from geoseg_ros.segmentation.frame import Frame, nearest
from geoseg_ros.segmentation.segmenter import Segmenter, at_working_size

Labeller = Callable[[Frame], Array]


def labeller(segmenter: Segmenter, first_stage_only: bool = False) -> Labeller:
    def label(frame: Frame) -> Array:
        small = at_working_size(frame, segmenter.settings)
        result = (
            label_pixels(segmenter.first_stage(small), small.image) if first_stage_only else segmenter.segment(small)
        )
        return nearest(result[0], frame.shape)

    return label


def confusion(sample: Sample, predicted: Array) -> Array:
    """Pixels by true and predicted class. A prediction that the label allows counts as the true class."""
    classes = sample.meanings.shape[1]
    counts = np.bincount((sample.labels.astype(int) * classes + predicted).ravel(), minlength=256 * classes)
    matrix = np.zeros((classes, classes), int)
    for value in np.flatnonzero(sample.meanings.any(axis=1)):
        allowed = sample.meanings[value]
        row = counts[value * classes :][:classes]
        true = allowed.argmax()
        matrix[true] += row * (allowed == 0)
        matrix[true, true] += row[allowed > 0].sum()
    return matrix


def scores(samples: Iterable[Sample], label: Labeller, classes: Sequence[str]) -> dict[str, Any]:
    return measures(np.sum([confusion(sample, label(sample.frame)) for sample in samples], axis=0), classes)


def measures(matrix: Array, classes: Sequence[str]) -> dict[str, Any]:
    """Of a confusion matrix, in percent. Classes that the labels never show are left out."""
    present = matrix.sum(axis=1) > 0
    if not present.any():
        raise InputError("no pixel is labelled")
    right, true, predicted = (counts[present] for counts in (matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)))
    iou = 100 * right / (true + predicted - right)
    names = np.array(classes)[present].tolist()
    return {
        "global_accuracy": float(100 * right.sum() / true.sum()),
        "class_accuracy": float(100 * np.mean(right / true)),
        "mean_iou": float(iou.mean()),
        "class_iou": dict(zip(names, iou.tolist())),
    }
