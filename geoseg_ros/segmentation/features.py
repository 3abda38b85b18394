"""The first stage's features (section 3.4.1). NaN stands for a missing one."""

from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.settings import Modality
from geoseg_ros.vectors import LANES, clipped, floats, gather, load, store, vectors_for, where

WINDOWS = (2, 4, 8, 16, 32, 64)
WALSH_FEATURES = 4 + 16 * (len(WINDOWS) - 1)  # of one channel
HOG_BINS = 16
HOG_RADIUS = 2
TEXTURE_FEATURES = 3 * WALSH_FEATURES + HOG_BINS
DEPTH_FEATURES = 3 * WALSH_FEATURES + 3


def feature_count(modality: Modality) -> int:
    return 2 + TEXTURE_FEATURES * (modality != "depth") + DEPTH_FEATURES * (modality != "texture")


class Features:
    """Prepares a frame once, and then describes any of its pixels."""

    def __init__(self, frame: Frame, modality: Modality) -> None:
        self._shape = frame.shape
        self._modality = modality
        if modality != "depth":
            lab = cv2.split(cv2.cvtColor(frame.image, cv2.COLOR_BGR2Lab))
            self._colour = _integrals(lab, np.ones(frame.shape, np.uint8), cv2.CV_32S)
            self._magnitude, self._angle = cv2.cartToPolar(
                *(cv2.Sobel(lab[0], cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
            )
        self._points = None if modality == "texture" else frame.points()
        if self._points is not None:
            known = ~np.isnan(self._points[0])
            self._surface = _integrals(list(np.where(known, self._points, 0)), known.view(np.uint8), cv2.CV_64F)

    def __call__(self, ys: Array, xs: Array) -> Array:
        """Features x pixels: position in the image, then texture, then depth."""
        count = len(ys)
        ys, xs = (np.resize(each, vectors_for(count) * LANES).astype(np.int32) for each in (ys, xs))
        features = np.empty((feature_count(self._modality), len(ys)), np.float32)
        features[0] = xs / self._shape[1]
        features[1] = ys / self._shape[0]
        if self._modality != "depth":
            texture = features[2 : 2 + TEXTURE_FEATURES]
            _walsh_hadamard(*self._colour, ys, xs, texture[:-HOG_BINS])
            _gradient_histograms(self._magnitude, self._angle, ys, xs, texture[-HOG_BINS:])
        if self._points is not None:
            _walsh_hadamard(*self._surface, ys, xs, features[-DEPTH_FEATURES:-3])
            features[-3:] = self._points[:, ys, xs]
        elif self._modality != "texture":
            features[-DEPTH_FEATURES:] = np.nan
        return features[:, :count]


def _integrals(planes: Sequence[Array], known: Array, kind: int) -> tuple[tuple[Array, ...], Array]:
    return tuple(cv2.integral(plane, sdepth=kind) for plane in planes), cv2.integral(known)


@kernel
def _walsh_hadamard(integrals: tuple[Array, ...], known: Array, ys: Array, xs: Array, out: Array) -> None:
    """The lowest 4x4 coefficients of each window, from integral images of the values and of where they are known.

    Those coefficients depend only on the means of a 4x4 grid of blocks. A block with no known
    pixel takes the window's mean. Each vector lane holds one pixel.
    """
    corners = np.empty((5, 5, LANES), np.int32)
    grid = np.empty((5, 5, LANES), integrals[0].dtype)
    tally = np.empty_like(corners)
    counts = np.empty((4, 4, LANES), np.float32)
    means = np.empty_like(counts)
    for start in range(0, len(ys), LANES):
        first = 0
        for window in WINDOWS:
            blocks = min(window, 4)
            for i in range(blocks + 1):
                y = clipped(load(ys, (start,)) + (i * window // blocks - window // 2), len(known) - 1)
                for j in range(blocks + 1):
                    x = clipped(load(xs, (start,)) + (j * window // blocks - window // 2), known.shape[1] - 1)
                    store(corners, (i, j, 0), y * known.shape[1] + x)
            count = _block_sums(known, corners, blocks, tally, counts)
            for plane in range(len(integrals)):
                mean = where(count > 0, _block_sums(integrals[plane], corners, blocks, grid, means) / count, np.nan)
                for i in range(4):
                    row = _walsh_four(
                        _mean(means, counts, i, 0, mean),
                        _mean(means, counts, i, 1, mean),
                        _mean(means, counts, i, 2, mean),
                        _mean(means, counts, i, 3, mean),
                    )
                    for j in range(4):
                        store(means, (i, j, 0), row[j])
                for j in range(blocks):
                    column = _walsh_four(
                        load(means, (0, j, 0)), load(means, (1, j, 0)), load(means, (2, j, 0)), load(means, (3, j, 0))
                    )
                    for i in range(blocks):
                        store(out, (plane * WALSH_FEATURES + first + i * blocks + j, start), column[i])
            first += blocks * blocks


@inlined
def _block_sums(integral: Array, corners: Array, blocks: int, grid: Array, sums: Array) -> Any:
    """Fills the 4x4 `sums`, where a window of 2x2 blocks repeats each, and gives the window's sum."""
    for i in range(blocks + 1):
        for j in range(blocks + 1):
            store(grid, (i, j, 0), gather(integral, load(corners, (i, j, 0))))
    for i in range(4):
        for j in range(4):
            store(sums, (i, j, 0), _box(grid, i * blocks >> 2, j * blocks >> 2, 1))
    return _box(grid, 0, 0, blocks)


@inlined
def _box(grid: Array, i: int, j: int, side: int) -> Any:
    below = load(grid, (i + side, j + side, 0)) - load(grid, (i + side, j, 0))
    return floats(below - load(grid, (i, j + side, 0)) + load(grid, (i, j, 0)))


@inlined
def _mean(sums: Array, counts: Array, i: int, j: int, otherwise: Any) -> Any:
    return where(load(counts, (i, j, 0)) > 0, load(sums, (i, j, 0)) / load(counts, (i, j, 0)), otherwise)


@inlined
def _walsh_four(a: Any, b: Any, c: Any, d: Any) -> tuple[Any, Any, Any, Any]:
    """The transform of order four, in order of sequency."""
    p = a + b
    q = a - b
    r = c + d
    s = c - d
    return (p + r) * 0.25, (p - r) * 0.25, (q - s) * 0.25, (q + s) * 0.25


@kernel
def _gradient_histograms(magnitude: Array, angle: Array, ys: Array, xs: Array, out: Array) -> None:
    out[:] = 0
    for pixel in range(len(ys)):
        y = ys[pixel]
        x = xs[pixel]
        for i in range(np.uint64(max(y - HOG_RADIUS, 0)), np.uint64(min(y + HOG_RADIUS + 1, angle.shape[0]))):
            for j in range(np.uint64(max(x - HOG_RADIUS, 0)), np.uint64(min(x + HOG_RADIUS + 1, angle.shape[1]))):
                direction = int(angle[i, j] * (HOG_BINS / (2 * np.pi)) + 0.5) % HOG_BINS
                out[direction, pixel] += magnitude[i, j]
