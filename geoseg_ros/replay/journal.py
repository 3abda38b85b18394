"""What a report needs to know about a drive, beyond its slots."""

import math
import tempfile
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.parking.path import Path
from geoseg_ros.parking.sections import points_out
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.parking.view import View
from geoseg_ros.pictures import overlay

SNAPSHOT_STEP = 1.5  # metres


class Snapshot(NamedTuple):
    stamp: int
    pose: Pose
    camera: Camera
    shape: Shape
    offset: int  # of its JPEG in the spool
    size: int


class Journal:
    """Pictures are spooled to disk, so that a long drive does not fill the memory."""

    def __init__(self) -> None:
        self.snapshots: list[Snapshot] = []
        self.fixes: list[tuple[int, float, float]] = []  # stamp, latitude, longitude
        self._spool = tempfile.TemporaryFile()  # noqa: SIM115
        self._sections: list[Array] = []
        self._path: Path | None = None
        self._kept = 0  # the number of the path's first section that is not in `_sections`

    @property
    def track(self) -> Array:
        return np.array([snapshot.pose[:2] for snapshot in self.snapshots])

    @property
    def metres(self) -> float:
        return float(np.hypot(*np.diff(self.track, axis=0).T).sum())

    def add(self, stamp: int, pose: Pose, view: View, image: Array | None, tracker: ParkingTracker) -> None:
        if tracker.path is not self._path:
            self._sections.append(self._outline())
            self._path = tracker.path
            self._kept = 0
        elif self._path and self._path.final > self._kept + 100:
            self._sections.append(self._outline()[: self._path.final - max(self._kept, self._path.first)])
            self._kept = self._path.final
        if not self.snapshots or self.snapshots[-1].pose.distance(pose) >= SNAPSHOT_STEP:
            picture = overlay(np.full((1, 1, 3), 90, np.uint8) if image is None else image, view.labels)
            offset = self._spool.seek(0, 2)
            size = self._spool.write(cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes())
            self.snapshots.append(Snapshot(stamp, pose, view.camera, view.labels.shape, offset, size))

    def add_fix(self, fix: Message) -> None:
        if fix.status.status >= 0 and math.isfinite(fix.latitude + fix.longitude):
            self.fixes.append((stamp_of(fix), fix.latitude, fix.longitude))

    def sections(self) -> Array:
        """Rows of x, y and state, along our flank."""
        return np.vstack([*self._sections, self._outline()])

    def picture(self, snapshot: Snapshot) -> Array:
        self._spool.seek(snapshot.offset)
        return cv2.imdecode(np.frombuffer(self._spool.read(snapshot.size), np.uint8), cv2.IMREAD_COLOR)

    def _outline(self) -> Array:
        if self._path is None:
            return np.empty((0, 3))
        sections = self._path.sections[max(0, self._kept - self._path.first) :]
        return np.column_stack([points_out(sections, 0.0), sections["state"]])
