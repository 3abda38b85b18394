"""What a side camera sees and the real sets rarely show, pasted into their pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.classes import HORIZONTAL, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.labelled.folder import Sample

PASTED = {VEHICLE: 254, VERTICAL: 253}  # the label values of what is pasted


@dataclass(frozen=True)
class Cutouts:
    """BGRA pictures. Posts and cones are drawn, so they need none."""

    vehicles: Sequence[Array] = ()
    obstacles: Sequence[Array] = ()


def with_pasted_things(sample: Sample, cutouts: Cutouts, rng: Generator) -> Sample:
    if rng.random() < 0.25:
        sample = with_other_pavement(sample, rng)
    if cutouts.vehicles and rng.random() < 0.25:
        sample = with_pasted_vehicle(sample, cutouts.vehicles[int(rng.integers(len(cutouts.vehicles)))], rng)
    for _ in range(rng.integers(1, 4) if rng.random() < 0.3 else 0):
        real = cutouts.obstacles and rng.random() < 0.5
        cutout = cutouts.obstacles[int(rng.integers(len(cutouts.obstacles)))] if real else drawn_post(rng)
        sample = with_obstacle(sample, cutout, rng)
    return with_own_body(sample, rng) if rng.random() < 0.1 else sample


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


def obstacle_cutouts(sample: Sample, values: Sequence[int]) -> list[Array]:
    """BGRA pictures of the things with these label values that are large enough, and whole."""
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(np.isin(sample.labels, values).astype(np.uint8))
    cutouts = []
    for part, (x, y, width, height, area) in enumerate(boxes[1:], 1):
        if height > 28 and area > 250 and x > 0 and x + width < parts.shape[1]:
            box = np.s_[y : y + height, x : x + width]
            cutouts.append(np.dstack([sample.frame.image[box], 255 * (parts[box] == part).astype(np.uint8)]))
    return cutouts


def drawn_post(rng: Generator) -> Array:
    """A bollard, a pole or a cone, in BGRA: round, of any paint, and perhaps banded."""
    is_cone = rng.random() < 0.3
    width = rng.integers(24, 44) if is_cone else rng.integers(4, 20)
    across = np.linspace(-1, 1, width) / np.linspace(0.15 if is_cone else 1, 1, 80)[:, None]
    orange = np.array([20, 90, 240]) * rng.uniform(0.6, 1)
    paint = np.tile(orange if is_cone else rng.uniform(10, 220) + rng.normal(0, rng.choice([4, 50]), 3), (80, 1, 1))
    for top in rng.integers(60, size=rng.integers(3)):
        paint[top : top + rng.integers(4, 14)] = rng.choice([30, 230])
    shading = 1 - rng.uniform(0.05, 0.4) * (across.clip(-1, 1) - rng.uniform(-0.5, 0.5)) ** 2
    picture = paint * shading[..., None] + rng.normal(0, 4, (80, width, 1))
    return np.dstack([picture, 255 * (np.abs(across) <= 1)]).clip(0, 255).astype(np.uint8)


def with_obstacle(sample: Sample, cutout: Array, rng: Generator) -> Sample:
    """Stands it on the road. The depth stays the road's, as when a sensor misses a thin thing."""
    rows, columns = sample.labels.shape
    road = np.argwhere((sample.meanings[:, ROAD] > 0)[sample.labels[::8, ::8]]) * 8
    if not len(road):
        return sample
    row, column = road[rng.integers(len(road))]
    scale = (12 + row - road[:, 0].min()) * rng.uniform(0.5, 1.6) / len(cutout)
    foot = np.array([cutout.shape[1] / 2, len(cutout)])
    placing = cv2.getRotationMatrix2D(tuple(foot), rng.normal(0, 5), np.clip(scale, 0.3, 2.5))
    placing[:, 2] += (column, row) - foot
    moved = cv2.warpAffine(cutout[:, :: rng.choice([1, -1])], placing, (columns, rows))
    paint = cv2.convertScaleAbs(moved[..., :3], alpha=rng.uniform(0.5, 1.2))
    inside = moved[..., 3] > 127
    pasted = _covered(_labelled(sample, inside, VERTICAL), paint, inside)
    return replace(pasted, frame=replace(pasted.frame, depth=sample.frame.depth))


def with_pasted_vehicle(sample: Sample, cutout: Array, rng: Generator) -> Sample:
    rows, columns = sample.labels.shape
    scale = min(columns * rng.uniform(0.3, 1.3) / cutout.shape[1], 3.5)
    centre = np.array(cutout.shape[1::-1]) / 2
    placing = cv2.getRotationMatrix2D(tuple(centre), rng.normal(0, 5), scale)
    placing[:, 2] += (columns * rng.random(), rows * rng.uniform(0.45, 0.95)) - centre
    moved = cv2.warpAffine(cutout[:, :: rng.choice([1, -1])], placing, (columns, rows))
    inside = moved[..., 3] > 127
    if rng.random() < 0.25:  # a decoy of the same outline, so that a pasted edge does not give a vehicle away
        shift = rng.integers(columns)
        labels = np.where(inside, np.roll(sample.labels, shift, axis=1), sample.labels)
        return _covered(replace(sample, labels=labels), np.roll(sample.frame.image, shift, axis=1), inside)
    paint = cv2.convertScaleAbs(moved[..., :3], alpha=rng.uniform(0.3, 1.2))
    return _covered(_labelled(sample, inside, VEHICLE), paint, inside)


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


def _labelled(sample: Sample, inside: Array, kind: int) -> Sample:
    meanings = sample.meanings.copy()
    meanings[PASTED[kind], kind] = 1
    return replace(sample, labels=np.where(inside, np.uint8(PASTED[kind]), sample.labels), meanings=meanings)


def _covered(sample: Sample, paint: Array, inside: Array) -> Sample:
    frame = sample.frame
    share = cv2.blur(inside.astype(np.float32), (3, 3))
    image = cv2.blendLinear(np.ascontiguousarray(paint), frame.image, share, 1 - share)
    depth = None if frame.depth is None else np.where(inside, np.float32(np.nan), frame.depth)
    return replace(sample, frame=replace(frame, image=image, depth=depth))
