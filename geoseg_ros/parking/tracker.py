"""The parking stage: labelled views and poses in, slots and counts out."""

import itertools

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Side, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.evidence import EvidenceGrid
from geoseg_ros.parking.pacing import PaceDetector
from geoseg_ros.parking.path import Path
from geoseg_ros.parking.sections import SECTION, State
from geoseg_ros.parking.settings import ParkingSettings
from geoseg_ros.parking.slots import Slot, slot_of
from geoseg_ros.parking.spans import Span
from geoseg_ros.parking.stretches import LONGEST_STRETCH, find_stretches
from geoseg_ros.parking.vehicles import find_vehicles
from geoseg_ros.parking.view import View

NEW_VIEWPOINT = 0.15  # metres; a view from nearer to the last one would only repeat its mistakes
CONTEXT = 4.0  # metres of sections on either side that help to read a span
VEHICLE_AHEAD = 8.0  # metres of sections behind our first sight of a pacing vehicle that it may cover


class ParkingTracker:
    """`closed` slots are final. `open` ones are near us, and are found again from every view."""

    def __init__(self, settings: ParkingSettings) -> None:
        self.settings = settings
        self.closed: list[Slot] = []
        self.open: list[Slot] = []
        self.path: Path | None = None
        self.side: Side = "right"
        self._layout, self.grid, self._pace = settings.layout, EvidenceGrid(), PaceDetector()
        self._pose = Pose()
        self._ids = itertools.count(1)
        self._spans: dict[int, Span] = {}  # of the open slots, by id
        self._last_vehicle: list[Span] = []  # of this path's closed slots, if there is one
        self._open_from = 0  # the first section that no closed slot has dealt with
        self._from_other_paths: list[Slot] = []
        self._closed_spaces = self._closed_vehicles = 0

    @property
    def slots(self) -> list[Slot]:
        return self.closed + self.open

    @property
    def free_count(self) -> int:
        return self._closed_spaces + sum(slot.capacity for slot in self.open)

    @property
    def parked_count(self) -> int:
        return self._closed_vehicles + sum(not slot.free for slot in self.open)

    @property
    def sections(self) -> Array:
        return self.path.sections if self.path else np.empty(0, SECTION)

    def update(self, view: View, pose: Pose) -> None:
        """Add a view taken with `base_link` at `pose`."""
        travelled = self._pose.distance(pose) if self.path else 0.0
        if self.path and travelled < NEW_VIEWPOINT:
            return
        if self.path is None or not self.path.follow(pose):
            self.path = self._new_path(view.camera, pose)
        self._pose = pose
        self.grid.add(view, pose)
        if paced := self._pace.paced_for(view.labels, travelled):
            self.path.mark_paced(paced + VEHICLE_AHEAD)
        self.path.read(self.grid, pose)
        self._find_slots(self.path)

    def retune(self, settings: ParkingSettings) -> None:
        """Take new `THRESHOLDS`. The open slots follow at once, and the closed ones stay."""
        self.settings, self._layout = settings, settings.layout
        if self.path:
            self.path.layout = self._layout
            self.path.read(self.grid, self._pose)
            self._find_slots(self.path)

    def interrupt(self) -> None:
        """Keep the counts, but join nothing that was seen so far to what comes next."""
        self._close_all()
        self.path, self.grid, self._pace = None, EvidenceGrid(), PaceDetector()

    def _close_all(self) -> None:
        for slot in self.open:
            self._close(slot)
        self.open, self._spans, self._last_vehicle = [], {}, []
        self._open_from, self._from_other_paths = 0, self.closed[-20:]

    def _new_path(self, camera: Camera, pose: Pose) -> Path:
        backwards = self.path is not None and (self._pose.inverse @ pose).x < 0
        self._close_all()
        self.side = camera.side if self.settings.side == "auto" else self.settings.side
        return Path(pose, backwards, self.settings.vehicle_width / (2 if self.side == "left" else -2), self.settings)

    def _find_slots(self, path: Path) -> None:
        width = self.settings.section_width
        origin = max(self._open_from - round(CONTEXT / width), path.first)
        window = path.sections[origin - path.first :]
        earlier, self._spans, self.open = self._spans, {}, []
        final = path.final - round(CONTEXT / width)
        first = max(0, self._open_from - origin)
        vehicles = list(find_vehicles(window, first, self._layout, width))
        parked = [span.shifted(-origin) for span in self._last_vehicle] + vehicles
        for span in sorted([*vehicles, *find_stretches(window, first, parked, self._layout, width)]):
            numbered = span.shifted(origin)
            slot = slot_of(span, window, self._layout, self._id_for(numbered, earlier))
            if any(slot.overlaps(other, 1.0 if slot.free else 0.8) for other in self._from_other_paths):
                continue  # seen before, and no ground may count as free twice
            if any(map(slot.overlaps, self.closed[-1:] + self.open[-1:])):
                continue  # seen from around a tight corner
            if not self.open and min(numbered.settled, numbered.stop + LONGEST_STRETCH / width) < final:
                self._close(slot)
                self._open_from = numbered.stop
                if not span.free:
                    self._last_vehicle = [numbered]
            else:
                self.open.append(slot)
                self._spans[slot.id] = numbered
        # What is final and in no open slot is done with, but a run of one state is only judged whole.
        undecided = min([final - round(self._layout.longest_vehicle / width), *(s.start for s in self._spans.values())])
        changes = np.flatnonzero(np.diff(window["state"][: max(0, undecided - origin + 1)]))
        self._open_from = max(self._open_from, origin + int(changes[-1]) + 1 if len(changes) else 0)
        if undecided > origin and window["state"][undecided - origin] in (State.UNKNOWN, State.NOT_FREE):
            self._open_from = max(self._open_from, undecided)

    def _id_for(self, span: Span, earlier: dict[int, Span]) -> int:
        """The id of the earlier span that this one continues, which is then taken, or else a new one."""
        for slot_id, other in earlier.items():
            shared = min(span.stop, other.stop) - max(span.start, other.start)
            if other.free == span.free and 2 * shared > min(span.stop - span.start, other.stop - other.start):
                del earlier[slot_id]
                return slot_id
        return next(self._ids)

    def _close(self, slot: Slot) -> None:
        self.closed.append(slot)
        self._closed_spaces += slot.capacity
        self._closed_vehicles += not slot.free


def warm_up() -> None:
    """Compile or load every kernel now, so that the first real frame does not wait."""
    camera = Camera(4, 4, 4, 4, (0, 0, 1), aimed(0, 0))
    view = View(np.zeros((8, 8), np.uint8), np.ones((8, 8), np.float32), camera)
    (tracker := ParkingTracker(ParkingSettings())).update(view, Pose())
    kerb = tracker.sections
    kerb["state"], kerb["border"], kerb["confidence"] = State.FREE, 3, 1
    list(find_stretches(kerb, 0, [], tracker.settings.layout, 0.2))
