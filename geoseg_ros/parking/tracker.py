"""The parking stage: labelled views and poses in, slots and counts out."""

import math
import statistics
from itertools import islice

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Side, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.constants import (
    BUS_LENGTH,
    CAR_LENGTH,
    CAR_WIDTH,
    FRESH_VIEW,
    LABEL_ERROR,
    REMEMBERED,
    SIGHT,
    SIZE_SPREAD,
    VIEW_STEP,
)
from geoseg_ros.parking.evidence import EvidenceGrid
from geoseg_ros.parking.kerb import trace_kerb
from geoseg_ros.parking.ledger import Ledger
from geoseg_ros.parking.path import Path
from geoseg_ros.parking.sections import SECTION, Span
from geoseg_ros.parking.settings import ParkingSettings
from geoseg_ros.parking.stretches import find_stretches, kerb_beyond
from geoseg_ros.parking.traffic import PaceDetector, creep, follow_trails
from geoseg_ros.parking.vehicles import find_vehicles
from geoseg_ros.parking.view import View
from geoseg_ros.survey.slots import Slot


class ParkingTracker:
    def __init__(self, settings: ParkingSettings) -> None:
        self.settings = settings
        self.path: Path | None = None
        self.grid = EvidenceGrid()
        self.ledger = Ledger()
        self._pace = PaceDetector()
        self._pose = Pose()
        self._unread = 0.0  # metres since the sections were last read from the grid
        self._open_from = 0  # the first section that no settled span has dealt with

    def counts(self, slot: Slot) -> bool:
        return slot.confirmed or self.settings.count_unconfirmed

    def latest(self, count: int | None = None) -> list[Slot]:
        """So many finished slots, or all, and the open ones. Unconfirmed kerb is among them."""
        return [*islice(self.ledger.map.newest_first(), count)][::-1] + self.ledger.open

    @property
    def side(self) -> Side:
        return self.ledger.side

    @property
    def slots(self) -> list[Slot]:
        return list(filter(self.counts, self.latest()))

    @property
    def unconfirmed(self) -> list[Slot]:
        return [slot for slot in self.latest() if not slot.confirmed]

    @property
    def free_count(self) -> int:
        return self.ledger.count("free") + self.settings.count_unconfirmed * self.ledger.count("unconfirmed")

    @property
    def parked_count(self) -> int:
        return self.ledger.count("parked")

    @property
    def sections(self) -> Array:
        return self.path.sections if self.path else np.empty(0, SECTION)

    def update(self, view: View, pose: Pose, time: float = 0.0) -> None:
        """Add a view taken with `base_link` at `pose`, and stamped `time` seconds."""
        travelled = self._pose.distance(pose) if self.path else VIEW_STEP
        if travelled < VIEW_STEP:
            return
        driven = self.path.driven if self.path else 0
        follows = self.path is not None and self.path.follow(pose)
        if self.path and self.path.driven == driven and travelled > SIGHT:  # by some way that the camera missed
            self.interrupt(leap=REMEMBERED)
        if self.path is None or not follows:
            self.path = self._new_path(view.camera, pose)
        self.ledger.reach(self.ledger.start + self.path.driven * self.settings.section_width, time)
        self._pose = pose
        self.grid.add(view, pose, view.trust * min(1, travelled / FRESH_VIEW))
        if paced := self._pace.paced_for(view.labels, travelled):
            self.path.mark("paced", paced + CAR_LENGTH)
        if view.depth is None and view.trust < 1 - LABEL_ERROR:  # such a picture loses posts
            self.path.mark("barred", travelled + CAR_LENGTH)
        if any(view.margins):
            self.path.allow(max(view.margins.mount, min(view.margins.odometry, self._longest_odometry())))
        self._unread += travelled
        if self._unread >= FRESH_VIEW or not follows:
            self._unread = 0.0
            self.path.read(self.grid)
            self._read_row(self.path)

    def retune(self, settings: ParkingSettings) -> None:
        """Take new `THRESHOLDS`. The open slots follow at once, and the closed ones stay."""
        self.settings = settings
        if self.path:
            self._read_row(self.path)

    def interrupt(self, leap: float = 0.0) -> None:
        """Keep the counts, but join nothing that was seen so far to what comes next."""
        self.ledger.end_path(leap)
        self.path = None
        self.grid = EvidenceGrid()
        self._pace = PaceDetector()

    def _longest_odometry(self) -> float:
        """The share by which the odometry can be too long, if the cars that it measured are not to be tiny."""
        lately = self.latest(round(REMEMBERED / CAR_LENGTH))
        cars = [slot.length for slot in lately if not slot.free and slot.depth == CAR_WIDTH]
        if not cars:
            return math.inf
        small = CAR_LENGTH * (1 - SIZE_SPREAD / 2)  # the median in a town of small cars
        return statistics.median(cars) * (1 + SIZE_SPREAD / math.sqrt(len(cars))) / small - 1

    def _new_path(self, camera: Camera, pose: Pose) -> Path:
        backwards = self.path is not None and (self._pose.inverse @ pose).x < 0
        self.ledger.end_path()
        self._open_from = 0
        self.ledger.side = camera.side if self.settings.side == "auto" else self.settings.side
        return Path(pose, backwards, self.settings.vehicle_width / (2 if self.side == "left" else -2), self.settings)

    def _read_row(self, path: Path) -> None:
        """Over the sections that are still open: the kerb line, the vehicles, and the empty kerb between them."""
        origin = max(path.first, self._open_from - path.count(2 * CAR_LENGTH))  # with some that are settled
        sections, beliefs = path.sections[origin - path.first :], path.beliefs[origin - path.first :]
        first, styles = self._open_from - origin, self.settings.styles
        earlier = [span.shifted(-origin) for span in self.ledger.settled if not span.capacity][-1:]
        usual = sum(span.style.end_on != styles[0].end_on for span in earlier if span.stop > 0)

        trace_kerb(sections, beliefs)
        follow_trails(sections, beliefs)
        self.ledger.bar_counted(sections)
        vehicles = find_vehicles(sections, beliefs, first, styles, usual, self.settings.reach)
        stretches = find_stretches(sections, beliefs, first, earlier + vehicles, self.settings)
        self._settle([span.shifted(origin) for span in sorted([*vehicles, *stretches])], path)

    def _settle(self, spans: list[Span], path: Path) -> None:
        until = path.final - path.count(CAR_LENGTH)
        self.ledger.enter(spans, until, path, self.settings)
        self.ledger.revise(path, self.settings.section_width)
        undecided = min([until - path.count(BUS_LENGTH), *(span.start for span in spans if span.stop > until)])
        self._open_from = max([self._open_from, undecided, *(span.stop for span in spans if span.stop <= until)])


def warm_up() -> None:
    """Compile or load every kernel now, so that the first real frame does not wait."""
    camera = Camera(4, 4, 4, 4, (0, 0, 1), aimed(0, 0))
    tracker = ParkingTracker(ParkingSettings())
    tracker.update(View(np.zeros((8, 8), np.uint8), np.ones((8, 8), np.float32), camera), Pose())
    assert tracker.path
    creep(tracker.sections, tracker.path.beliefs, 0, 1, CAR_LENGTH, CAR_LENGTH)
    kerb_beyond(tracker.sections, 0, 1, CAR_LENGTH, CAR_LENGTH)
