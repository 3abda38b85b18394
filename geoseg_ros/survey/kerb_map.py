"""The finished slots, each place once: a later pass replaces what it sees again.

Slots stay where the odometry put them as we passed. Its drift since the earlier pass is found by sliding that pass's
slots along the kerb that we see now, and is followed from frame to frame.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.survey.slots import Slot

ROW = 80.0  # metres of kerb behind us that are compared with earlier passes
NEW_PASS = 40.0  # the least way between two passes
SAME_KERB = 3.0  # metres across the street within which two rows are one
DRIFT = 0.04  # of the way between two passes, by which the odometry may be off
FURTHEST = 14.0  # but no further, or the next aisle of a car park would pass for this one
PATTERN = 12.0  # the metres of slots that must agree to show a drift
AGREEMENT = 0.8  # and their share of all that are seen again
TILE = 100.0  # a side of the squares by which slots are looked up
REPLACED = "replaced"


class Row(NamedTuple):
    """The parking strip as one pass sees it, at even steps of `way`. Points and directions are complex."""

    way: Array
    middle: Array
    onwards: Array
    outwards: Array
    seen: Array
    parked: Array
    free: Array

    def metres(self, flags: Array, starts: Array, stops: Array) -> Array:
        """For how many metres of each range of `way` the flags are set."""
        sums = np.cumsum(flags) * (self.way[1] - self.way[0])
        return np.interp(stops, self.way, sums) - np.interp(starts, self.way, sums)


class Sighting(NamedTuple):
    """Where earlier slots lie in a row."""

    nearest: Array  # the row's index
    way: Array
    across: Array  # infinite for a slot that is not beside the row, or not of an earlier pass
    play: Array  # the metres by which the odometry may have drifted since


class KerbMap:
    def __init__(self, tolerance: float = SAME_KERB) -> None:
        self.history: list[tuple[str, Slot]] = []  # each slot with its kind as it came, and with `REPLACED` as it went
        self._tolerance = tolerance
        self._slots: dict[int, Slot] = {}
        self._tiles: dict[complex, dict[int, Slot]] = defaultdict(dict)
        self._counts: Counter[str] = Counter()
        self._left: dict[int, Slot | None] = {}  # what the present pass leaves of a slot, while that may still change
        self._turn, self._shift = 1 + 0j, 0j  # the drift, which takes an earlier pass's points to the present one's
        self._aligned_at = 0.0

    def newest_first(self) -> Iterator[Slot]:
        return filter(None, (self._left.get(slot.id, slot) for slot in reversed(self._slots.values())))

    def count(self, kind: str) -> int:
        """The vehicles, or the spaces, in slots of this kind."""
        changed = ((self._slots[key], left) for key, left in self._left.items() if self._slots[key].kind == kind)
        return self._counts[kind] - sum((slot.capacity or 1) - (left.capacity if left else 0) for slot, left in changed)

    def add(self, slot: Slot) -> None:
        self._slots[slot.id] = self._tiles[_tile(slot.centre)][slot.id] = slot
        self._counts[slot.kind] += slot.capacity or 1
        self.history.append((slot.kind, slot))

    def remove(self, slot_id: int) -> None:
        slot = self._slots.pop(slot_id)
        del self._tiles[_tile(slot.centre)][slot_id]
        self._counts[slot.kind] -= slot.capacity or 1
        self.history.append((REPLACED, slot))

    def passed_before(self, point: complex, way: float) -> list[Slot]:
        """The slots around `point` that we have come back to, and not just left behind."""
        if way > self._aligned_at + 2 * ROW:
            self._turn, self._shift = 1 + 0j, 0j
        point = (point - self._shift) / self._turn
        tiles = (self._tiles.get(_tile(point) + complex(*step), {}) for step in product((-1, 0, 1), repeat=2))
        slots = (slot for tile in tiles for slot in tile.values())
        return [slot for slot in slots if way - slot.way > abs(slot.centre - point) + NEW_PASS / 2]

    def revise(self, earlier: list[Slot], row: Row, final: float) -> None:
        """Take away what `row` sees of the `earlier` slots: for good where it is before the way `final`."""
        self._align(earlier, row)
        for slot in earlier:
            self._left.pop(slot.id, None)
        for slot, nearest, way, across, _ in zip(earlier, *self._sight(earlier, row)):
            if abs(across) < self._tolerance:
                heading = np.exp(1j * slot.pose.yaw) * self._turn / row.onwards[nearest]
                ends = way + np.sign(heading.real) * slot.length * np.linspace(-0.5, 0.5, (slot.capacity or 1) + 1)
                shares = row.metres(row.seen, ends[:-1], ends[1:]) / np.diff(ends)
                if (left := unseen_part(slot, shares)) is not slot:
                    self._left[slot.id] = left
                    if way + slot.length / 2 < final:
                        self._settle(slot.id)

    def end_pass(self) -> None:
        for slot_id in list(self._left):
            self._settle(slot_id)

    def _settle(self, slot_id: int) -> None:
        self.remove(slot_id)
        if left := self._left.pop(slot_id):
            self.add(left)

    def _sight(self, slots: list[Slot], row: Row) -> Sighting:
        then, outwards, ways, lengths = np.array([(s.centre, s.outwards, s.way, s.length) for s in slots]).T
        now = self._turn * then + self._shift
        faces_alike = (row.outwards.conj() * self._turn * outwards[:, None]).real > np.cos(np.pi / 4)
        may_be = faces_alike & (row.way > ways.real[:, None] + NEW_PASS)
        nearest = np.where(may_be, np.abs(now[:, None] - row.middle), np.inf).argmin(axis=1)
        offsets = (now - row.middle[nearest]) / row.onwards[nearest]
        play = SAME_KERB + DRIFT * (row.way[nearest] - ways.real)
        is_beside = may_be.any(axis=1) & (np.abs(offsets.real) < lengths.real / 2 + SAME_KERB)
        is_beside &= np.abs(now - then) < play + SAME_KERB
        return Sighting(nearest, row.way[nearest] + offsets.real, np.where(is_beside, offsets.imag, np.inf), play)

    def _align(self, slots: list[Slot], row: Row) -> None:
        """Correct the drift by the slide at which vehicles and empty kerb agree best, if they do agree.

        A regular row agrees with itself a car further on, so each metre of drift must earn a metre of agreement.
        """
        nearest, way, across, play = self._sight(slots, row)
        if not (near := np.flatnonzero(np.abs(across) < np.minimum(play, FURTHEST))).size:
            return
        then = np.array([slots[index].centre for index in near])
        now = self._turn * then + self._shift
        onwards = row.onwards[nearest[near]]
        slides = np.arange(-FURTHEST, FURTHEST, 0.25)[:, None]
        drifts = np.abs(((now - then) / onwards).real + slides).mean(axis=1)
        halves, is_free = np.array([(slots[index].length / 2, slots[index].free) for index in near]).T
        ranges = way[near] + slides - halves, way[near] + slides + halves
        agreed = np.where(is_free, row.metres(row.free, *ranges), row.metres(row.parked, *ranges))
        best = np.where(drifts < play[near].max(), agreed.sum(axis=1) - drifts, -np.inf).argmax()
        weights = agreed[best]
        if weights.sum() < max(PATTERN, AGREEMENT * row.metres(row.seen, *ranges)[best].sum()):
            return
        now += onwards * (slides[best] - 1j * across[near])
        then_mean, now_mean = np.average([then, now], axis=1, weights=weights)
        turn = np.vdot(weights * (then - then_mean), now - now_mean) + self._turn * PATTERN**3  # a short row shows none
        self._turn = turn / abs(turn)
        self._shift = now_mean - self._turn * then_mean
        self._aligned_at = row.way[-1]


def _tile(point: complex) -> complex:
    return complex(point.real // TILE, point.imag // TILE)


def unseen_part(slot: Slot, shares: Array) -> Slot | None:
    """Its longest run of spaces that a later pass did not see, given the share of each that it did."""
    is_seen = shares > (1 / 4 if slot.free else 1 / 2)  # a space that is in doubt goes
    if not is_seen.any():
        return slot
    cuts = np.flatnonzero([True, *is_seen, True])
    longest = np.diff(cuts).argmax()
    first, stop = int(cuts[longest]), int(cuts[longest + 1]) - 1
    return slot.part(first, stop) if stop > first else None
