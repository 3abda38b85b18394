"""A fitted JointBoost classifier: decision stumps, each shared by a set of classes."""

from functools import partial
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.threads import in_spans
from geoseg_ros.vectors import LANES, aligned, filled, load, store, vectors_for, where


class Stumps(NamedTuple):
    """Where `features[i]` exceeds `thresholds[i]`, the classes gain `steps[i]`: zero for those not sharing it."""

    features: Array
    thresholds: Array
    steps: Array
    bias: Array

    def fits(self, features: int, classes: int) -> bool:
        """Whether the arrays are sound for so many features and classes. The kernel checks no bounds."""
        rounds = self.features.size
        return (
            [array.shape for array in self] == [(rounds,), (rounds,), (rounds, classes), (classes,)]
            and [array.dtype for array in self] == [np.int32, np.float32, np.float32, np.float32]
            and rounds > 0
            and bool(np.all((self.features >= 0) & (self.features < features)))
            and bool(np.isfinite(self.steps).all() and np.isfinite(self.bias).all())
        )


class _Table(NamedTuple):
    """Stumps folded together: a feature adds the row for the number of its thresholds that it exceeds."""

    features: Array  # those that are used
    starts: Array  # of each one's thresholds and rows
    thresholds: Array
    rows: Array  # a score for each class, padded to whole vectors
    bias: Array


class Classifier:
    def __init__(self, stumps: Stumps) -> None:
        self.classes = len(stumps.bias)
        used = np.unique(stumps.features)
        thresholds = []
        rows = []
        for feature in used:
            own = stumps.features == feature
            cuts, cut_of = np.unique(stumps.thresholds[own], return_inverse=True)
            steps = np.zeros((1 + len(cuts), self.classes))
            np.add.at(steps, 1 + cut_of, stumps.steps[own])
            thresholds.append(np.append(cuts, np.float32(np.inf)))
            rows.append(steps.cumsum(axis=0))
        starts = np.cumsum([0, *map(len, thresholds)])
        padded = aligned(starts[-1] * vectors_for(self.classes), np.float32(0)).reshape(starts[-1], -1)
        padded[:, : self.classes] = np.concatenate(rows)
        self._table = _Table(used, starts, np.concatenate(thresholds), padded, stumps.bias)

    def __call__(self, features: Array, threads: int = 1) -> Array:
        """Scores, classes x ..., of features x ... . A missing feature exceeds no threshold."""
        values = features.reshape(len(features), -1)
        count = values.shape[1]
        values = np.ascontiguousarray(np.pad(values, ((0, 0), (0, LANES - count))) if count < LANES else values)
        scores = np.empty((self.classes, values.shape[1]), np.float32)
        in_spans(partial(_score, self._table, values, scores), vectors_for(count), threads)
        return scores[:, :count].reshape(-1, *features.shape[1:])


@kernel
def _score(table: _Table, values: Array, scores: Array, first: int, last: int) -> None:
    """Finds the rows with a cell in each lane, then adds them with a class in each lane."""
    used, starts, thresholds, _, bias = table
    rows = np.empty((len(used), LANES), np.int32)
    sums = np.empty((4, LANES), np.float32)
    flat = table.rows.ravel()
    width = table.rows.shape[1]
    for vector in range(first, last):
        start = min(vector * LANES, values.shape[1] - LANES)  # the last vector overlaps the one before
        for index in range(len(used)):
            value = load(values, (used[index], start))
            row = filled(np.int32(starts[index] * width))
            for cut in range(np.uint64(starts[index]), np.uint64(starts[index + 1] - 1)):
                row = where(value > thresholds[cut], row + width, row)
            store(rows, (index, 0), row)
        for group in range(0, width, LANES):
            for lane in range(0, LANES, 4):
                a = b = c = d = filled(np.float32(0))
                for index in range(len(used)):
                    a += load(flat, (rows[index, lane] + group,))
                    b += load(flat, (rows[index, lane + 1] + group,))
                    c += load(flat, (rows[index, lane + 2] + group,))
                    d += load(flat, (rows[index, lane + 3] + group,))
                for cell, total in enumerate((a, b, c, d)):
                    store(sums, (cell, 0), total)
                for k in range(group, min(group + LANES, len(bias))):
                    for cell in range(4):
                        scores[k, start + lane + cell] = bias[k] + sums[cell, k - group]
