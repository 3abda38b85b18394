"""Every neighborhood of section 3.2, and auto-context (5.2), behind one interface."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Shape
from geoseg_ros.segmentation.borders import resampled
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.geodesic import edge_lengths, lenders, nearest_cells
from geoseg_ros.segmentation.regions import MEAN_SHIFTS, SUPERPIXELS, mean_shift_segments, superpixels
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.votes import favourites, tally_nearest, tally_ray, tally_segments
from geoseg_ros.threads import each, in_spans

RAYS = ((0, 1), (0, -1), (1, 0), (-1, 0), (1, 1), (-1, -1), (1, -1), (-1, 1))  # down, right
CONTEXT_RADII = (8, 16, 24, 40, 64, 112)  # pixels along each ray at which auto-context looks


class Family(Protocol):
    """Gives each cell a few neighborhoods of one kind."""

    def tally(self, votes: Array, out: Array, threads: int) -> None:
        """Fills neighborhoods x classes x rows x columns with each class's share of the votes (Equation 6)."""

    def around(self, y: int, x: int) -> list[Array]:
        """One cell's neighborhoods, as flat indices."""


@dataclass(frozen=True)
class Nearest:
    """The nearest cells: the local geodesic neighborhoods, or the Euclidean ones if gamma was 0."""

    members: Array
    grid: Shape
    sizes: Sequence[int]

    def tally(self, votes: Array, out: Array, threads: int) -> None:
        flat = out.reshape(*out.shape[:2], len(self.members))
        in_spans(partial(tally_nearest, votes, self.members, np.sort(self.sizes), flat), len(self.members), threads)

    def around(self, y: int, x: int) -> list[Array]:
        return [self.members[y * self.grid[1] + x, :size] for size in sorted(self.sizes)]


@dataclass(frozen=True)
class Borrowing:
    """Near cells have nearly the same large neighborhoods, so a few cells search for theirs, and lend them."""

    own: Nearest
    lent: Nearest  # a row for each lender
    lender: Array  # each cell's row

    def tally(self, votes: Array, out: Array, threads: int) -> None:
        small = len(self.own.sizes)
        shares = np.empty((len(self.lent.sizes), out.shape[1], len(self.lent.members)), np.float32)
        self.own.tally(votes, out[:small], threads)
        self.lent.tally(votes, shares, threads)
        shares.take(self.lender, axis=2, out=out[small:], mode="clip")

    def around(self, y: int, x: int) -> list[Array]:
        return self.own.around(y, x) + self.lent.around(0, self.lender[y, x])


@dataclass(frozen=True)
class Rays:
    """The global geodesic neighborhoods: the union of the local ones along each ray to the image's border."""

    members: Array
    grid: Shape
    size: int
    count: int

    def tally(self, votes: Array, out: Array, threads: int) -> None:
        each(lambda ray: tally_ray(votes, self.members, self.size, *RAYS[ray], out[ray]), range(self.count), threads)

    def around(self, y: int, x: int) -> list[Array]:
        lines = (np.add((y, x), np.outer(range(max(self.grid)), ray)) for ray in RAYS[: self.count])
        inside = (line[((line >= 0) & (line < self.grid)).all(axis=1)] for line in lines)
        return [np.unique(self.members[np.ravel_multi_index(line.T, self.grid), : self.size]) for line in inside]


@dataclass(frozen=True)
class Segments:
    """The cell's own segment in each of several segmentations."""

    segmentations: Sequence[Array]

    def tally(self, votes: Array, out: Array, threads: int) -> None:
        each(lambda index: tally_segments(votes, self.segmentations[index], out[index]), range(len(out)), threads)

    def around(self, y: int, x: int) -> list[Array]:
        return [np.flatnonzero(segments == segments[y, x]) for segments in self.segmentations]


