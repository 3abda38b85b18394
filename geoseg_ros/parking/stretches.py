"""Which runs of sections are free stretches."""

from collections.abc import Iterator

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.parking.sections import State, metres_along
from geoseg_ros.parking.settings import Layout
from geoseg_ros.parking.spans import SWELLING, Span, lowest_around, runs

BESIDE = 3.0  # metres within which a parked vehicle shows that a wide stretch is parking
AT_KERB = 1 / 3  # the share of its depth by which a parked vehicle may stand short of its kerb, or over it
SURE = 0.8  # the confidence of a vehicle that stood still; a passing one leaves a fainter trace
UNEVEN = 0.45  # metres that a space's border may stray from the kerb line
LONGEST_STRETCH = 60.0  # metres; a longer free stretch is cut at a whole number of spaces
VAGUE = 0.5  # metres that are taken off an end which was seen from one side only
DOUBT = 0.6  # the confidence under which half a space's length is not called free


def find_stretches(sections: Array, first: int, vehicles: list[Span], layout: Layout, width: float) -> Iterator[Span]:
    """The free stretches from section `first` on. `vehicles` may stand before that."""
    space, free = layout.space_length, _free(sections, first, layout, width)
    piece, beside = space * (LONGEST_STRETCH // space), round(BESIDE / width)
    for start, stop in runs(free):
        kerb = sections["border"][start:stop].mean()
        near = (span for span in vehicles if span.stop > start - beside and span.start < stop + beside)
        if kerb > layout.lane and not any(_is_parked_at(kerb, vehicle, layout) for vehicle in near):
            continue  # a driving lane
        metres = metres_along(sections[start:stop], layout.clearance, width)
        while metres[-1] - metres[0] > piece + 2 * space:
            cut = int(np.searchsorted(metres, metres[0] + piece + 1e-6))
            yield Span.of(sections, start, start + cut, start + cut, metres[cut] - metres[0], True)
            start, metres = start + cut, metres[cut:]
        vague = VAGUE * np.count_nonzero(~sections["passed"][[start, stop - 1]])
        if (length := round(metres[-1] - metres[0] + SWELLING - vague, 3)) >= space:
            yield Span.of(sections, start, stop, stop, length, True)


def _is_parked_at(kerb: float, vehicle: Span, layout: Layout) -> bool:
    return vehicle.confidence > SURE and abs((kerb - vehicle.border) / layout.vehicle_depth - 1) < AT_KERB


def _free(sections: Array, first: int, layout: Layout, width: float) -> Array:
    """The free sections that their neighbours do not put in doubt."""
    # A slanted section can start in a side street and end at the kerb beside it.
    lean = round(2 * abs(layout.slant) * layout.reach / width) | 1
    free = (sections["state"] == State.FREE) & (-lowest_around(-sections["border"], lean) <= layout.reach + 1e-6)
    free[:first] = False
    half_space = round(layout.space_length / width / 2) | 1
    for start, stop in runs(free):
        if stop - start >= half_space:
            free[start:stop] = _even_and_sure(sections[start:stop], half_space)
    return free


@kernel
def _even_and_sure(run: Array, half_space: int) -> Array:
    """Whether each border is near the median of two spaces' length, and the mean confidence around it is high.

    A border that is nearer than the kerb line is an obstacle, and one that runs away is a corner.
    """
    around = 2 * half_space
    mirrored = (np.arange(len(run) + 2 * around) - around) % (2 * len(run))
    mirrored = np.minimum(mirrored, 2 * len(run) - 1 - mirrored)
    borders, confidence, verdicts = run["border"][mirrored], run["confidence"][mirrored], np.empty(len(run), np.bool_)
    for i in range(len(run)):
        own, nearer, further = borders[i + around], 0, 0
        for other in borders[i : i + 2 * around + 1]:
            nearer, further = nearer + (other <= own - UNEVEN), further + (other >= own + UNEVEN)
        sure = confidence[i + around - half_space // 2 :][:half_space].mean() > DOUBT
        verdicts[i] = sure and max(nearer, further) <= around
    return verdicts
