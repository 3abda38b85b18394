"""What a report needs to know about a drive, beyond its slots."""

import math
import os
import tempfile
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.parking.constants import REMEMBERED
from geoseg_ros.parking.path import Path
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.pictures import overlay
from geoseg_ros.steps.capture import Capture
from geoseg_ros.timing import SECOND

SNAPSHOT_STEP = 1.0  # metres


class Snapshot(NamedTuple):
    time: float  # the stamp in seconds
    pose: Pose
    way: float  # as slots have it
    camera: Camera
    shape: Shape
    offset: int  # in the spool
    sizes: tuple[int, int]  # of its picture and its labels there


class Leg(NamedTuple):
    """The sections of one unbroken path, and the way of each."""

    sections: Array
    ways: Array
    driven: float  # the way from which they are a guess of the road ahead


class Journal:
    """Pictures are spooled to disk, so that a long drive does not fill the memory."""

    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []
        self.fixes: list[tuple[float, float, float]] = []  # seconds, latitude, longitude
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._legs: list[Leg] = []
        self._path: Path | None = None
        self._start = self._width = 0.0  # the way of its first section, and of each
        self._kept: list[Array] = []  # its sections that no longer change
        self._count = 0  # of those

    @property
    def track(self) -> Array:
        return np.array([snapshot.pose[:2] for snapshot in self.snapshots])

    @property
    def metres(self) -> float:
        return float(np.hypot(*np.diff(self.track, axis=0).T).sum())

    @property
    def legs(self) -> list[Leg]:
        if (path := self._path) is None:
            return self._legs
        sections = np.concatenate([*self._kept, path.sections[max(0, self._count - path.first) :]])
        numbers = path.first + len(path.sections) + np.arange(-len(sections), 0)
        ways = self._start + self._width * numbers
        return [*self._legs, Leg(sections, ways, self._start + self._width * path.driven)]

    def add(self, capture: Capture, tracker: ParkingTracker) -> None:
        if (path := tracker.path) is not self._path:
            self._legs = self.legs
            self._path, self._kept, self._count = path, [], 0
            self._start, self._width = tracker.ledger.start, tracker.settings.section_width
        elif path and (stop := path.driven - path.count(REMEMBERED / 3)) > self._count + 100:
            self._kept.append(path.sections[max(0, self._count - path.first) : stop - path.first].copy())
            self._count = stop
        if not self.snapshots or self.snapshots[-1].pose.distance(capture.pose) >= SNAPSHOT_STEP:
            self._add_snapshot(capture, tracker.ledger.way)

    def add_fix(self, fix: Message) -> None:
        if fix.status.status >= 0 and math.isfinite(fix.latitude + fix.longitude):
            self.fixes.append((stamp_of(fix) / SECOND, fix.latitude, fix.longitude))

    def picture(self, snapshot: Snapshot, tint: float = 0.0) -> Array:
        """Tinted by class. Several threads may ask at once."""
        stored = os.pread(self._spool.fileno(), sum(snapshot.sizes), snapshot.offset)
        image, labels = np.split(np.frombuffer(stored, np.uint8), snapshot.sizes[:1])
        image = cv2.imdecode(image, cv2.IMREAD_COLOR)
        return overlay(image, cv2.imdecode(labels, cv2.IMREAD_GRAYSCALE), tint=tint) if tint else image

    def _add_snapshot(self, capture: Capture, way: float) -> None:
        labels = capture.labels
        assert labels is not None
        image = np.full((1, 1, 3), 90, np.uint8) if capture.image is None else capture.image
        image = overlay(image, labels, tint=0.5 if capture.image is None else 0.0)
        offset = self._spool.tell()
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
        sizes = self._spool.write(jpeg.tobytes()), self._spool.write(cv2.imencode(".png", labels)[1].tobytes())
        self._spool.flush()
        self.snapshots.append(
            Snapshot(capture.stamp / SECOND, capture.pose, way, capture.camera, labels.shape, offset, sizes)
        )
