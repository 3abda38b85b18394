"""Labels from a teacher's beliefs, and from what else is known of a picture."""

from dataclasses import replace

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES, UNLABELLED
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.frame import Frame

RIVAL = 0.5  # a class that is this likely, beside the likeliest, is a right answer too

# The label value of a set of classes has one bit for each.
BITS = 1 << np.arange(len(PARKING_CLASSES))
SETS = ((np.arange(256)[:, None] & BITS > 0) & (np.arange(256)[:, None] <= BITS.sum())).astype(np.float32)


def lesson(name: str, frame: Frame, beliefs: Array) -> Sample:
    """The model-labelled sample. `beliefs` need not sum to 1, and where they are all 0 there is no label."""
    right = beliefs > RIVAL * beliefs.max(axis=0)
    labels = np.tensordot(BITS, right, 1).astype(np.uint8)
    return Sample(name, frame, np.where(labels, labels, np.uint8(UNLABELLED)), SETS)


def completed(sample: Sample, beliefs: Array) -> Sample:
    """The teacher labels what the sample leaves unlabelled, and chooses where its labels allow several classes."""
    allowed = np.where(sample.meanings.any(axis=1, keepdims=True), sample.meanings, 1)
    return lesson(sample.name, sample.frame, (beliefs + 1e-6) * allowed.T[:, sample.labels])


def only_where(sample: Sample, known: Array) -> Sample:
    return replace(sample, labels=np.where(known, sample.labels, np.uint8(UNLABELLED)))
