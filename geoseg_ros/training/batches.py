"""Random views of samples, in batches."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.frame import nearest
from geoseg_ros.segmentation.network import GEOMETRY_STEP, geometry_planes
from geoseg_ros.training.augment import augmented
from geoseg_ros.training.presets import Schedule

CROP = (192, 256)


class Batch(NamedTuple):
    pictures: Tensor  # BGR, 8 bits
    extra: Tensor  # the second input: our network's geometry, or the tokens for a teacher's head
    labels: Tensor  # at half the pictures' size
    meanings: Tensor  # classes x label values


def random_views(samples: Sequence[Sample], schedule: Schedule, seed: int, steps: range) -> Iterator[Batch]:
    """A batch for each step, which depends on the seed and the step alone."""
    for step in steps:
        rng = np.random.default_rng([seed, step])
        chosen = rng.integers(len(samples), size=schedule.batch)
        strengths = schedule.variety * rng.uniform(0.3, 1.2, schedule.batch)
        views = [augmented(samples[i], CROP, rng, each, schedule.cutouts) for i, each in zip(chosen, strengths)]
        parts = (
            [view.frame.image for view in views],
            [geometry_planes(view.frame, _shrunk(GEOMETRY_STEP)) for view in views],
            [nearest(view.labels, _shrunk(2)) for view in views],
            [view.meanings.T for view in views],
        )
        yield Batch(*(torch.from_numpy(np.stack(part)) for part in parts))


def as_input(pictures: Tensor) -> Tensor:
    """RGB planes in 0..1."""
    return pictures.flip(3).permute(0, 3, 1, 2) / 255


def _shrunk(step: int) -> tuple[int, int]:
    return CROP[0] // step, CROP[1] // step
