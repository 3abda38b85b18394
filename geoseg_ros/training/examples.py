"""Choosing labelled cells, and storing their features in the form that boosting searches: one byte a value."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array, keep_freed_memory, kernel
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.errors import InputError
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.threads import with_progress
from geoseg_ros.training.presets import Boosting

THRESHOLDS = 100
PROBES = 20_000  # examples whose values place the thresholds
MOST_VALUES = 320_000_000  # features x examples, which bounds memory
SAMPLING_GRID = 5  # pixels between the examples of a picture

# A frame and some of its pixels' rows and columns in, features x pixels out.
Describe = Callable[[Frame, Array, Array], Array]


class Examples(NamedTuple):
    bins: Array  # features x examples: how many of the feature's thresholds the value exceeds
    thresholds: Array  # features x THRESHOLDS. The first asks only if the value is known
    labels: Array
    importance: Array
    classes: int


def gather_examples(
    samples: Sequence[Sample], describe: Describe, features: int, boosting: Boosting, seed: int, beliefs: bool = False
) -> Examples:
    """Examples from a grid of pixels.

    If there are too many, the common classes are thinned most, and weighted up again. With `beliefs`,
    the features start with class probabilities, which decide where a label allows several classes.
    """
    grid = np.s_[SAMPLING_GRID // 2 :: SAMPLING_GRID]
    classes = samples[0].meanings.shape[1]
    counts = np.sum([np.bincount(s.classes[grid, grid].ravel(), minlength=256) for s in samples], axis=0)
    counts[UNLABELLED] = 0
    if np.count_nonzero(counts) < 2:
        raise InputError("the labels show fewer than two classes")
    chances = _chances(counts, min(boosting.examples, MOST_VALUES // features))

    def examples_of(index: int) -> tuple[Array, Array, Array]:
        sample = samples[index]
        rng = np.random.default_rng([seed, index])
        top, left = rng.integers(SAMPLING_GRID, size=2)
        chance = chances[sample.classes[top::SAMPLING_GRID, left::SAMPLING_GRID]]
        rows, columns = rng.permutation(np.argwhere(rng.random(chance.shape) < chance)).T
        ys = top + SAMPLING_GRID * rows
        xs = left + SAMPLING_GRID * columns
        values = describe(sample.frame, ys, xs)
        answers = sample.meanings[sample.labels[ys, xs]] * (values[:classes].T + 1e-6 if beliefs else 1)
        return values, answers.argmax(axis=1).astype(np.uint8), chance[rows, columns]

    keep_freed_memory()
    values, labels, drawn = zip(*with_progress(examples_of, range(len(samples)), "features"))
    thresholds = thresholds_for(np.hstack([each[:, : 1 + PROBES // len(values)] for each in values]))
    bins: Array = np.hstack(
        with_progress(lambda each: binned(np.ascontiguousarray(each), thresholds), values, "thresholds")
    )
    label = np.concatenate(labels)
    stands_for = 1 / np.concatenate(drawn)
    importance = stands_for * np.bincount(label, stands_for)[label] ** -boosting.balance
    return Examples(bins, thresholds, label, importance.astype(np.float32), classes)


def _chances(counts: Array, wanted: int) -> Array:
    """Of a pixel of each class to be taken, so that a class has examples in proportion to the root of its pixels."""
    roots = np.sqrt(counts)
    chances = wanted / roots.sum() / np.maximum(roots, 1) if wanted < counts.sum() else 1.0
    return np.minimum(1, chances) * (counts > 0)


def thresholds_for(features: Array) -> Array:
    """Evenly spread between each feature's distinct values, so that one which is mostly zero has many too."""
    thresholds = np.full((len(features), THRESHOLDS), -np.inf, np.float32)
    for values, cuts in zip(features, thresholds):
        if len(distinct := np.unique(values[~np.isnan(values)])) > 1:
            between = (distinct[1:] + distinct[:-1]) / 2
            cuts[1:] = np.quantile(between, np.linspace(0.003, 0.997, THRESHOLDS - 1), method="nearest")
    return thresholds


@kernel
def binned(features: Array, thresholds: Array) -> Array:
    """How many thresholds each value exceeds. NumPy's `searchsorted` takes ten times as long."""
    bins = np.empty(features.shape, np.uint8)
    counts = np.empty(features.shape[1], np.float32)
    for feature in range(len(features)):
        counts[:] = 0
        for cut in thresholds[feature]:
            for i in range(len(counts)):
                counts[i] += np.float32(features[feature, i] > cut)
        for i in range(len(counts)):
            bins[feature, i] = counts[i]
    return bins
