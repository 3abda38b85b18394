"""What a mirror camera sees and the real sets rarely show, pasted into their pictures."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.classes import HORIZONTAL, ROAD, UNLABELLED, VEHICLE
from geoseg_ros.labelled.folder import Sample

PASTED = 254  # the label value of a pasted vehicle


def vehicle_cutouts(samples: Sequence[Sample]) -> list[Array]:
    """BGRA pictures of the vehicles that are large and whole enough to enlarge."""
    cutouts = []
    for sample in {id(sample): sample for sample in samples}.values():
        only_vehicle = (sample.meanings[:, VEHICLE] > 0) & ((sample.meanings > 0).sum(axis=1) == 1)
        _, parts, boxes, _ = cv2.connectedComponentsWithStats(only_vehicle[sample.labels].astype(np.uint8))
        for part, (x, y, width, height, area) in enumerate(boxes[1:], 1):
            if 60 < width < sample.labels.shape[1] - 4 and area > 0.55 * width * height and width < 3.5 * height and y:
                box = np.s_[y : y + height, x : x + width]
                cutouts += [np.dstack([sample.frame.image[box], 255 * (parts[box] == part).astype(np.uint8)])] * (
                    width // 60
                )
    return cutouts


def with_pasted_vehicle(sample: Sample, cutout: Array, rng: Generator) -> Sample:
    rows, columns = sample.labels.shape
    scale = min(columns * rng.uniform(0.3, 1.3) / cutout.shape[1], 3.5)
    centre = np.array(cutout.shape[1::-1]) / 2
    placing = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 5), scale)
    placing[:, 2] += (columns * rng.random(), rows * rng.uniform(0.45, 0.95)) - centre
    moved = cv2.warpAffine(cutout[:, :: rng.choice([1, -1])], placing, (columns, rows))
    paint = moved[..., :3]
    inside = moved[..., 3] > 127
    labels = sample.labels.copy()
    image = sample.frame.image
    if rng.random() < 0.25:  # a decoy of the same outline, so that a pasted edge does not give a vehicle away
        shift = rng.integers(columns)
        paint = np.roll(image, shift, axis=1)
        labels[inside] = np.roll(labels, shift, axis=1)[inside]
    else:
        paint = cv2.convertScaleAbs(paint, alpha=rng.uniform(0.3, 1.2))
        labels[inside] = PASTED
    meanings = sample.meanings.copy()
    meanings[PASTED, VEHICLE] = 1
    return _covered(replace(sample, labels=labels, meanings=meanings), paint, inside)


def with_own_body(sample: Sample, rng: Generator) -> Sample:
    """An unlabelled sheet of paint along the bottom, as when a camera sees its own vehicle."""
    rows, columns = sample.labels.shape
    edge = np.polyval(rng.normal((0.06, 0, 0.85), 0.05), np.linspace(-1, 1, columns))
    inside = np.arange(rows)[:, None] > rows * edge
    sheen = rng.normal(rng.uniform(10, 240), 20, (8, 3, 1)) + rng.normal(0, 20, 3)
    paint = cv2.resize(sheen.clip(0, 255).astype(np.uint8), (columns, rows))
    return _covered(replace(sample, labels=np.where(inside, np.uint8(UNLABELLED), sample.labels)), paint, inside)


def with_other_pavement(sample: Sample, rng: Generator) -> Sample:
    """Lighter and greyer pavement, as concrete is. The real sets' pavements are mostly as dark as their roads."""
    pavement = (sample.meanings[:, HORIZONTAL] > sample.meanings[:, ROAD])[sample.labels]
    grey = rng.random()
    concrete = cv2.transform(sample.frame.image, rng.uniform(1, 2.2) * ((1 - grey) * np.eye(3) + grey / 3))
    return replace(sample, frame=replace(_covered(sample, concrete, pavement).frame, depth=sample.frame.depth))


def _covered(sample: Sample, paint: Array, inside: Array) -> Sample:
    frame = sample.frame
    share = cv2.blur(inside.astype(np.float32), (3, 3))
    image = cv2.blendLinear(np.ascontiguousarray(paint), frame.image, share, 1 - share)
    depth = None if frame.depth is None else np.where(inside, np.float32(np.nan), frame.depth)
    return replace(sample, frame=replace(frame, image=image, depth=depth))
