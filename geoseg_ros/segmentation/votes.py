"""Voting histograms over neighborhoods and rays (sections 3.4.2 and 3.5)."""

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.settings import Settings

RAYS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))  # down, right


def vote_count(settings: Settings, classes: int) -> int:
    return classes * (1 + len(settings.sizes) + settings.rays)


def vote_features(probabilities: Array, members: Array, settings: Settings) -> Array:
    """Equation 7: the cells' own probabilities, then a histogram for each size and each ray."""
    classes, rows, columns = probabilities.shape
    votes = probabilities.argmax(axis=0).astype(np.uint8)
    features = np.empty((1 + len(settings.sizes) + settings.rays, classes, rows, columns), np.float32)
    features[0] = probabilities
    _local(votes, members, np.sort(settings.sizes), features[1 : 1 + len(settings.sizes)])
    for histogram, (down, right) in zip(features[1 + len(settings.sizes) :], RAYS):
        _ray(votes, members, settings.ray_size, down, right, histogram)
    return features.reshape(-1, rows, columns)


def smoothed(scores: Array, members: Array, size: int) -> Array:
    """Geodesic smoothing: each class's share of the neighborhood's votes."""
    shares = np.empty((1, *scores.shape), np.float32)
    _local(scores.argmax(axis=0).astype(np.uint8), members, np.array([size]), shares)
    return shares[0]


@kernel
def _local(votes: Array, members: Array, sizes: Array, out: Array) -> None:
    """Rows of `members` are nearest first, so each of the ascending sizes adds to the one before."""
    flat, columns = votes.ravel(), votes.shape[1]
    counts = np.empty((4, out.shape[1]), np.int32)  # four tallies, since equal votes would wait on one
    for cell in range(len(members)):
        counts[:] = 0
        done, y, x = 0, cell // columns, cell % columns
        for index in range(len(sizes)):
            size = min(sizes[index], members.shape[1])
            for rank in range(np.uint64(done), np.uint64(size)):
                counts[rank & np.uint64(3), flat[members[cell, rank]]] += 1
            done, share = size, np.float32(1 / size)
            for c in range(out.shape[1]):
                out[index, c, y, x] = (counts[0, c] + counts[1, c] + counts[2, c] + counts[3, c]) * share


@kernel
def _ray(votes: Array, members: Array, size: int, down: int, right: int, out: Array) -> None:
    """The histogram of the union of the neighborhoods from each cell to the image's border.

    Each line is walked from that border inwards, and a stamp keeps a cell from voting twice on it.
    """
    rows, columns = votes.shape
    flat, stamps, counts = votes.ravel(), np.zeros(votes.size, np.int32), np.empty(len(out), np.int32)
    line = 0
    for end_y in range(rows):
        for end_x in range(columns):
            if 0 <= end_y + down < rows and 0 <= end_x + right < columns:
                continue
            line, total, y, x = line + 1, 0, end_y, end_x
            counts[:] = 0
            while 0 <= y < rows and 0 <= x < columns:
                cell = np.uint64(y * columns + x)
                for rank in range(min(size, members.shape[1])):
                    member = members[cell, rank]
                    fresh = stamps[member] != line
                    stamps[member] = line
                    counts[flat[member]] += fresh
                    total += fresh
                share = np.float32(1) / np.float32(total)
                for c in range(len(out)):
                    out[c, np.uint64(y), np.uint64(x)] = np.float32(counts[c]) * share
                y, x = y - down, x - right
