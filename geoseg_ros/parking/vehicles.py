"""Which runs of sections are parked vehicles."""

import math
from collections.abc import Iterator

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.parking.sections import State, metres_along
from geoseg_ros.parking.settings import Layout
from geoseg_ros.parking.spans import SWELLING, Span, lowest_around, median_border, runs

FLANK = 0.65  # metres by which a vehicle's near side may seem to bulge and dip
UNDERNEATH = 1.0  # metres that the camera may see in under a high one
END_FACE = 1.0  # metres of vehicle in one section that show its front or back, and not only its side
END_AREA = 0.8  # square metres of it that do
SMALL_CAR = 0.65  # of the pitch of a row
OPEN_ROAD = 4.0  # metres at each end of a vehicle that show whether it stands at a kerb


def find_vehicles(sections: Array, first: int, layout: Layout, width: float) -> Iterator[Span]:
    """The parked vehicles from section `first` on."""
    flanks = _flanks(sections, layout, width)
    hidden = ~flanks & ((sections["state"] == State.UNKNOWN) | (sections["state"] == State.PARKED_CAR))
    flanks[:first] = hidden[:first] = False
    for start, stop in _joined(runs(flanks), sections, layout, width):
        own = sections[start:stop]
        flank = median_border(own)
        length = metres_along(own, flank + 0.5, width)[-1] - SWELLING
        too_small = length < layout.shortest_vehicle and own["thickness"].sum() * width < END_AREA
        only_a_shadow = np.count_nonzero(own["touched"]) < 2
        if too_small or only_a_shadow or _is_traffic(sections, start, stop, flank, layout, width):
            continue
        while length < SMALL_CAR * layout.vehicle_pitch:  # seen from one end, it goes on into the ground it hides
            if hidden[stop : stop + 1].any():
                stop += 1
            elif start and hidden[start - 1]:
                start -= 1
            else:
                break
            hidden[start:stop], length = False, length + width
        count = 1 if length <= layout.longest_vehicle else max(2, math.floor(length / layout.vehicle_pitch + 0.6))
        cuts = [start + (stop - start) * k // count for k in range(count + 1)]
        yield from (Span.of(sections, a, b, stop, length / count, False) for a, b in zip(cuts, cuts[1:]))


def _flanks(sections: Array, layout: Layout, width: float) -> Array:
    """The sections that meet a vehicle itself.

    Ground that vehicles hid in every view also looks like one, but lies further out than they do:
    in a notch behind a gap, or in a wedge past an end. A flank is the nearest thing around, or is straight.
    """
    parked = sections["state"] == State.PARKED_CAR
    borders = np.where(parked, sections["border"], 100.0)
    around, straight = round(1.2 * layout.vehicle_pitch / width) | 1, round(1.2 * layout.shortest_vehicle / width) | 1
    nearest = borders - lowest_around(borders, around) < FLANK * layout.vehicle_depth / 1.8
    spread = -lowest_around(-borders, straight) - lowest_around(borders, straight)
    return parked & (nearest | (lowest_around(spread, straight) < 0.7 * FLANK))


def _joined(parts: list[list[int]], sections: Array, layout: Layout, width: float) -> list[list[int]]:
    joined = parts[:1]
    for start, stop in parts[1:]:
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
