"""The first stage's features at cell centres (section 3.4.1). NaN stands for a missing one."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.settings import Modality

WINDOWS = (2, 4, 8, 16, 32, 64)
WALSH_FEATURES = 4 + 16 * (len(WINDOWS) - 1)  # of one channel
HOG_BINS, HOG_RADIUS = 16, 2
TEXTURE_FEATURES = 3 * WALSH_FEATURES + HOG_BINS
DEPTH_FEATURES = 3 * WALSH_FEATURES + 3


def feature_count(modality: Modality) -> int:
    return 2 + TEXTURE_FEATURES * (modality != "depth") + DEPTH_FEATURES * (modality != "texture")


def cell_features(frame: Frame, cell: int, modality: Modality) -> Array:
    """Features x rows x columns: position in the image, then texture, then depth."""
    rows, columns = (np.arange(cell // 2, side, cell) for side in frame.shape)
    features = np.empty((feature_count(modality), len(rows), len(columns)), np.float32)
    features[0], features[1] = columns / frame.shape[1], rows[:, None] / frame.shape[0]
    if modality != "depth":
        texture = features[2 : 2 + TEXTURE_FEATURES]
        lab = cv2.split(cv2.cvtColor(frame.image, cv2.COLOR_BGR2Lab))
        _walsh_planes(lab, np.ones(frame.shape, np.uint8), cell, texture[:-HOG_BINS])
        gradients = (cv2.Sobel(lab[0], cv2.CV_32F, dx, 1 - dx, ksize=1) for dx in (1, 0))
        magnitude, angle = cv2.cartToPolar(*gradients)
        gradient_histograms(magnitude, angle, cell, texture[-HOG_BINS:])
    if modality != "texture":
        depth = features[-DEPTH_FEATURES:]
        if (points := frame.points()) is None:
            depth[:] = np.nan
        else:
            known = ~np.isnan(points[0])
            _walsh_planes(np.where(known, points, 0), known.view(np.uint8), cell, depth[:-3])
            depth[-3:] = points[:, cell // 2 :: cell, cell // 2 :: cell]
    return features


def _walsh_planes(planes: Array, known: Array, cell: int, out: Array) -> None:
    counts = cv2.integral(known, sdepth=cv2.CV_64F)
    for plane, coefficients in zip(planes, np.split(out, len(planes))):
        walsh_hadamard(cv2.integral(plane, sdepth=cv2.CV_64F), counts, cell, coefficients)


@kernel
def walsh_hadamard(sums: Array, counts: Array, cell: int, out: Array) -> None:
    """The lowest 4x4 coefficients of each window, from integral images of the values and of where they are known.

    Those coefficients depend only on the means of a 4x4 grid of blocks. A block with no known
    pixel takes the window's mean. Loops run along a row of cells, so that they vectorise.
    """
    height, width, columns = sums.shape[0] - 1, sums.shape[1] - 1, out.shape[2]
    corners = np.empty((2, 5, 5, columns))
    means, mean = np.empty((4, 4, columns), np.float32), np.empty(columns, np.float32)
    edges = np.empty((5, columns), np.uint32)
    first = 0
    for window in WINDOWS:
        blocks = min(window, 4)
        offsets = cell // 2 - window // 2 + np.arange(blocks + 1) * (window // blocks)
        for j in range(blocks + 1):
            edges[j] = np.minimum(np.maximum(np.arange(columns) * cell + offsets[j], 0), width)
        for row in range(out.shape[1]):
            for i in range(blocks + 1):
                y = min(max(row * cell + offsets[i], 0), height)
                for j in range(blocks + 1):
                    for x in range(columns):
                        corners[0, i, j, x], corners[1, i, j, x] = (sums[y, edges[j, x]], counts[y, edges[j, x]])
            s, n = corners[0], corners[1]
            for x in range(columns):
                count = n[blocks, blocks, x] - n[0, blocks, x] - n[blocks, 0, x] + n[0, 0, x]
                total = s[blocks, blocks, x] - s[0, blocks, x] - s[blocks, 0, x] + s[0, 0, x]
                mean[x] = total / count if count > 0 else np.nan
            for i in range(4):
                a = i * blocks // 4
                for j in range(4):
                    b = j * blocks // 4
                    for x in range(columns):
                        count = n[a + 1, b + 1, x] - n[a, b + 1, x] - n[a + 1, b, x] + n[a, b, x]
                        total = s[a + 1, b + 1, x] - s[a, b + 1, x] - s[a + 1, b, x] + s[a, b, x]
                        means[i, j, x] = np.float32(total) / np.float32(count) if count > 0 else mean[x]
            for i in range(4):
                _walsh_four(means[i, 0], means[i, 1], means[i, 2], means[i, 3])
            for j in range(4):
                _walsh_four(means[0, j], means[1, j], means[2, j], means[3, j])
            for i in range(blocks):
                for j in range(blocks):
                    for x in range(columns):
                        out[first + i * blocks + j, row, x] = means[i, j, x]
        first += blocks * blocks


@kernel
def _walsh_four(a: Array, b: Array, c: Array, d: Array) -> None:
    """The transform of order four in place, in order of sequency."""
    quarter = np.float32(0.25)
    for x in range(len(a)):
        p, q, r, s = a[x] + b[x], a[x] - b[x], c[x] + d[x], c[x] - d[x]
        a[x], b[x], c[x], d[x] = (p + r) * quarter, (p - r) * quarter, (q - s) * quarter, (q + s) * quarter


@kernel
def gradient_histograms(magnitude: Array, angle: Array, cell: int, out: Array) -> None:
    out[:] = 0
    for row in range(out.shape[1]):
        for column in range(out.shape[2]):
            y, x = row * cell + cell // 2, column * cell + cell // 2
            for i in range(max(y - HOG_RADIUS, 0), min(y + HOG_RADIUS + 1, angle.shape[0])):
                for j in range(max(x - HOG_RADIUS, 0), min(x + HOG_RADIUS + 1, angle.shape[1])):
                    direction = int(angle[i, j] * (HOG_BINS / (2 * np.pi)) + 0.5) % HOG_BINS
                    out[direction, row, column] += magnitude[i, j]
