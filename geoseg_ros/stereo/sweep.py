"""Semi-global matching in two sweeps, sixteen rows at a time.

Each column hands the next what every disparity has cost so far, and neighbouring rows share it. So a sweep from each
side gathers the support of a whole cone, and no window is needed. Pictures are columns x rows, so that the pixels of
a column lie side by side.
"""

from typing import Any

import cv2
import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.vectors import LANES, filled, least, load, store, where

STEEPEST = 31  # the slope of the grey level, as Sobel's filter gives it, from which all count alike
BEND = 32  # the cost of a change by one disparity between neighbours
JUMP = 128  # and of any larger one
BARRED = 10_000  # more than any cost
DISPARITY, COST, BEFORE, AFTER = range(4)  # of a winner: the last two are the costs of the disparities beside it


def disparities(newer: Array, older: Array) -> Array:
    """For each pixel of `newer`, how many columns earlier `older` shows it; negative where unknown.

    Both have whole vectors of rows. `older` starts earlier, by as many columns as there are disparities to try.
    """
    return _confirmed(_winners(_features(newer), _features(older)), len(older) - len(newer))


def _features(grey: Array) -> Array:
    return np.array([cv2.Sobel(grey, cv2.CV_16S, 0, 1).clip(-STEEPEST, STEEPEST), grey >> 1])


@kernel
def _winners(newer: Array, older: Array) -> Array:
    _, columns, rows = newer.shape
    count = older.shape[1] - columns
    from_left = np.empty((columns, rows // LANES, count, LANES), np.int16)
    costs = np.full((count + 2, LANES), BARRED, np.int16)  # with a rim
    winners = np.empty((4, columns, rows), np.int16)
    for backwards in (False, True):
        handed = np.zeros((2, count, rows + 2 * LANES), np.int16)  # by the last column and by this one, in turn
        for step in range(columns):
            column = columns - 1 - step if backwards else step
            for band in range(rows // LANES):
                row = band * LANES
                slope = load(newer, (0, column, row))
                level = load(newer, (1, column, row))
                lowest = filled(np.int16(BARRED))
                for d in range(count):
                    above = load(handed, (step & 1, d, LANES + row - 1))
                    own = load(handed, (step & 1, d, LANES + row))
                    below = load(handed, (step & 1, d, LANES + row + 1))
                    support = (above + own + own + below) >> 2
                    if not backwards:
                        store(from_left, (column, band, d, 0), support)
                    cost = support + _apart(slope, load(older, (0, column + count - d, row)))
                    cost += _apart(level, load(older, (1, column + count - d, row)))
                    store(costs, (d + 1, 0), cost)
                    lowest = least(lowest, cost)
                for d in range(count):
                    bent = least(load(costs, (d, 0)), load(costs, (d + 2, 0))) + BEND
                    cheapest = least(least(load(costs, (d + 1, 0)), bent), lowest + JUMP)
                    store(handed, (~step & 1, d, LANES + row), cheapest - lowest)
                if backwards:
                    _choose(costs, from_left, column, band, winners)
    return winners


@inlined
def _choose(costs: Array, from_left: Array, column: int, band: int, winners: Array) -> None:
    winner = filled(np.int16(0))
    lowest = before = after = previous = filled(np.int16(BARRED))
    leads = winner > 0
    for d in range(len(costs) - 2):
        total = load(costs, (d + 1, 0)) + load(from_left, (column, band, d, 0))
        after = where(leads, total, after)
        leads = lowest > total
        winner = where(leads, filled(np.int16(d)), winner)
        before = where(leads, previous, before)
        lowest = least(lowest, total)
        previous = total
    for field, value in enumerate((winner, lowest, before, after)):
        store(winners, (field, column, band * LANES), value)


@inlined
def _apart(one: Any, other: Any) -> Any:
    return where(one > other, one, other) - least(one, other)


@kernel
def _confirmed(winners: Array, count: int) -> Array:
    """The winners to a fraction of a pixel. Where several claim one older pixel, only the cheapest is right."""
    _, columns, rows = winners.shape
    claims = np.full((columns + count, rows), BARRED << 8, np.int32)  # a cost and its disparity, as one number
    for column in range(columns):
        for row in range(rows):
            d = winners[DISPARITY, column, row]
            origin = np.uint32(column + count - d)
            claims[origin, row] = min(claims[origin, row], winners[COST, column, row] << 8 | d)
    found = np.empty((columns, rows), np.float32)
    for column in range(columns):
        for row in range(rows):
            d = winners[DISPARITY, column, row]
            before = winners[BEFORE, column, row]
            after = winners[AFTER, column, row]
            steeper = max(max(before, after) - winners[COST, column, row], 1)
            holds = (d > 0) & (d < count - 1) & (abs((claims[np.uint32(column + count - d), row] & 255) - d) <= 1)
            found[column, row] = np.float32(d) + np.float32(before - after) / np.float32(2 * steeper) if holds else -1
    return found
