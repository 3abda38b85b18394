"""A fitted JointBoost classifier: decision stumps, each shared by a set of classes."""

from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array, kernel

BLOCK = 512  # cells scored at once, so that their scores stay in the cache


class Stumps(NamedTuple):
    """Where `features[i]` exceeds `thresholds[i]`, the classes gain `steps[i]`: zero for those not sharing it."""

    features: Array
    thresholds: Array
    steps: Array
    bias: Array

    def __call__(self, features: Array) -> Array:
        """Scores, classes x ..., of features x ... . A missing feature exceeds no threshold."""
        flat = features.reshape(len(features), -1)
        return _score(flat, *self).reshape(-1, *features.shape[1:])

    def fits(self, features: int, classes: int) -> bool:
        """Whether the arrays are sound for so many features and classes. The kernel checks no bounds."""
        rounds = self.features.size
        return (
            [array.shape for array in self] == [(rounds,), (rounds,), (rounds, classes), (classes,)]
            and [array.dtype for array in self] == [np.int32, np.float32, np.float32, np.float32]
            and bool(np.all((self.features >= 0) & (self.features < features)))
            and bool(np.isfinite(self.steps).all() and np.isfinite(self.bias).all())
        )


@kernel
def _score(values: Array, features: Array, thresholds: Array, steps: Array, bias: Array) -> Array:
    scores = np.empty((len(bias), values.shape[1]), np.float32)
    for start in range(0, values.shape[1], BLOCK):
        first, last = np.uint64(start), np.uint64(min(start + BLOCK, values.shape[1]))
        for c in range(len(bias)):
            scores[c, first:last] = bias[c]
        for stump in range(len(features)):
            feature, threshold = np.uint64(features[stump]), thresholds[stump]
            for c in range(len(bias)):
                step = steps[stump, c]
                if step != 0:
                    for i in range(first, last):
                        scores[c, i] += step if values[feature, i] > threshold else np.float32(0)
    return scores


def softmax(scores: Array) -> Array:
    """Probabilities along the first axis."""
    odds = np.exp(scores - scores.max(axis=0))
    return odds / odds.sum(axis=0)
