"""The path that we drove, as a row of sections. Driving over it again adds none."""

import math

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.parking import sections
from geoseg_ros.parking.evidence import FURTHEST, EvidenceGrid
from geoseg_ros.parking.settings import ParkingSettings

LEAD_IN = 4.0  # metres before the first pose, which a wide camera sees
REMEMBERED = 200.0  # metres of sections kept, and so the furthest that we can reverse
SAME_LANE = 2.5  # metres off the path that are still on it
BEND = 3.0  # metres over which curvature is measured
BLIND = 6.0  # metres between two views, over which the ends of vehicles are too vague for a space
BONNET = 3.5  # metres ahead of us that the camera may already have left behind


class Path:
    """Sections are numbered from the start; `first` is the number of `sections[0]`.

    They end with a guess of the path ahead, since a camera sees what we have not yet reached.
    """

    def __init__(self, start: Pose, backwards: bool, flank: float, settings: ParkingSettings) -> None:
        self._flank, self.layout, self._width = flank, settings.layout, settings.section_width
        self._step = -self._width if backwards else self._width
        self._front = start @ Pose(-math.copysign(LEAD_IN, self._step))
        self._driven = self._unread(np.array([self._front]))
        self.first, self.sections = 0, self._driven
        self._watched_from = round((LEAD_IN + BONNET) / self._width)
        self._extend(start)

    @property
    def driven(self) -> int:
        """The number of the first section that is only a guess."""
        return self.first + len(self._driven)

    @property
    def final(self) -> int:
        """The number of the first section that a new view may still change."""
        return self.driven - round(FURTHEST / self._width)

    def follow(self, pose: Pose) -> bool:
        """Extend the path to `pose` if that is further on. False if we have left the path."""
        offset = self._front.inverse @ pose
        ahead = math.copysign(1, self._step) * offset.x
        if 0 < ahead < REMEMBERED / 2 and abs(offset.y) < SAME_LANE + ahead / 2 and abs(offset.yaw) < 1:
            self._extend(pose)
            return True
        flank, driven = pose @ Pose(0, self._flank), self._driven
        near = np.hypot(driven["x"] - flank.x, driven["y"] - flank.y) < SAME_LANE
        return bool(np.any(near & (np.cos(driven["yaw"] - pose.yaw) > 0.7)))

    def mark_paced(self, metres: float) -> None:
        """A vehicle has kept pace with us for the last `metres`."""
        self._driven["paced"][-round(metres / self._width) :] = True

    def read(self, grid: EvidenceGrid, pose: Pose) -> None:
        """Update the sections that are near enough to `pose` for the grid to hold them."""
        last = self._driven[-1]
        straight = math.sqrt(0.6 / (abs(last["curvature"]) + 1e-9))  # until a bend would take us 0.3 m aside
        steps = self._step * np.arange(1, round(min(max(straight, 5), 12) / self._width))
        x, y, yaw = self._front
        guess = self._unread(np.column_stack([x + steps * math.cos(yaw), y + steps * math.sin(yaw), 0 * steps + yaw]))
        guess["curvature"], guess["paced"] = last["curvature"], last["paced"]
        self.sections = sections.chained(self._driven, guess)
        self._driven = self.sections[: len(self._driven)]
        live = self.sections[max(0, self.final - self.first) :]
        if len(near := np.flatnonzero(np.hypot(live["x"] - pose.x, live["y"] - pose.y) < FURTHEST)):
            sections.read(live[near[0] : near[-1] + 1], grid, self.layout)

    def _extend(self, pose: Pose) -> None:
        front, distance = self._front, self._front.distance(pose)
        poses = [front.towards(pose, k * self._width / distance) for k in range(1, int(distance / self._width) + 1)]
        if not poses:
            return
        new, back = self._unread(np.array(poses)), min(len(self._driven), round(BEND / self._width))
        new["curvature"] = (
            wrapped(pose.yaw - self._driven["yaw"][-back]) / (distance + back * self._width) * np.sign(self._step)
        )
        if distance > BLIND:
            new["unwatched"], self._watched_from = True, self.driven + len(new) + round(BONNET / self._width)
        new["passed"] = self.driven + np.arange(len(new)) >= self._watched_from
        forgotten = max(0, len(self._driven) - round(REMEMBERED / self._width))
        self._driven = sections.chained(self._driven[forgotten:], new)
        self._front, self.first = poses[-1], self.first + forgotten

    def _unread(self, poses: Array) -> Array:
        return sections.unread_sections(poses, self._flank, self.layout)
