"""The decoder: the row of standing vehicles that best explains the sections, by a semi-Markov Viterbi pass.

A vehicle is a box, side-on or end-on. It gains the surface that stood in it and loses what was seen through.
It pays for being there, for an unusual length, and for standing away from the kerb. Hidden ground can be either.
"""

import math
from typing import Any

import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.parking.constants import (
    CAR_WIDTH,
    CELL,
    CONTRADICTION,
    DOOR,
    KERB_GAP,
    LABEL_ERROR,
    LANE_COST,
    LANE_WIDTH,
    SIZE_SPREAD,
    STYLE_COST,
    SURFACE,
    VEHICLE_COST,
)
from geoseg_ros.parking.sections import Span
from geoseg_ros.parking.settings import Style
from geoseg_ros.parking.traffic import creep

SUMS = np.dtype([(name, "f8") for name in ("gain", "length", "tall")])
BOX = np.dtype(
    [(name, "i8") for name in ("start", "stop", "style")]
    + [(name, "f8") for name in ("length", "near", "gain", "total")]
)


def find_vehicles(
    sections: Array, beliefs: Array, first: int, styles: tuple[Style, ...], usual: int, reach: float
) -> list[Span]:
    """From section `first` on, where `usual` is the style so far.

    Those just out of `reach` are decoded too, or their sides would pass for the ends of others.
    """
    nears = np.arange(0, round(min(reach + LANE_WIDTH, beliefs.shape[1] * CELL - CAR_WIDTH) / CELL), 2)
    boxes = _decode(sections[first:], beliefs[first:], np.array(styles), usual, nears)
    vehicles = []
    for start, stop, style, length, near, gain, _ in boxes.tolist():
        start, stop = first + start, first + stop
        if near <= reach:
            stayed = beliefs["stayed"][start:stop].sum() * CELL * sections["step"][0] > VEHICLE_COST
            confidence = (1 if stayed else 1 - LABEL_ERROR) / (1 + math.exp(-gain / VEHICLE_COST))
            confidence = min(confidence, 1 - creep(sections, beliefs, start, stop, near, styles[style].depth) / 2)
            if confidence > 1 / 2:
                vehicles.append(Span(start, stop, styles[style], length, (near, near), confidence))
    return vehicles


@kernel
def _decode(sections: Array, beliefs: Array, styles: Array, usual: int, nears: Array) -> Array:
    sums = _running_sums(sections, beliefs, styles[:, 1], nears)
    gap = max(1, round(DOOR / sections[0].step))
    best = np.zeros((len(sections) + 1, len(styles)), BOX)  # the last box of the best row up to each section
    for style in range(len(styles)):
        best[0, style].total = -STYLE_COST * (style != usual)
    for stop in range(1, len(sections) + 1):
        for style in range(len(styles)):
            car, depth, longest = styles[style, 0], styles[style, 1], styles[style, 2]
            best[stop, style] = best[stop - 1, style]
            box, lately = best[stop, style], max(0, stop - round(car / sections[0].step))
            for n in range(len(nears)):
                end = sums[style, stop, n]
                recent = min(sums[style, lately, n].gain, sums[style, (lately + 2 * stop) // 3, n].gain)
                if end.gain - recent < CELL or sums[style, stop - 1, n].gain - end.gain > CELL:
                    continue  # nothing stood here lately, or it ended before
                lowest = end.gain
                for start in range(stop - 1, -1, -1):
                    begin = sums[style, start, n]
                    lowest = min(lowest, begin.gain)
                    if end.length - begin.length > longest or begin.gain - lowest > VEHICLE_COST:
                        break
                    gain = end.gain - begin.gain - _length_cost(begin, end, car)
                    if sections[(start + stop) // 2].kerb - nears[n] * CELL - depth > KERB_GAP:
                        gain -= LANE_COST
                    total = best[max(0, start - gap), style].total + gain
                    if total > box.total:
                        box.start, box.stop, box.style = start, stop, style
                        box.length, box.near = end.length - begin.length, nears[n] * CELL
                        box.gain, box.total = gain, total
        for style in range(len(styles)):
            other = best[stop, len(styles) - 1 - style]
            if other.total - STYLE_COST > best[stop, style].total:
                best[stop, style] = other
                best[stop, style].total -= STYLE_COST
    return _trace_back(best, beliefs, gap)


@kernel
def _trace_back(best: Array, beliefs: Array, gap: int) -> Array:
    row = np.empty(len(best), BOX)
    first, box = len(row), best[-1, np.argmax(best[-1]["total"])]
    while box.stop:
        first -= 1
        row[first] = box
        row[first].near = _near_side(beliefs[box.start : box.stop], box.near)
        box = best[max(0, box.start - gap), box.style]
    return row[first:]


@kernel
def _running_sums(sections: Array, beliefs: Array, depths: Array, nears: Array) -> Array:
    """What a box of each depth, at each distance out, would hold from the first section up to each."""
    sums = np.zeros((len(depths), len(sections) + 1, len(nears)), SUMS)
    stood, seen_through, tall = np.zeros((3, beliefs.shape[1] + 1))  # running sums outwards
    for i, section in enumerate(sections):
        for k in range(beliefs.shape[1]):
            vehicle = 0.0 if section.paced else CELL * beliefs[i, k].vehicle
            stood[k + 1] = stood[k] + max(vehicle, 0.0)
            seen_through[k + 1] = seen_through[k] + max(-vehicle, 0.0)
            tall[k + 1] = tall[k] + max(vehicle, 0.0) * beliefs[i, k].tall
        for style, depth in enumerate(depths):
            core = round(depth * (1 - 2 * SIZE_SPREAD) / CELL)  # what even a small car covers
            for n, near in enumerate(nears):
                front, far = max(0, near - round(DOOR / CELL)), min(near + core, beliefs.shape[1])  # it may stand askew
                off_street = section.kerb_seen > 0 and front * CELL > section.kerb
                surface = 0.0 if off_street else stood[far] - stood[front]
                hole = (seen_through[far] - seen_through[near if surface > CELL else front]) / (core * CELL)
                width = max(0.0, section.width + section.flare * (near + core / 2) * CELL)
                before, after = sums[style, i, n], sums[style, i + 1, n]
                # Most of a thick surface is one surface that the views placed differently.
                after.gain = before.gain + width * ((surface + 2 * min(surface, SURFACE)) / 3 - CONTRADICTION * hole**2)
                after.length = before.length + width
                after.tall = before.tall + width * (tall[far] - tall[front]) / (surface + CELL)
    return sums


@kernel
def _length_cost(begin: Any, end: Any, car: float) -> float:
    """Cars are much alike. Vans, lorries and buses are of any greater length, and tall."""
    length = end.length - begin.length
    tall = min(max((end.tall - begin.tall) / (length + CELL), -1.0), 1.0)
    deviations = min(max((length / car - 1) / SIZE_SPREAD, -3.0), 4.5 - 2.5 * tall)
    return VEHICLE_COST * (1 + deviations**2 / 6)


@kernel
def _near_side(beliefs: Array, near: float) -> float:
    """Where the vehicle's surface begins, which may be a little off its box: a quarter of it lies nearer."""
    first = max(0, round((near - 2 * DOOR) / CELL))
    surface = np.maximum(beliefs[:, first : round((near + CAR_WIDTH) / CELL)]["vehicle"], 0).sum(axis=0).cumsum()
    return max(0, first + int(np.searchsorted(surface, surface[-1] / 4)) - 1) * CELL
