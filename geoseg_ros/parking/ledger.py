"""The slots of a drive: their ids, which are finished, and the counts."""

import itertools
from collections import Counter

from geoseg_ros.arrays import Array
from geoseg_ros.parking.constants import CAR_WIDTH, REMEMBERED
from geoseg_ros.parking.path import Path
from geoseg_ros.parking.sections import Span, points_out
from geoseg_ros.parking.settings import ParkingSettings
from geoseg_ros.parking.signs import confirmed
from geoseg_ros.parking.slots import Slot


class Ledger:
    """`closed` slots are final, and `open` ones may still change. Both hold unconfirmed kerb too.

    A span is *settled* once no view can change it. Settled empty kerb stays open while a sign may yet confirm it.
    """

    def __init__(self) -> None:
        self.closed: list[Slot] = []
        self.open: list[Slot] = []
        self.settled: list[Span] = []
        self._closed_counts: Counter[str] = Counter()
        self._ids = itertools.count(1)
        self._fresh: dict[int, Span] = {}  # the spans that are not settled, by id
        self._waiting: dict[int, Slot] = {}  # settled but unconfirmed, by their first section
        self._seen_before: list[Slot] = []  # on earlier paths

    def count(self, kind: str) -> int:
        """The vehicles, or the spaces, in slots of this kind."""
        return self._closed_counts[kind] + sum(slot.capacity or 1 for slot in self.open if slot.kind == kind)

    def enter(self, spans: list[Span], settled_until: int, path: Path, settings: ParkingSettings) -> None:
        """Replace all that was not settled with `spans`, which are in order."""
        earlier, self._fresh = self._fresh, {}
        fresh: dict[int, Slot] = {}
        for span in spans:
            slot = Slot.of(span.shifted(-path.first), path.sections, self._id_for(span, earlier))
            if is_settled := span.stop <= settled_until:
                self.settled.append(span)
            else:
                self._fresh[slot.id] = span
            if not slot.free and any(map(slot.overlaps, [*self._seen_before, *self.closed[-3:], *fresh.values()])):
                continue  # seen before a break, or from around a tight corner
            if is_settled and not slot.free:
                self._close(slot)
            else:
                (self._waiting if is_settled else fresh)[span.start] = slot

        forgotten = path.driven - path.count(REMEMBERED)
        sure = confirmed(self.settled, settings) if self._waiting else set()
        for start in [start for start in self._waiting if start in sure or start < forgotten]:
            self._close(self._waiting.pop(start)._replace(confirmed=start in sure))
        self.settled = [span for span in self.settled if span.stop > forgotten]
        likely = confirmed([*self.settled, *self._fresh.values()], settings)
        self.open = [
            slot._replace(confirmed=start in likely or not slot.free) for start, slot in (self._waiting | fresh).items()
        ]

    def bar_counted(self, sections: Array) -> None:
        """No kerb may count twice."""
        for slot in self._seen_before:
            if slot.free and abs(slot.pose.x - sections["x"][0]) + abs(slot.pose.y - sections["y"][0]) < REMEMBERED / 2:
                sections["barred"] |= slot.holds(points_out(sections, sections["kerb"]), CAR_WIDTH)

    def end_path(self) -> None:
        for slot in self.open:
            self._close(slot)
        self.open, self.settled, self._fresh, self._waiting = [], [], {}, {}
        self._seen_before = self.closed[-20:]

    def _close(self, slot: Slot) -> None:
        self.closed.append(slot)
        self._closed_counts[slot.kind] += slot.capacity or 1

    def _id_for(self, span: Span, earlier: dict[int, Span]) -> int:
        """The id of the earlier span that this one continues, which is then taken, or else a new one."""
        for slot_id, other in earlier.items():
            shared = min(span.stop, other.stop) - max(span.start, other.start)
            shorter = min(span.stop - span.start, other.stop - other.start)
            if bool(other.capacity) == bool(span.capacity) and 2 * shared > shorter:
                del earlier[slot_id]
                return slot_id
        return next(self._ids)
