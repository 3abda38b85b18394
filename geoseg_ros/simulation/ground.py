"""The ground as the renderer takes it: a centre line, and outlines in metres along and across that line."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.simulation.render import MARGIN, SLAB, Layer, Paving

Polygon = Sequence[Array]  # an outer ring, then its holes; each is rows of along and across
LINE_WIDTH = 0.12


class Ground(NamedTuple):
    rows: Array  # the centre line and the paving, as `render.ROW`; the first and last go on straight
    sign: float  # 1 if `across` runs to the left, or else -1
    edges: Array  # rows of two ends, in rising `along`, and 1 or -1 for entering or leaving across the edge
    starts: Array  # layers x slabs: where the edges that touch a slab start in `edges`

    @classmethod
    def of(cls, rows: Array, sign: float, layers: Mapping[Layer, Sequence[Polygon]]) -> "Ground":
        """Polygons may overlap, and lie beyond `-MARGIN` along."""
        tables = [_edges(layers.get(layer, ())) for layer in Layer]
        slabs = int((max(table[:, 2].max(initial=0) for table in tables) + MARGIN) / SLAB) + 1
        edges: list[Array] = []
        starts = []
        for table in tables:
            first, last = ((table[:, [0, 2]].T + MARGIN) / SLAB).astype(int)
            counts = last - first + 1
            slab = np.repeat(last + 1 - np.cumsum(counts), counts) + np.arange(counts.sum())
            order = np.argsort(slab)
            starts.append(sum(map(len, edges)) + np.searchsorted(slab[order], np.arange(slabs + 1)))
            edges.append(np.repeat(table, counts, axis=0)[order])
        return cls(rows, sign, np.vstack(edges), np.array(starts))


def area(ring: Array) -> float:
    """Positive for an anticlockwise ring."""
    x, y = ring.T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def oriented(polygon: Polygon) -> list[Array]:
    """Its rings, each running with the inside on its left."""
    return [ring if (area(ring) > 0) == (index == 0) else ring[::-1] for index, ring in enumerate(polygon)]


def _edges(polygons: Sequence[Polygon]) -> Array:
    rings = [ring for polygon in polygons for ring in oriented(polygon)]
    ends = np.vstack([np.empty((0, 4)), *(np.hstack([ring, np.roll(ring, -1, axis=0)]) for ring in rings)])
    rising = ends[:, :1] < ends[:, 2:3]
    return np.hstack([np.where(rising, ends, np.roll(ends, 2, axis=1)), np.where(rising, 1, -1)])


def rectangle(start: float, end: float, near: float, far: float) -> Polygon:
    return [np.array([(start, near), (end, near), (end, far), (start, far)])]


def line(start: Sequence[float], end: Sequence[float], width: float = LINE_WIDTH) -> Polygon:
    """A straight stroke of paint."""
    heading = np.arctan2(end[1] - start[1], end[0] - start[0])
    aside = np.array([-np.sin(heading), np.cos(heading)]) * width / 2
    return [np.array([start - aside, end - aside, end + aside, start + aside])]


def pave(rng: Generator, block: Array) -> None:
    """Give rows one look."""
    hard = [Paving.SLABS, Paving.SLABS, Paving.COBBLES, Paving.ASPHALT]
    block["strip"] = rng.choice([Paving.ASPHALT, Paving.COBBLES], p=[0.8, 0.2])
    block["verge"] = rng.choice([*hard, Paving.GRASS, Paving.GRASS])
    block["pavement"] = rng.choice([*hard, Paving.GRASS])
    block["verge_width"] = rng.uniform(0.6, 1.8)
    block["dash"] = rng.choice([0.0, 0.0, 0.5, 1.0])
    block["road_tone"], block["strip_tone"] = rng.uniform(0.22, 0.5) + rng.normal(0, 0.025, 2)
    block["pavement_tone"], block["kerb_tone"] = rng.uniform(0.25, 0.65), rng.uniform(0.35, 0.7)
    block["warmth"], block["tile"] = rng.uniform(-0.03, 0.16), rng.uniform(0.25, 0.6)
