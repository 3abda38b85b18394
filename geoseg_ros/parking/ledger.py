"""The slots of a drive: their ids, which are finished, and the counts."""

import math
from bisect import bisect_left
from collections import deque

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Side
from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.parking.constants import CAR_WIDTH, DOOR, REMEMBERED, SIGHT
from geoseg_ros.parking.path import Path
from geoseg_ros.parking.sections import End, Span, State, points_out
from geoseg_ros.parking.settings import ParkingSettings
from geoseg_ros.parking.signs import confirmed
from geoseg_ros.survey.kerb_map import NEW_PASS, ROW, KerbMap, Row
from geoseg_ros.survey.slots import Slot


class Ledger:
    """Slots in the `map` are finished, and `open` ones may still change. Both hold unconfirmed kerb too.

    A span is *settled* once no view can change it. Settled empty kerb stays open while a sign may yet confirm it.
    """

    def __init__(self) -> None:
        self.map = KerbMap()
        self.open: list[Slot] = []
        self.settled: list[Span] = []
        self.last_id = 0
        self.way = 0.0  # the metres of kerb that we have passed
        self.start = 0.0  # the way of this path's first section
        self.side: Side = "right"
        self._times: deque[tuple[float, float]] = deque()  # ways, and when we reached them
        self._fresh: dict[int, Span] = {}  # the spans that are not settled, by id
        self._waiting: dict[int, Slot] = {}  # settled but unconfirmed, by their first section
        self._recent: list[Slot] = []  # finished lately
        self._follows_parking = False  # whether the path before ended soon after a vehicle or a space
        self._broken_off: list[Slot] = []  # the free ones of those, from before this path

    def count(self, kind: str) -> int:
        """The vehicles, or the spaces, in slots of this kind."""
        return self.map.count(kind) + sum(slot.capacity or 1 for slot in self.open if slot.kind == kind)

    def reach(self, way: float, time: float) -> None:
        if way > self.way or not self._times:
            self.way = way
            self._times.append((way, time))
            while len(self._times) > 1 and self._times[1][0] < way - ROW:
                self._times.popleft()

    def enter(self, spans: list[Span], settled_until: int, path: Path, settings: ParkingSettings) -> None:
        """Replace all that was not settled with `spans`, which are in order."""
        earlier, self._fresh = self._fresh, {}
        fresh: dict[int, Slot] = {}
        for span in spans:
            if span.capacity and self._goes_on_from_a_break(span, path):
                span = span._replace(ends=(End.CLOSED, span.ends[1]))
            slot = self._slot(span, path, self._id_for(span, earlier), settings.section_width)
            if is_settled := span.stop <= settled_until:
                self.settled.append(span)
            else:
                self._fresh[slot.id] = span
            if not slot.free and any(_is_same_vehicle(slot, other) for other in [*self._recent, *fresh.values()]):
                continue  # seen before a break, or from around a tight corner
            if is_settled and not slot.free:
                self._close(slot)
            else:
                (self._waiting if is_settled else fresh)[span.start] = slot

        forgotten = path.driven - path.count(REMEMBERED)
        if len(self._fresh) < len(spans) or (self.settled and self.settled[0].start < forgotten):
            self._close_waiting(forgotten, settings)
        has_kerb = self._waiting or any(slot.free for slot in fresh.values())
        likely = confirmed([*self.settled, *self._fresh.values()], settings) if has_kerb else set()
        self.open = [
            slot._replace(confirmed=start in likely or not slot.free) for start, slot in (self._waiting | fresh).items()
        ]

    def revise(self, path: Path, width: float) -> None:
        """Let what we see now replace what earlier passes saw here."""
        first = max(path.first, path.driven - path.count(ROW))
        sections = path.sections[first - path.first :]
        here = path.sections[path.driven - 1 - path.first]
        if earlier := self.map.passed_before(complex(here["x"], here["y"]), self.way):
            ways = self.start + width * (first + np.arange(len(sections)))
            self.map.revise(earlier, row_of(sections, ways, self.side), self.way - ROW / 2)

    def bar_counted(self, sections: Array) -> None:
        """No kerb may count twice on the two sides of a break."""
        for slot in self._broken_off:
            if self.way < slot.way + NEW_PASS + SIGHT:
                is_alike = np.cos(sections["yaw"] - slot.pose.yaw) > 0
                sections["barred"] |= is_alike & slot.holds(points_out(sections, sections["kerb"]), CAR_WIDTH)

    def end_path(self, leap: float = 0.0) -> None:
        """The next path starts `leap` metres of way further on."""
        for slot in self.open:
            self._close(slot)
        self.map.end_pass()
        self.open, self.settled, self._fresh, self._waiting = [], [], {}, {}
        self.start = self.way = self.way + leap
        self._times.clear()
        self._follows_parking = any(slot.confirmed for slot in self._recent if self.way < slot.way + 2 * NEW_PASS)
        self._broken_off = [slot for slot in self._recent if slot.free and self.way < slot.way + NEW_PASS]

    def _close_waiting(self, forgotten: int, settings: ParkingSettings) -> None:
        """Finish the empty kerb that settled spans confirm, and what starts before section `forgotten`."""
        sure = confirmed(self.settled, settings)
        for start in [start for start in self._waiting if start in sure or start < forgotten]:
            self._close(self._waiting.pop(start)._replace(confirmed=start in sure))
        self.settled = [span for span in self.settled if span.stop > forgotten]

    def _goes_on_from_a_break(self, span: Span, path: Path) -> bool:
        """Its other end, and any sign there, lie on the path before."""
        is_first = self._follows_parking and span.start < path.count(SIGHT)
        return is_first and bool(path.sections[span.start - 1 - path.first]["state"] == State.UNKNOWN)

    def _close(self, slot: Slot) -> None:
        self.map.add(slot)
        self._recent = [other for other in (*self._recent, slot) if other.way > self.way - 2 * NEW_PASS]

    def _slot(self, span: Span, path: Path, slot_id: int, width: float) -> Slot:
        quarter = (span.stop - span.start) // 4
        before, after = (
            Pose(x + (near + span.style.depth / 2) * out_x, y + (near + span.style.depth / 2) * out_y, yaw)
            for near, number in zip(span.near, (span.start + quarter, span.stop - 1 - quarter))
            for x, y, yaw, out_x, out_y, *_ in [path.sections[number - path.first].item()]
        )
        pose = before.towards(after, 0.5)
        if span.length > 2 * span.style.space:  # it follows the kerb, which need not be parallel to our path
            turn = math.remainder(math.atan2(after.y - before.y, after.x - before.x) - pose.yaw, math.pi)
            pose = pose._replace(yaw=wrapped(pose.yaw + turn))
        way = self.start + width * (span.start + span.stop) / 2
        time = self._times[min(bisect_left(self._times, (way,)), len(self._times) - 1)][1]
        sizes = span.length, span.style.depth, span.capacity
        return Slot(slot_id, pose, *sizes, span.confidence, side=self.side, time=time, way=way)

    def _id_for(self, span: Span, earlier: dict[int, Span]) -> int:
        """The id of the earlier span that this one continues, which is then taken, or else a new one."""
        for slot_id, other in earlier.items():
            shared = min(span.stop, other.stop) - max(span.start, other.start)
            shorter = min(span.stop - span.start, other.stop - other.start)
            if bool(other.capacity) == bool(span.capacity) and 2 * shared > shorter:
                del earlier[slot_id]
                return slot_id
        self.last_id += 1
        return self.last_id


def row_of(sections: Array, ways: Array, side: Side) -> Row:
    """The sections of one path, as the map reads them."""
    parked, free = sections["state"] == State.PARKED_CAR, sections["state"] == State.FREE
    seen = parked | (sections["state"] != State.UNKNOWN) & ~sections["barred"]
    middle = points_out(sections, sections["border"] + np.where(parked, CAR_WIDTH, -CAR_WIDTH) / 2) @ [1, 1j]
    heading = np.exp(1j * sections["yaw"])
    onwards = heading * np.sign((np.diff(points_out(sections[-2:], 0.0) @ [1, 1j]) / heading[-1]).real)
    return Row(ways, middle, onwards, heading * (1j if side == "left" else -1j), seen, parked, free)


def _is_same_vehicle(slot: Slot, other: Slot) -> bool:
    """Whether they are too near each other to be two, in one pass along one kerb."""
    is_near = slot.pose.distance(other.pose) < (slot.length + other.length) / 2 - DOOR / 2
    is_opposite = math.cos(slot.pose.yaw - other.pose.yaw) < -0.9
    return is_near and not (other.free or is_opposite) and slot.way < other.way + NEW_PASS
