"""From class shares on a coarse grid to a label for every pixel, with borders on the image's edges."""

from functools import partial

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.frame import nearest, scaled
from geoseg_ros.segmentation.votes import favourites
from geoseg_ros.threads import in_spans
from geoseg_ros.vectors import LANES, clipped, filled, floats, gather, load, scatter, where

COLOUR_SPREAD = 30.0  # the colour difference, in grey levels, that halves a grid point's say


def resampled(planes: Array, shape: tuple[int, ...]) -> Array:
    """Classes x rows x columns at another size: averaged if smaller, interpolated if larger."""
    if planes.shape[1:] == shape:
        return planes
    method = cv2.INTER_AREA if shape[0] < planes.shape[1] else cv2.INTER_LINEAR
    return np.array([cv2.resize(plane, shape[::-1], interpolation=method) for plane in planes])


def label_pixels(shares: Array, image: Array, threads: int = 1) -> tuple[Array, Array]:
    """Labels and their confidence at the image's size, which is a whole multiple of the grid's."""
    colours = scaled(image, shares.shape[1:])
    winners = favourites(shares)
    if winners.shape == image.shape[:2]:
        return winners, shares.max(axis=0)
    labels = nearest(winners, image.shape[:2])
    in_spans(
        partial(_upsample, shares, winners, colours, np.ascontiguousarray(image), labels), len(winners) + 1, threads
    )
    return labels, cv2.resize(shares.max(axis=0), labels.shape[::-1])


@kernel
def _upsample(
    shares: Array, winners: Array, colours: Array, image: Array, labels: Array, first: int, last: int
) -> None:
    """Between four grid points that disagree, each has a say by its nearness and by its colour."""
    rows, columns = winners.shape
    height, width = labels.shape
    scale = height // rows
    block = np.arange(scale * scale + LANES) % (scale * scale)  # a pixel in each vector lane
    downs = (block // scale).astype(np.int32)
    rights = (block % scale).astype(np.int32)
    for top in range(first - 1, last - 1):
        for left in range(-1, columns):
            ys = (max(top, 0), min(top + 1, rows - 1))
            xs = (max(left, 0), min(left + 1, columns - 1))
            corners = ((ys[0], xs[0]), (ys[0], xs[1]), (ys[1], xs[0]), (ys[1], xs[1]))
            a = winners[corners[0]]
            b = winners[corners[1]]
            c = winners[corners[2]]
            d = winners[corners[3]]
            if a == b and a == c and a == d:
                continue
            for start in range(0, scale * scale, LANES):
                y = clipped(load(downs, (start,)) + (top * scale + scale // 2), height - 1)
                x = clipped(load(rights, (start,)) + (left * scale + scale // 2), width - 1)
                pixel = y * width + x
                one = filled(np.float32(1))
                blue = floats(gather(image, pixel * 3))
                green = floats(gather(image, pixel * 3 + 1))
                red = floats(gather(image, pixel * 3 + 2))
                down = (floats(y - top * scale) + 0.5) / scale - 0.5
                right = (floats(x - left * scale) + 0.5) / scale - 0.5
                nearness = ((one - down) * (one - right), (one - down) * right, down * (one - right), down * right)
                for_a = for_b = for_c = for_d = filled(np.float32(0))
                for corner in range(4):
                    i, j = corners[corner]
                    p = blue - colours[i, j, 0]
                    q = green - colours[i, j, 1]
                    r = red - colours[i, j, 2]
                    say = nearness[corner] / (p * p + q * q + r * r + COLOUR_SPREAD**2)
                    for_a = for_a + say * shares[a, i, j]
                    for_b = for_b + say * shares[b, i, j]
                    for_c = for_c + say * shares[c, i, j]
                    for_d = for_d + say * shares[d, i, j]
                best = filled(a)
                most = for_a
                for rival, support in ((b, for_b), (c, for_c), (d, for_d)):
                    best = where(support > most, filled(rival), best)
                    most = where(support > most, support, most)
                scatter(labels, pixel, best)
