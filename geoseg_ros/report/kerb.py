"""A drive's kerb laid out straight, and the reason for each answer along it.

`along` is metres from the first section, and `out` is metres from our flank.
"""

import numpy as np
from scipy.spatial import KDTree

from geoseg_ros.arrays import Array
from geoseg_ros.parking.constants import LABEL_ERROR, NEIGHBOURHOOD, SIGHT
from geoseg_ros.parking.ledger import row_of
from geoseg_ros.parking.sections import SECTION, Reason, points_out
from geoseg_ros.replay.run import Trip
from geoseg_ros.survey.kerb_map import Row
from geoseg_ros.survey.slots import Slot

WORDS = {
    Reason.VEHICLE: "a vehicle stands here",
    Reason.OBSTACLE: "something stands here",
    Reason.TOO_NARROW: "too narrow",
    Reason.NO_KERB: "no kerb within reach",
    Reason.CORNER: "a corner or an opening",
    Reason.NOT_SEEN: "not seen",
}
KINDS = {"free": "free", "unconfirmed": "no sign of parking"}


class Kerb:
    def __init__(self, trip: Trip) -> None:
        self.trip = trip
        self.width = trip.tracker.settings.section_width
        legs = trip.journal.legs
        self.rows: list[Row] = [row_of(leg.sections, leg.ways, trip.tracker.side) for leg in legs]
        self.sections = np.concatenate([leg.sections for leg in legs] or [np.zeros(0, SECTION)])
        self.ways = np.concatenate([leg.ways for leg in legs] or [np.zeros(0)])
        self.breaks = np.cumsum([len(leg.ways) for leg in legs], dtype=int)[:-1]
        self._flanks = points_out(self.sections, 0.0) @ [1, 1j]
        self._outs = self.sections["out_x"] + 1j * self.sections["out_y"]
        self._tree = KDTree(points_out(self.sections, 0.0))
        self._by_way = np.argsort(self.ways, kind="stable")
        self.reasons = self._reasons()  # runs, each with its start and its words

        poses = [snapshot.pose for snapshot in trip.journal.snapshots]
        passed = abs(sum((before.inverse @ after).x for before, after in zip(poses, poses[1:])))  # less reversing
        seen = self.width * sum(np.count_nonzero(row.seen[row.way < leg.driven]) for row, leg in zip(self.rows, legs))
        self.surveyed = round(float(min(seen, passed)), 1)
        self.unseen = round(passed - min(seen, passed), 1)

    @property
    def length(self) -> float:
        return len(self.sections) * self.width

    def along(self, way: float) -> float:
        """That of the section whose way is nearest."""
        after = np.searchsorted(self.ways, way, sorter=self._by_way)
        around = self._by_way[max(0, after - 1) : after + 1]
        return float(around[np.abs(self.ways[around] - way).argmin()] * self.width)

    def locate(self, x: float, y: float, way: float | None = None) -> tuple[float, float] | None:
        """The `along` and `out` of a point: in the pass with that `way`, or else in the last one beside it."""
        near = np.array(self._tree.query_ball_point((x, y), SIGHT), int)
        offsets, outs = complex(x, y) - self._flanks[near], self._outs[near]
        headings = np.exp(1j * self.sections["yaw"][near])
        out = (offsets / headings).imag / (outs / headings).imag
        misses = np.abs(offsets - out * outs) + 10 * (out < -1)
        if way is None:
            costs = misses + out / 20 - near / (len(self.ways) + 1) / 10
        else:
            costs = misses + np.abs(self.ways[near] - way) / 20
        if not near.size or misses[best := costs.argmin()] > 3:
            return None
        return (float(near[best]) + 0.5) * self.width, float(out[best])

    def why(self, x: float, y: float, length: float) -> str:
        """All reasons at a place, in order."""
        if not (found := self.locate(x, y)):
            return "not passed"
        starts = [start for start, _ in self.reasons]
        first, last = np.searchsorted(starts, found[0] + np.array([-0.4, 0.4]) * length, "right") - 1
        return "; ".join(dict.fromkeys(words for _, words in self.reasons[max(0, first) : last + 1]))

    def _reasons(self) -> list[tuple[float, str]]:
        tracker, sections = self.trip.tracker, self.sections
        slots = [slot for _, slot in tracker.ledger.map.history] + tracker.ledger.open
        placed = [(found[0], slot) for slot in slots if (found := self.locate(slot.pose.x, slot.pose.y, slot.way))]
        alongs = np.array([along for along, _ in placed])
        starts = np.flatnonzero(np.diff(sections["reason"].astype(int), prepend=-1))
        runs = []
        for start, stop in zip(starts, [*starts[1:], len(sections)]):
            begin, end = float(start * self.width), float(stop * self.width)
            if reason := sections["reason"][start]:
                runs.append((begin, WORDS.get(reason) or Reason(reason).name.lower().replace("_", " ")))
                continue
            around = np.flatnonzero((begin - NEIGHBOURHOOD < alongs) & (alongs < end + NEIGHBOURHOOD))
            near = sorted((placed[index] for index in around), key=lambda each: each[0])
            inside = [(along - s.length / 2, s) for along, s in near if s.free and begin < along < end]
            runs += [(max(begin, at) if index else begin, KINDS[s.kind]) for index, (at, s) in enumerate(inside)]
            if not inside:
                runs.append((begin, self._why_no_space(sections[start:stop], [slot for _, slot in near])))
        return runs

    def _why_no_space(self, run: Array, neighbours: list[Slot]) -> str:
        styles = self.trip.tracker.settings.styles
        space = styles[-1 if any(slot.depth == styles[-1].depth for slot in neighbours) else 0].space
        metres = np.maximum(0, run["width"] + run["flare"] * run["kerb"]).sum()
        if round(metres, 1) < space:
            return f"{metres:.1f} m of the {space:.3g} needed"
        if run["kerb_seen"].mean() <= LABEL_ERROR:
            return "clear road, but no kerb shows behind it"
        return f"clear for {metres:.1f} m, but the kerb steps or an end was seen from one side only"