class FixedPoints:
    """Auto-context: single cells at fixed distances along the rays, whatever the picture shows."""

    def __init__(self, grid: Shape, cell: int) -> None:
        ys, xs = np.indices(grid)
        steps = [(down * radius // cell, right * radius // cell) for down, right in RAYS for radius in CONTEXT_RADII]
        self._points = np.array([np.ravel_multi_index((ys + dy, xs + dx), grid, mode="clip") for dy, dx in steps])

    def tally(self, votes: Array, out: Array, threads: int) -> None:
        out[:] = votes.take(self._points)[:, None] == np.arange(out.shape[1])[:, None, None]

    def around(self, y: int, x: int) -> list[Array]:
        return list(self._points[:, y, x, None])


def local_count(settings: Settings) -> int:
    counts = {"superpixel": SUPERPIXELS, "mean-shift": MEAN_SHIFTS, "auto-context": RAYS * len(CONTEXT_RADII)}
    return len(counts.get(settings.neighborhood, settings.sizes))


def vote_count(settings: Settings, classes: int) -> int:
    return classes * (1 + local_count(settings) + settings.rays)


class Neighborhoods:
    """A frame's neighborhoods, as the settings choose them."""

    def __init__(self, frame: Frame, settings: Settings, threads: int = 1) -> None:
        self.grid = frame.grid(settings.cell)
        self._settings = settings
        self._threads = threads
        self._lengths = edge_lengths(frame, settings.cell, settings.grid_step, settings.distance)
        sizes = settings.sizes if settings.neighborhood == "geodesic" else ()
        searched = min(sizes) if sizes and settings.borrowing > 1 else max(sizes, default=1)
        self._members = self._nearest(max(searched, settings.ray_size, settings.smoothing), settings.gamma)
        self.local = self._local(frame)
        self.rays = Rays(self._members, self.grid, settings.ray_size, settings.rays)

    def votes(self, unary: Array) -> Array:
        """Equation 7: the cells' own probabilities, then a histogram for each local neighborhood and each ray."""
        features = np.empty((vote_count(self._settings, 1), len(unary), *self.grid), np.float32)
        features[0] = resampled(unary, self.grid)
        votes = favourites(features[0])
        first_ray = 1 + local_count(self._settings)
        self.local.tally(votes, features[1:first_ray], self._threads)
        self.rays.tally(votes, features[first_ray:], self._threads)
        return features.reshape(-1, *self.grid)

    def smoothed(self, scores: Array) -> Array:
        """Geodesic smoothing (section 3.5): each class's share of a small neighborhood's votes."""
        shares = np.empty((1, *scores.shape), np.float32)
        Nearest(self._members, self.grid, [self._settings.smoothing]).tally(favourites(scores), shares, self._threads)
        return shares[0]

    def _local(self, frame: Frame) -> Family:
        kind = self._settings.neighborhood
        cell = self._settings.cell
        sizes = self._settings.sizes
        match kind:
            case "geodesic" if self._settings.borrowing > 1 and len(sizes) > 1:
                smallest, *larger = sorted(sizes)
                lending, lender = lenders(self._members[:, : self._settings.borrowing])
                lent = Nearest(self._nearest(larger[-1], self._settings.gamma, lending), self.grid, larger)
                return Borrowing(Nearest(self._members, self.grid, [smallest]), lent, lender.reshape(self.grid))
            case "geodesic":
                return Nearest(self._members, self.grid, sizes)
            case "euclidean":
                return Nearest(self._nearest(max(sizes), gamma=0), self.grid, sizes)
            case "superpixel":
                return Segments(superpixels(frame.colours(cell)))
            case "mean-shift":
                return Segments(mean_shift_segments(frame.colours(cell), cell))
            case "auto-context":
                return FixedPoints(self.grid, cell)

    def _nearest(self, size: int, gamma: float, sources: Array | None = None) -> Array:
        return nearest_cells(self._lengths, size, self._settings.grid_step, gamma, self._threads, sources)
