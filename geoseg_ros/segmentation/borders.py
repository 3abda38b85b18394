"""From class shares on a coarse grid to a label for every pixel, with borders on the image's edges."""

from functools import partial

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.frame import nearest, scaled
from geoseg_ros.segmentation.votes import favourites
from geoseg_ros.threads import in_spans

COLOUR_SPREAD = 30.0  # the colour difference, in grey levels, that halves a grid point's say


def resampled(planes: Array, shape: tuple[int, ...]) -> Array:
    """Classes x rows x columns at another size: averaged if smaller, interpolated if larger."""
    if planes.shape[1:] == shape:
        return planes
    method = cv2.INTER_AREA if shape[0] < planes.shape[1] else cv2.INTER_LINEAR
    return np.array([cv2.resize(plane, shape[::-1], interpolation=method) for plane in planes])


def label_pixels(shares: Array, image: Array, threads: int = 1) -> tuple[Array, Array]:
    """Labels and their confidence at the image's size, which is a whole multiple of the grid's."""
    colours, winners = scaled(image, shares.shape[1:]), favourites(shares)
    if winners.shape == image.shape[:2]:
        return winners, shares.max(axis=0)
    labels = nearest(winners, image.shape[:2])
    in_spans(partial(_upsample, shares, winners, colours, image, labels), len(winners) + 1, threads)
    return labels, cv2.resize(shares.max(axis=0), labels.shape[::-1])


@kernel
def _upsample(
    shares: Array, winners: Array, colours: Array, image: Array, labels: Array, first: int, last: int
) -> None:
    """Between four grid points that disagree, each has a say by its nearness and by its colour."""
    rows, columns = winners.shape
    scale = len(labels) // rows
    for top in range(first - 1, last - 1):
        for left in range(-1, columns):
            ys, xs = (max(top, 0), min(top + 1, rows - 1)), (max(left, 0), min(left + 1, columns - 1))
            corners = ((ys[0], xs[0]), (ys[0], xs[1]), (ys[1], xs[0]), (ys[1], xs[1]))
            a, b, c, d = winners[corners[0]], winners[corners[1]], winners[corners[2]], winners[corners[3]]
            y0, x0 = top * scale + scale // 2, left * scale + scale // 2
            if a == b and a == c and a == d:
                continue
            for y in range(max(y0, 0), min(y0 + scale, labels.shape[0])):
                for x in range(max(x0, 0), min(x0 + scale, labels.shape[1])):
                    down, right = (y + 0.5) / scale - top - 0.5, (x + 0.5) / scale - left - 0.5
                    nearness = ((1 - down) * (1 - right), (1 - down) * right, down * (1 - right), down * right)
                    for_a = for_b = for_c = for_d = 0.0
                    for corner in range(4):
                        i, j = corners[corner]
                        difference = COLOUR_SPREAD**2
                        for channel in range(3):
                            difference += (float(image[y, x, channel]) - float(colours[i, j, channel])) ** 2
                        say = nearness[corner] / difference
                        for_a, for_b = for_a + say * shares[a, i, j], for_b + say * shares[b, i, j]
                        for_c, for_d = for_c + say * shares[c, i, j], for_d + say * shares[d, i, j]
                    most = max(for_a, for_b, for_c, for_d)
                    labels[y, x] = a if for_a == most else b if for_b == most else c if for_c == most else d
