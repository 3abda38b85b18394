"""Empty kerb between the vehicles, in straight pieces."""

from collections.abc import Iterator

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.parking.constants import (
    CAR_LENGTH,
    CAR_WIDTH,
    CELL,
    DOOR,
    KERB_SLOPE,
    LABEL_ERROR,
    LANE_WIDTH,
    NEIGHBOURHOOD,
)
from geoseg_ros.parking.sections import End, Reason, Span, State, points_out
from geoseg_ros.parking.settings import ParkingSettings, Style

NONE, VEHICLE, OBSTACLE, TOO_NARROW, NO_KERB, CORNER, NOT_SEEN = map(int, Reason)
GOES_ON, STOPS, CLOSED = map(int, End)
STATE_OF = {Reason.NONE: State.FREE, Reason.VEHICLE: State.PARKED_CAR, Reason.NOT_SEEN: State.UNKNOWN}
STATES = np.array([STATE_OF.get(reason, State.NOT_FREE) for reason in Reason])


def find_stretches(
    sections: Array, beliefs: Array, first: int, vehicles: list[Span], settings: ParkingSettings
) -> Iterator[Span]:
    """Set the sections' states from `first` on, and measure the free runs. `vehicles` may stand before that."""
    styles = settings.styles
    style_at = np.zeros(len(sections), np.int64)  # that of the nearest vehicle
    sections["reason"][first:] = NONE
    sections["border"][first:] = sections["kerb"][first:]
    around, earlier_stop = round(NEIGHBOURHOOD / settings.section_width), -np.inf
    for vehicle in vehicles:
        own = slice(max(0, vehicle.start), max(0, vehicle.stop))
        sections["reason"][own] = VEHICLE
        sections["border"][own] = vehicle.near[0]
        since = int(max(0, vehicle.start - around, (earlier_stop + vehicle.start) / 2))
        style_at[since : max(0, vehicle.stop + around)] = vehicle.style.end_on != styles[0].end_on
        earlier_stop = vehicle.stop
    depths = np.array([style.depth for style in styles])[style_at]
    furthest = settings.reach + styles[0].depth  # bays that we were not told of must end as near as parallel spaces
    runs = _free_runs(sections, beliefs, first, depths, settings.clearance, furthest, settings.slant)
    sections["state"][first:] = STATES[sections["reason"][first:]]
    for start, stop in runs:
        style = styles[style_at[(start + stop) // 2]]
        if 2 * (stop - start) * settings.section_width < style.space:
            continue
        fringe = int(style.depth / 5 / settings.section_width)  # that a vehicle hides beside itself
        start = min([start, *(vehicle.stop for vehicle in vehicles if max(first, start - fringe) <= vehicle.stop)])
        stop = max([stop, *(vehicle.start for vehicle in vehicles if vehicle.start <= stop + fringe)])
        yield from _pieces(sections, start, stop, style)


@kernel
def _free_runs(
    sections: Array, beliefs: Array, first: int, depths: Array, clearance: float, furthest: float, slant: float
) -> list[tuple[int, int]]:
    """A free section has mostly clear road in the strip inside an even kerb, and no obstacle in or before it."""
    runs = [(0, 0)]
    for i in range(first, len(sections)):
        section, near = sections[i], sections[i].kerb - depths[i]
        if section.reason == VEHICLE:
            continue
        strip = range(max(0, round(near / CELL)), round((section.kerb - DOOR) / CELL))
        clear = road = obstacle = vehicle = 0.0
        for k in range(max(0, strip.start - round(depths[i] / 2 / CELL)), strip.stop):
            obstacle += beliefs[i, k].obstacle
        for k in strip:
            clear += beliefs[i, k].clear
            road += beliefs[i, k].road
            vehicle += max(beliefs[i, k].vehicle, 0.0)
        section.room = clear / max(1, len(strip))
        if section.kerb > furthest or (_is_open(sections, beliefs, max(i - 1, 0)) and _is_open(sections, beliefs, i)):
            section.reason = NO_KERB
        elif near < clearance - CAR_WIDTH:
            section.reason = TOO_NARROW if section.kerb_seen > 0 else NOT_SEEN
        elif obstacle > 0 or vehicle > 1:
            section.reason = OBSTACLE
        elif _is_corner(sections, beliefs, i, depths[i], slant):
            section.reason = CORNER
        elif section.room < 2 / 5 or road <= 0 or section.barred:
            section.reason = NOT_SEEN
        else:
            goes_on = runs[-1][1] == i > 0 and abs(section.kerb - sections[i - 1].kerb) < KERB_SLOPE * depths[i]
            runs.append((runs.pop()[0] if goes_on else i, i + 1))
    return runs[1:]


@kernel
def _is_open(sections: Array, beliefs: Array, i: int) -> bool:
    """Whether one could drive on over a section's kerb line: nothing just behind it is surely pavement."""
    kerb = round(sections[i].kerb / CELL)
    behind = beliefs[i, min(kerb, beliefs.shape[1] - 1) : kerb + round(CAR_WIDTH / 2 / CELL)]["drivable"]
    return bool(behind.min() > 0)


@kernel
def _is_corner(sections: Array, beliefs: Array, i: int, depth: float, slant: float) -> bool:
    """Whether the kerb runs away on both sides of a section, or a slanted one has its mouth before a driveway."""
    kerb, width = sections[i].kerb, sections[0].step
    lean, behind = round(abs(slant) * kerb / width), min(round((kerb + DOOR) / CELL), beliefs.shape[1] - 1)
    for beside in range(max(0, i - lean), min(i + lean, len(sections))):
        if beliefs[beside, behind].road > 1 / 2:
            return True
    around = max(1, round(CAR_WIDTH / 2 / width))
    back, ahead = sections[max(0, i - around)].kerb, sections[min(i + around, len(sections) - 1)].kerb
    return bool(min(abs(kerb - back), abs(kerb - ahead)) > KERB_SLOPE * depth / 2 + CELL)


def _pieces(sections: Array, start: int, stop: int, style: Style) -> Iterator[Span]:
    """A run is cut, at whole spaces, where it bends or grows long."""
    run = sections[start:stop]
    free = np.flatnonzero(run["reason"] == NONE)  # at its fringes the kerb may be hidden
    nears = run["kerb"][np.arange(len(run)).clip(free[0], free[-1])] - style.depth
    metres = np.cumsum(np.maximum(0, run["width"] + run["flare"] * (nears + style.depth / 2)) / (1 + run["margin"]))
    whole = metres[-1] + CELL - DOOR * np.count_nonzero(~run["passed"][[0, -1]])  # an end seen from one side is vague
    beyond = sections["kerb"][[max(0, start - 3), min(stop + 2, len(sections) - 1)]] - run["kerb"][[0, -1]]
    usable = whole - DOOR * np.count_nonzero(beyond > DOOR)  # nobody parks flush with a driveway or a corner
    spaces = int(usable / style.space + 1e-6) if run["kerb_seen"].sum() > LABEL_ERROR * len(run) else 0
    points = points_out(run, nears.mean()) @ [1, 1j] if spaces else np.empty(0)
    first = done = 0
    while done < spaces:
        for capacity in range(min(spaces - done, max(1, int(2 / 3 * NEIGHBOURHOOD / style.space))), 0, -1):
            is_last = done + capacity == spaces
            last = len(run) if is_last else int(np.searchsorted(metres, (done + capacity) * style.space))
            turned = (points[first:last] - points[first]) * np.exp(-1j * np.angle(points[last - 1] - points[first]))
            if np.abs(turned.imag).max() < DOOR:
                break
        length = float(whole - done * style.space if is_last else capacity * style.space)
        quarter = (last - first) // 4
        near = float(nears[first + quarter]), float(nears[last - 1 - quarter])
        runs_back, end_back = kerb_beyond(sections, start + first, -1, style.length, style.depth)
        runs_on, end_on = kerb_beyond(sections, start + last - 1, 1, style.length, style.depth)
        confidence = float(run["room"][first:last].mean())
        yield Span(
            start + first, start + last, style, length, near, confidence, capacity,
            (runs_back, runs_on), (End(end_back), End(end_on)),
        )  # fmt: skip
        first, done = last, done + capacity


@kernel
def kerb_beyond(sections: Array, end: int, direction: int, length: float, depth: float) -> tuple[int, int]:
    """For how many sections, up to two cars' `length`, the kerb goes on from `end`, and the `End` there.

    At the end of a recess it comes in quickly, by a parked car's `depth` and by less than a lane's width.
    """
    unbroken, inside = 0, 0.0
    back = min(max(end - direction * round(CAR_LENGTH / sections[0].step), 0), len(sections) - 1)
    slope = max(0.0, sections[back].kerb - sections[end].kerb) / CAR_LENGTH  # as when we change lanes
    for step in range(1, round(2 * CAR_LENGTH / sections[0].step)):
        if not 0 <= end + direction * step < len(sections):
            break
        section, way = sections[end + direction * step], step * sections[0].step
        comes_in = sections[end].kerb - section.kerb
        if comes_in < -depth:
            break  # at an opening
        unbroken += unbroken == step - 1 and abs(comes_in) <= depth / 2 and way <= 2 * length
        if section.kerb_seen > 1 / 2 and comes_in > depth - DOOR + (slope + KERB_SLOPE / 3) * way:
            inside += section.width if comes_in < depth + LANE_WIDTH - CAR_WIDTH else -section.width
    following = sections[min(max(end + direction * 2, 0), len(sections) - 1)]
    stops = unbroken * sections[0].step < length or NONE < following.reason < NOT_SEEN
    return unbroken, CLOSED if inside > 2 * DOOR else STOPS if stops else GOES_ON
