"""The camera's time offset. It shows only where the speed or the rate of turning changes."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.watch.reading import LONGER, Leg, Reading

LARGEST = 0.5  # seconds of offset
UNSURE = 0.025  # seconds of deviation, above which a drive does not show the offset
SETTLED = 0.002  # seconds
SMOOTHING = 0.3  # seconds over which a change of speed is measured, so that the odometry's noise is none
BLOCK = 1.0  # seconds within which errors are taken to be related
FEWEST_BLOCKS = 6
JERK = 0.1  # metres by which a pose may be off its course
HARDEST_BRAKING = 10.0  # metres a second squared


class Offset(NamedTuple):
    """Seconds to add to a picture's stamp for the time at which the odometry saw the same moment."""

    seconds: float = 0.0
    deviation: float = math.inf


class Route:
    """The poses at the latest frames' stamps."""

    def __init__(self, frames: int) -> None:
        self._rows = np.empty((2 * frames, 5))  # stamp, x, y, unwrapped yaw, metres driven
        self._count = 0

    def add(self, stamp: float, pose: Pose) -> None:
        if self._count == len(self._rows):
            self._count //= 2
            self._rows[: self._count] = self._rows[self._count :]
        _, x, y, yaw, metres = self._rows[self._count - 1] if self._count else (stamp, *pose, 0.0)
        metres += pose.distance(Pose(x, y))
        self._rows[self._count] = stamp, pose.x, pose.y, yaw + wrapped(pose.yaw - yaw), metres
        self._count += 1

    def pose(self, stamp: float) -> Pose:
        """Between two frames, or beyond them at their pace."""
        rows = self._rows[: self._count]
        after = min(max(1, int(np.searchsorted(rows[:, 0], stamp))), len(rows) - 1)
        return _between(rows[after - 1].tolist(), rows[after].tolist(), stamp)

    def is_jerky(self) -> bool:
        """Whether the newest pose is further from where the two before it lead than a vehicle can get."""
        if self._count < 3:
            return False
        first, second, third = self._rows[self._count - 3 : self._count].tolist()
        expected = _between(first, second, third[0])
        return expected.distance(Pose(*third[1:4])) > JERK + HARDEST_BRAKING / 2 * (third[0] - first[0]) * (
            third[0] - second[0]
        )

    def covers(self, leg: Leg) -> bool:
        margin = SMOOTHING + LARGEST
        return self._rows[0, 0] + margin < leg.began and leg.ended < self._rows[self._count - 1, 0] - margin

    def moves(self, spans: Array) -> Array:
        """The turn and the logarithm of the distance, from the first row of stamps to the second."""
        stamps, _, _, yaws, metres = self._rows[: self._count].T
        turns, ways = (np.diff(np.interp(spans, stamps, values), axis=0)[0] for values in (yaws, metres))
        return np.array([turns, np.log(ways + 0.01)])


def _between(first: list[float], second: list[float], stamp: float) -> Pose:
    return Pose(*first[1:4]).towards(Pose(*second[1:4]), (stamp - first[0]) / (second[0] - first[0] or 1))


def time_offset(legs: Sequence[Leg], mount: Reading, route: Route) -> Offset:
    """The shift at which the odometry turns and moves as the pictures did. Its deviation is from what is left over."""
    legs = [leg for leg in legs if route.covers(leg)]
    if len({leg.began // BLOCK for leg in legs}) < FEWEST_BLOCKS:
        return Offset()
    spans = np.array([(leg.began, leg.ended) for leg in legs]).T
    blocks = ((spans[0] - spans[0, 0]) / BLOCK).astype(int)
    pulls = np.array([leg.reading.information for leg in legs]) @ LONGER
    weights = np.array([[leg.turn_weight for leg in legs], pulls @ LONGER + 1e-9])
    longer = (pulls * (np.array([leg.reading.values for leg in legs]) - mount.values)).sum(axis=1) / weights[1]
    seen = np.array([[leg.turn for leg in legs], np.log([leg.metres + 0.01 for leg in legs]) + longer])

    offset = Offset()
    for _ in range(12):
        at = spans + offset.seconds
        slopes = (route.moves(at + SMOOTHING) - route.moves(at - SMOOTHING)) / (2 * SMOOTHING)
        shifts, variances = np.transpose(
            [_shift(*each, blocks) for each in zip(seen - route.moves(at), slopes, weights)]
        )
        variance = 1 / (1 / variances).sum()
        shift = variance * (shifts / variances).sum()
        offset = Offset(float(np.clip(offset.seconds + shift, -LARGEST, LARGEST)), math.sqrt(variance))
        if abs(shift) < SETTLED:
            break
    return offset


def _shift(misses: Array, slopes: Array, weights: Array, blocks: Array) -> tuple[float, float]:
    """The regression of the misses on the slopes, and its variance. No single block can make it sure."""
    misses = misses - np.median(misses)
    limit = 8 * np.median(np.abs(misses) * np.sqrt(weights)) / np.sqrt(weights)
    misses = np.clip(misses, -limit, limit)
    slopes = slopes - np.average(slopes, weights=weights)
    leverage = np.bincount(blocks, weights * slopes**2)
    pulls = np.bincount(blocks, weights * slopes * misses)
    without = (pulls.sum() - pulls) / (leverage.sum() - leverage + 1e-18)  # the result with each block left out
    by_chance = np.mean(weights * misses**2) / (leverage.sum() + 1e-18)
    return pulls.sum() / (leverage.sum() + 1e-18), max(len(without) * without.var(), by_chance, 1e-12)
