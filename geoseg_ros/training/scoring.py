"""The paper's three measures of a segmentation (section 4), per pixel."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.training.folder import Sample


def confusion(sample: Sample, predicted: Array) -> Array:
    """Pixels by true and predicted class. A prediction that the label allows counts as the true class."""
    classes = sample.meanings.shape[1]
    counts = np.bincount((sample.labels.astype(int) * classes + predicted).ravel(), minlength=256 * classes)
    matrix = np.zeros((classes, classes), int)
    for allowed, row in zip(sample.meanings, counts.reshape(256, classes)):
        if allowed.any():
            true = allowed.argmax()
            matrix[true] += row * (allowed == 0)
            matrix[true, true] += row[allowed > 0].sum()
    return matrix


def scores(samples: Iterable[Sample], label: Callable[[Frame], Array], classes: Sequence[str]) -> dict[str, Any]:
    """In percent. Classes that the labels never show are left out."""
    matrix = np.sum([confusion(sample, label(sample.frame)) for sample in samples], axis=0)
    present = matrix.sum(axis=1) > 0
    if not present.any():
        raise InputError("no pixel is labelled")
    right, true, predicted = (counts[present] for counts in (matrix.diagonal(), matrix.sum(axis=1), matrix.sum(axis=0)))
    iou = 100 * right / (true + predicted - right)
    return {
        "global_accuracy": float(100 * right.sum() / true.sum()),
        "class_accuracy": float(100 * np.mean(right / true)),
        "mean_iou": float(iou.mean()),
        "class_iou": dict(zip(np.array(classes)[present].tolist(), iou.tolist())),
    }
