"""What we believe about each pixel's inverse depth, carried from frame to frame."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel

MEAN, VARIANCE, SUPPORT = range(3)  # support is the matches that agreed, less those that did not
MOST_SUPPORT = 3.0
DRIFT = 0.004  # of an inverse depth, with each move


def empty(shape: tuple[int, ...]) -> Array:
    return np.zeros((3, *shape), np.float32)


def trusted(belief: Array) -> Array:
    """The inverse depth where it is supported, sharp and smooth; NaN elsewhere. Blunders come in rough patches."""
    mean, variance, support = belief
    mean = mean * ((support >= 0.75) & (variance <= (0.15 * mean) ** 2))
    median = cv2.medianBlur(mean, 5)
    smooth = cv2.blur(cv2.compare(cv2.absdiff(mean, median), 0.04 * median, cv2.CMP_LT), (7, 5)) > 0.62 * 255
    return cv2.copyTo(median, (smooth & (median > 0)).view(np.uint8), np.full_like(median, np.nan))


@kernel
def carried(belief: Array, motion: Array) -> Array:
    """The belief from the next viewpoint, where a pixel goes to `motion @ (u, v, 1, inverse depth)`.

    The nearer surface wins a pixel.
    """
    _, rows, columns = belief.shape
    moved = np.zeros_like(belief)
    misses = np.full((rows, columns), np.inf, np.float32)
    xs, ys, scales = np.empty(columns, np.float32), np.empty(columns, np.float32), np.empty(columns, np.float32)
    (xu, xv, x1, dx), (yu, yv, y1, dy), (zu, zv, z1, dz) = motion[0], motion[1], motion[2]
    for v in range(rows):
        for u in range(columns):  # apart from the rest, this vectorises
            across, down, mean = np.float32(u), np.float32(v), belief[MEAN, v, u]
            scales[u] = np.float32(1) / (zu * across + zv * down + z1 + dz * mean)
            xs[u] = (xu * across + xv * down + x1 + dx * mean) * scales[u]
            ys[u] = (yu * across + yv * down + y1 + dy * mean) * scales[u]
        for u in range(columns):
            x, y = xs[u], ys[u]
            if not (belief[SUPPORT, v, u] > 0 and scales[u] > 0 and 0 <= x < columns - 1 and -0.5 < y < rows - 0.5):
                continue
            i, mean = np.uint32(y + 0.5), belief[MEAN, v, u] * scales[u]
            for j in (np.uint32(x), np.uint32(x + 1)):  # two columns, so that a stretched surface has no cracks
                miss, there = abs(x - j), moved[MEAN, i, j]
                if mean > 1.1 * there or (mean > 0.9 * there and miss < misses[i, j]):
                    moved[MEAN, i, j], moved[SUPPORT, i, j], misses[i, j] = mean, belief[SUPPORT, v, u], miss
                    moved[VARIANCE, i, j] = belief[VARIANCE, v, u] + (DRIFT * mean) ** 2
    return moved


@kernel
def fuse(belief: Array, measured: Array, deviation: Array) -> None:
    """A match that agrees sharpens the belief. One that does not only weakens it, and replaces it once it is spent."""
    for v in range(belief.shape[1]):
        for u in range(belief.shape[2]):
            value, variance = measured[v, u], deviation[v, u] ** 2
            mean, prior, support = belief[MEAN, v, u], belief[VARIANCE, v, u], belief[SUPPORT, v, u]
            if not value > 0:
                belief[SUPPORT, v, u] = max(support - 0.25, 0)
            elif support > 0 and (value - mean) ** 2 < 6 * (prior + variance) + (0.03 * mean) ** 2:
                gain = prior / (prior + variance)
                belief[MEAN, v, u], belief[VARIANCE, v, u] = mean + gain * (value - mean), (1 - gain) * prior
                belief[SUPPORT, v, u] = min(support + 1, MOST_SUPPORT)
            elif support > 1.5:
                belief[SUPPORT, v, u] = support - 1.25
            else:
                belief[MEAN, v, u], belief[VARIANCE, v, u] = value, variance
                belief[SUPPORT, v, u] = 0.5 if support > 0.5 else 1.0
