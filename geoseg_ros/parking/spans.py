"""Which runs of sections are vehicles, and which are free stretches."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from geoseg_ros.arrays import Array
from geoseg_ros.parking.evidence import CELL
from geoseg_ros.parking.sections import State, metres_along
from geoseg_ros.parking.settings import Layout

FLANK = 0.65  # metres by which a vehicle's near side may seem to bulge and dip
UNDERNEATH = 1.0  # metres that the camera may see in under a high one
END_FACE = 1.0  # metres of vehicle in one section that show its front or back, and not only its side
END_AREA = 0.8  # square metres of it that do
SMALL_CAR = 0.65  # of the pitch of a row
BESIDE = 3.0  # metres within which a parked vehicle shows that a wide stretch is parking
SWELLING = CELL  # a section that grazes one cell of a thing meets it, so things seem this much longer
OPEN_ROAD = 4.0  # metres at each end of a vehicle that show whether it stands at a kerb
UNEVEN = 0.45  # metres that a space's border may stray from the kerb line
LONGEST_STRETCH = 60.0  # metres; a longer free stretch is cut at a whole number of spaces


class Span(NamedTuple):
    """Sections `start` up to `stop`. It may still change until those up to `settled` are final."""

    start: int
    stop: int
    settled: int
    length: float
    free: bool


def find_spans(sections: Array, first: int, layout: Layout, width: float) -> list[Span]:
    """The spans from section `first` on."""
    vehicles = list(_vehicles(sections, first, layout, width))
    parked = (sections["state"] == State.PARKED_CAR) & (np.arange(len(sections)) < first)
    for span in vehicles:
        parked[span.start : span.stop] = True

    def is_no_lane(span: Span) -> bool:
        beside = parked[max(0, span.start - round(BESIDE / width)) : span.stop + round(BESIDE / width)]
        return bool(beside.any() or sections["border"][span.start : span.stop].mean() <= layout.lane)

    return sorted([*vehicles, *filter(is_no_lane, _stretches(sections, first, layout, width))])


def _runs(mask: Array) -> list[list[int]]:
    padded = np.concatenate([[False], mask, [False]])
    return np.flatnonzero(padded[1:] != padded[:-1]).reshape(-1, 2).tolist()


def _stretches(sections: Array, first: int, layout: Layout, width: float) -> Iterator[Span]:
    space, free = layout.space_length, sections["state"] == State.FREE
    # A slanted section can start in a side street and end at the kerb beside it.
    lean = round(2 * abs(layout.slant) * layout.vehicle_depth / width) | 1
    free &= maximum_filter1d(sections["border"], lean) <= layout.reach + 1e-6
    free[:first] = False
    for start, stop in _runs(free):
        # A space has an even border: a nearer one is an obstacle, and one that runs away is a corner.
        borders = sections["border"][start:stop]
        long_enough = len(borders) * width > space / 2
        free[start:stop] = (
            long_enough and np.abs(borders - median_filter(borders, round(2 * space / width) | 1)) < UNEVEN
        )
    piece = space * (LONGEST_STRETCH // space)
    for start, stop in _runs(free):
        metres = metres_along(sections[start:stop], layout.clearance, width)
        while metres[-1] - metres[0] > piece + 2 * space:
            cut = int(np.searchsorted(metres, metres[0] + piece + 1e-6))
            yield Span(start, start + cut, start + cut, metres[cut] - metres[0], True)
            start, metres = start + cut, metres[cut:]
        if (length := round(metres[-1] - metres[0] + SWELLING, 3)) >= space:
            yield Span(start, stop, stop, length, True)


def _vehicles(sections: Array, first: int, layout: Layout, width: float) -> Iterator[Span]:
    flanks = _flanks(sections, layout, width)
    hidden = ~flanks & ((sections["state"] == State.UNKNOWN) | (sections["state"] == State.PARKED_CAR))
    flanks[:first] = hidden[:first] = False
    for start, stop in _joined(_runs(flanks), sections, layout, width):
        flank = sorted(sections["border"][start:stop].tolist())[(stop - start) // 2]
        length = metres_along(sections[start:stop], flank + 0.5, width)[-1] - SWELLING
        area = sections["thickness"][start:stop].sum() * width
        if (length < layout.shortest_vehicle and area < END_AREA) or _is_traffic(
            sections, start, stop, flank, layout, width
        ):
            continue
        if np.count_nonzero(sections["touched"][start:stop]) < 2:
            continue  # only the shadow of a vehicle elsewhere
        # A vehicle that was seen from one end goes on into the ground that it hides.
        while length < SMALL_CAR * layout.vehicle_pitch and (
            hidden[stop : stop + 1].any() or hidden[:start][-1:].any()
        ):
            start, stop = (start, stop + 1) if hidden[stop : stop + 1].any() else (start - 1, stop)
            hidden[start:stop], length = False, length + width
        count = 1 if length <= layout.longest_vehicle else max(2, math.floor(length / layout.vehicle_pitch + 0.6))
        cuts = [start + (stop - start) * k // count for k in range(count + 1)]
        yield from (Span(a, b, stop, length / count, False) for a, b in zip(cuts, cuts[1:]))


def _flanks(sections: Array, layout: Layout, width: float) -> Array:
    """The sections that meet a vehicle itself.

    Ground that vehicles hid in every view also looks like one, but lies further out than they do:
    in a notch behind a gap, or in a wedge past an end. A flank is the nearest thing around, or is straight.
    """
    parked = sections["state"] == State.PARKED_CAR
    borders = np.where(parked, sections["border"], 100.0)
    around, straight = round(1.2 * layout.vehicle_pitch / width) | 1, round(1.2 * layout.shortest_vehicle / width) | 1
    nearest = borders - minimum_filter1d(borders, around) < FLANK * layout.vehicle_depth / 1.8
    spread = maximum_filter1d(borders, straight) - minimum_filter1d(borders, straight)
    return parked & (nearest | (minimum_filter1d(spread, straight) < 0.7 * FLANK))


def _joined(runs: list[list[int]], sections: Array, layout: Layout, width: float) -> list[list[int]]:
    joined = runs[:1]
    for start, stop in runs[1:]:
        first, last = joined[-1]
        if (stop - first) * width <= layout.longest_vehicle and _are_one(
            sections[first:last], sections[last:start], sections[start:stop], layout, width
        ):
            joined[-1] = [first, stop]
        else:
            joined.append([start, stop])
    return joined


def _are_one(before: Array, gap: Array, after: Array, layout: Layout, width: float) -> bool:
    """Whether two runs are parts of the same vehicle."""
    ahead, whole = (len(before) + len(gap)) * width, (len(before) + len(gap) + len(after)) * width
    small_car = SMALL_CAR * layout.vehicle_pitch
    if min(len(before), len(after)) * width >= 0.8 * small_car and whole > 2.1 * small_car:
        return False
    no_road_between = gap["road"].max() < min(before["border"][-1], after["border"][0]) + UNDERNEATH
    ends_seen = max(before["thickness"][-1], after["thickness"][:3].max()) > END_FACE
    if no_road_between and (not ends_seen or (gap["state"] == State.PARKED_CAR).all()):
        return True
    close = len(gap) * width < 1 or no_road_between or np.isin(gap["state"], (State.UNKNOWN, State.PARKED_CAR)).all()
    return bool(close and (ahead < small_car or whole <= 1.1 * layout.vehicle_pitch))  # no room for two


def _is_traffic(sections: Array, start: int, stop: int, flank: float, layout: Layout, width: float) -> bool:
    """Whether the road goes on well behind a vehicle, before and after it: then it is in a lane, not at a kerb.

    A fast vehicle is outvoted by the views through it. One near our own speed is not, and shows only in this.
    """
    count, behind = round(OPEN_ROAD / width), flank + layout.vehicle_depth + 0.8
    ends = sections[max(0, start - count) : start], sections[stop : stop + count]
    return all(
        np.count_nonzero((end["border"] > behind) & (end["state"] != State.PARKED_CAR)) > 0.6 * count for end in ends
    )
