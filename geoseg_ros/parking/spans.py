"""Which runs of sections are vehicles, and which are free stretches."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import grey_closing, median_filter

from geoseg_ros.arrays import Array
from geoseg_ros.parking.sections import State, points_out
from geoseg_ros.parking.settings import Layout

NOTCH_DEPTH, NOTCH_LENGTH = 0.95, 1.5  # a dip in a row's near side that is deeper and shorter is a gap
SMEAR = 0.7  # metres
UNEVEN = 0.45  # metres that a space's border may stray from the kerb line
LONGEST_STRETCH = 60.0  # metres; a longer free stretch is cut at a whole number of spaces


class Span(NamedTuple):
    """Sections `start` up to `stop`. It may still change until those up to `settled` are final."""

    start: int
    stop: int
    settled: int
    length: float
    free: bool


def find_spans(sections: Array, layout: Layout, width: float) -> list[Span]:
    # Lengths are taken where the cars stand: on a bend that is not as long as our path.
    steps = np.diff(points_out(sections, layout.clearance), axis=0)
    forward = np.abs(steps[:, 0] * np.cos(sections["yaw"][1:]) + steps[:, 1] * np.sin(sections["yaw"][1:]))
    metres = np.concatenate([[0], np.cumsum(forward), [forward.sum() + width]])
    return sorted([*_vehicles(sections, metres, layout, width), *_stretches(sections, metres, layout, width)])


def _runs(mask: Array) -> list[list[int]]:
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2).tolist()


def _stretches(sections: Array, metres: Array, layout: Layout, width: float) -> Iterator[Span]:
    kerb_sections = round(2 * layout.space_length / width) | 1
    piece = layout.space_length * (LONGEST_STRETCH // layout.space_length)
    free = sections["state"] == State.FREE
    for start, stop in _runs(free):
        # A space has an even border: a nearer one is an obstacle, and one that runs away is a corner.
        borders = sections["border"][start:stop]
        free[start:stop] = np.abs(borders - median_filter(borders, kerb_sections, mode="reflect")) < UNEVEN
    for start, stop in _runs(free):
        while metres[stop] - metres[start] > piece + 2 * layout.space_length:
            cut = int(np.searchsorted(metres, metres[start] + piece + 1e-6))
            yield Span(start, cut, cut, metres[cut] - metres[start], True)
            start = cut
        if (length := round(metres[stop] - metres[start], 3)) >= layout.space_length:
            yield Span(start, stop, stop, length, True)


def _vehicles(sections: Array, metres: Array, layout: Layout, width: float) -> Iterator[Span]:
    parked = sections["state"] == State.PARKED_CAR
    nearness = np.where(parked, -sections["border"], -2 * layout.reach)
    # Behind a narrow gap lies ground that the two cars hid, which looks like a vehicle further out.
    parked &= grey_closing(nearness, round(NOTCH_LENGTH / width) | 1) - nearness < NOTCH_DEPTH
    for start, stop in _joined(_runs(parked), sections["state"], metres, layout):
        flank = np.sort(nearness[start:stop])[(stop - start) // 2]
        near = np.flatnonzero(nearness[start:stop] > flank - NOTCH_DEPTH)
        start, stop = start + int(near[0]), start + int(near[-1]) + 1  # less the wedge hidden past its end
        length = metres[stop] - metres[start]
        if length >= layout.shortest_vehicle and not _moved(sections, start, stop, -flank, width):
            count = 1 if length <= layout.longest_vehicle else max(2, math.floor(length / layout.vehicle_pitch + 0.6))
            cuts = [start + (stop - start) * k // count for k in range(count + 1)]
            yield from (Span(a, b, stop, length / count, False) for a, b in zip(cuts, cuts[1:]))


def _moved(sections: Array, start: int, stop: int, flank: float, width: float) -> bool:
    """A parked vehicle ends sharply. A moving one is smeared out at both ends, as far out as its flank."""
    for outwards in (sections[start::-1], sections[stop - 1 :]):
        smear = outwards[: np.argmax(np.append(outwards["covered"], np.inf) > flank + 0.5)]
        if not len(smear) or np.argmax(smear["state"][::-1] == State.PARKED_CAR) * width < SMEAR:
            return False
    return True


def _joined(runs: list[list[int]], states: Array, metres: Array, layout: Layout) -> list[list[int]]:
    """Join what can only be parts of one vehicle: across unseen ground, or a fragment and its neighbour."""
    joined = runs[:1]
    for start, stop in runs[1:]:
        first, last = joined[-1]
        whole, gap = metres[stop] - metres[first], metres[start] - metres[last]
        smaller = min(metres[last] - metres[first], metres[stop] - metres[start])
        fragment = smaller < 1.5 * layout.shortest_vehicle
        unseen = gap > 0.5 and not states[last:start].any()
        if (
            fragment
            and whole <= (layout.longest_vehicle if unseen else 1.1 * layout.vehicle_pitch)
            and (unseen or gap < 1)
        ):
            joined[-1] = [first, stop]
        else:
            joined.append([start, stop])
    return joined
