"""Voting histograms (section 3.4.2) over the shapes that neighborhoods come in. `votes` holds a class for each cell."""

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.vectors import LANES, filled, load, store


def softmax(scores: Array) -> Array:
    """Over the first axis. SciPy has one, but would cost each node tens of megabytes."""
    odds = scores - scores.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds


@kernel
def favourites(scores: Array) -> Array:
    """The best class of each cell, from classes x rows x columns. NumPy's `argmax` takes ten times as long."""
    best = scores[0].copy().ravel()
    votes = np.zeros(scores[0].size, np.uint8)
    for c in range(1, len(scores)):
        plane = scores[c].ravel()
        for cell in range(len(best)):
            votes[cell] = c if plane[cell] > best[cell] else votes[cell]
            best[cell] = max(best[cell], plane[cell])
    return votes.reshape(scores.shape[1:])


@kernel
def tally_nearest(votes: Array, members: Array, sizes: Array, out: Array, first: int, last: int) -> None:
    """Fills sizes x classes x rows of `members`. Those are nearest first, so each size adds to the one before."""
    flat = votes.ravel()
    counts = np.empty((4, out.shape[1]), np.int32)  # four tallies, since equal votes would wait on one
    for cell in range(first, last):
        counts[:] = 0
        done = 0
        for index in range(len(sizes)):
            size = min(sizes[index], members.shape[1])
            for rank in range(np.uint64(done), np.uint64(size)):
                counts[rank & np.uint64(3), flat[members[cell, rank]]] += 1
            done = size
            share = np.float32(1 / size)
            for c in range(out.shape[1]):
                out[index, c, cell] = (counts[0, c] + counts[1, c] + counts[2, c] + counts[3, c]) * share


@kernel
def tally_ray(votes: Array, members: Array, size: int, down: int, right: int, out: Array) -> None:
    """The histogram of the union of the neighborhoods from each cell to the image's border.

    Each line is walked from that border inwards, and a stamp keeps a cell from voting twice on it.
    """
    rows, columns = votes.shape
    flat = votes.ravel()
    shares = out.reshape(len(out), -1)
    stamps = np.zeros(votes.size, np.int32)
    lanes = np.empty(LANES, np.float32)
    line = 0
    for first in range(0, len(out), LANES):
        ballots = np.eye(len(out), LANES, -first, np.float32)  # a class in each lane
        for end_y in range(rows):
            for end_x in range(columns):
                if 0 <= end_y + down < rows and 0 <= end_x + right < columns:
                    continue
                line = line + 1
                counts = filled(np.float32(0))
                total = 0
                y = end_y
                x = end_x
                while 0 <= y < rows and 0 <= x < columns:
                    cell = np.uint64(y * columns + x)
                    for rank in range(np.uint64(min(size, members.shape[1]))):
                        member = members[cell, rank]
                        fresh = stamps[member] != line
                        stamps[member] = line
                        counts += load(ballots, (flat[member], 0)) * np.float32(fresh)
                        total += fresh
                    store(lanes, (0,), counts / np.float32(total))
                    for lane in range(np.uint64(min(LANES, len(out) - first))):
                        shares[np.uint64(first) + lane, cell] = lanes[lane]
                    y = y - down
                    x = x - right


def tally_segments(votes: Array, segments: Array, out: Array) -> None:
    """The histogram of the segment that each cell lies in."""
    counts = np.bincount((segments * len(out) + votes).ravel(), minlength=(segments.max() + 1) * len(out))
    counts = counts.reshape(-1, len(out)).T
    out[:] = (counts / np.maximum(counts.sum(axis=0), 1))[:, segments]
