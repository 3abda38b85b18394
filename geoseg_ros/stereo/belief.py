"""What we believe about each pixel's inverse depth, carried from frame to frame."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel

MEAN, VARIANCE, SUPPORT = range(3)  # support is the matches that agreed, less those that did not
MOST_SUPPORT = 3.0
DRIFT = 0.004  # of an inverse depth, with each move


def empty(shape: tuple[int, ...]) -> Array:
    return np.zeros((*shape, 3), np.float32)


def depth(belief: Array) -> Array:
    """Metres, where the belief is supported, sharp and smooth; NaN elsewhere. Blunders come in rough patches."""
    mean, variance, support = cv2.split(belief)
    mean = mean * ((support >= 0.75) & (variance <= (0.15 * mean) ** 2))
    median = cv2.medianBlur(mean, 5)
    rough = cv2.blur((np.abs(mean - median) >= 0.03 * median).astype(np.float32), (7, 7)) > 0.38
    return 1 / cv2.copyTo(median, (~rough & (median > 0)).view(np.uint8), np.full_like(median, np.nan))


@kernel
def carried(belief: Array, turn: Array, shift: Array) -> Array:
    """The belief from the next viewpoint, where a pixel goes to `turn @ pixel + shift * inverse depth`.

    The nearer surface wins a pixel.
    """
    rows, columns, _ = belief.shape
    moved, misses = np.zeros_like(belief), np.full((rows, columns), np.inf, np.float32)
    (xu, xv, x1), (yu, yv, y1), (zu, zv, z1), (dx, dy, dz) = turn[0], turn[1], turn[2], shift
    for v in range(rows):
        for u in range(columns):
            mean = belief[v, u, MEAN]
            if belief[v, u, SUPPORT] <= 0:
                continue
            scale = 1 / (zu * u + zv * v + z1 + dz * mean)
            x = (xu * u + xv * v + x1 + dx * mean) * scale
            y = (yu * u + yv * v + y1 + dy * mean) * scale
            if not (scale > 0 and 0 <= x < columns - 1 and -0.5 < y < rows - 0.5):
                continue
            i, mean = np.uint32(y + 0.5), mean * scale
            for j in (np.uint32(x), np.uint32(x + 1)):  # two columns, so that a stretched surface has no cracks
                miss, there = abs(x - j), moved[i, j, MEAN]
                if mean > 1.1 * there or (mean > 0.9 * there and miss < misses[i, j]):
                    moved[i, j, MEAN], moved[i, j, SUPPORT], misses[i, j] = mean, belief[v, u, SUPPORT], miss
                    moved[i, j, VARIANCE] = belief[v, u, VARIANCE] + (DRIFT * mean) ** 2
    return moved


@kernel
def fuse(belief: Array, measured: Array, deviation: Array) -> None:
    """A match that agrees sharpens the belief. One that does not only weakens it, and replaces it once it is spent."""
    for v in range(belief.shape[0]):
        for u in range(belief.shape[1]):
            value, variance = measured[v, u], deviation[v, u] ** 2
            mean, prior, support = belief[v, u, MEAN], belief[v, u, VARIANCE], belief[v, u, SUPPORT]
            if not value > 0:
                belief[v, u, SUPPORT] = max(support - 0.25, 0)
            elif support > 0 and (value - mean) ** 2 < 6 * (prior + variance) + (0.03 * mean) ** 2:
                gain = prior / (prior + variance)
                belief[v, u, MEAN], belief[v, u, VARIANCE] = mean + gain * (value - mean), (1 - gain) * prior
                belief[v, u, SUPPORT] = min(support + 1, MOST_SUPPORT)
            elif support > 1.5:
                belief[v, u, SUPPORT] = support - 1.25
            else:
                belief[v, u, MEAN], belief[v, u, VARIANCE] = value, variance
                belief[v, u, SUPPORT] = 0.5 if support > 0.5 else 1.0
