"""The path that we drove, as a row of sections with what was seen along each. Driving over it again adds none."""

import math

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.parking.constants import BLIND, CAR_LENGTH, CELL, DOOR, LANE_WIDTH, REMEMBERED, SIGHT
from geoseg_ros.parking.evidence import BELIEF, EvidenceGrid
from geoseg_ros.parking.sections import SECTION, points_out
from geoseg_ros.parking.settings import FURTHEST_REACH, ParkingSettings


class Path:
    """Sections are numbered from the start. `first` is the number of `sections[0]` and of `beliefs[0]`.

    From number `driven` on they are a guess of the way ahead, since a camera sees what we have not yet reached.
    """

    def __init__(self, start: Pose, backwards: bool, flank: float, settings: ParkingSettings) -> None:
        """`flank` is our flank's y in `base_link`."""
        self._flank = flank
        self._slant = settings.slant
        self._width = settings.section_width
        self._direction = -1 if backwards else 1
        self._sections = np.zeros(self.count(2 * REMEMBERED), SECTION)
        self._beliefs = np.zeros((len(self._sections), round((FURTHEST_REACH + CAR_LENGTH) / CELL)), BELIEF)
        self._front = start @ Pose(-self._direction * CAR_LENGTH)  # a wide camera sees that much behind it
        self._watched_from = self.count(2 * CAR_LENGTH)
        self.first = self.driven = self._end = 0
        self._extend(start)
        self.sections["barred"] = True

    @property
    def sections(self) -> Array:
        return self._sections[: self._end - self.first]

    @property
    def beliefs(self) -> Array:
        return self._beliefs[: self._end - self.first]

    @property
    def final(self) -> int:
        """The number of the first section that a new view may still change."""
        return self.driven - self.count(SIGHT)

    def count(self, metres: float) -> int:
        return round(metres / self._width)

    def follow(self, pose: Pose) -> bool:
        """Extend the path to `pose` if that is further on. False if we have left the path."""
        offset = self._front.inverse @ pose
        ahead = self._direction * offset.x
        if 0 < ahead < REMEMBERED / 2 and abs(offset.y) < LANE_WIDTH + ahead / 2 and abs(offset.yaw) < 1:
            self._extend(pose)
            return True
        flank = pose @ Pose(0, self._flank)
        driven = self._sections[: self.driven - self.first]
        near = np.hypot(driven["x"] - flank.x, driven["y"] - flank.y) < LANE_WIDTH
        return bool(np.any(near & (np.cos(driven["yaw"] - pose.yaw) > math.cos(math.pi / 4))))

    def mark(self, flag: str, metres: float) -> None:
        """Set a flag of the sections from `metres` behind us on."""
        self.sections[flag][max(0, self.driven - self.count(metres) - self.first) :] = True

    def allow(self, margin: float) -> None:
        """Raise the margin of the sections that are not final."""
        margins = self.sections["margin"][max(0, self.final - self.first) :]
        np.maximum(margins, margin, out=margins)

    def read(self, grid: EvidenceGrid) -> None:
        """Update the beliefs that are not final."""
        live = slice(max(0, self.final - self.first), None)
        sections = self.sections[live]
        steps = CELL * np.column_stack([sections["out_x"], sections["out_y"]])
        grid.read(points_out(sections, CELL / 2), steps, self.beliefs[live])

    def _extend(self, pose: Pose) -> None:
        front = self._front
        distance = front.distance(pose)
        count = int(distance / self._width)
        if not count:
            return
        self._make_room(count + self.count(SIGHT))
        shares = np.arange(1, count + 1) * self._width / distance
        change = np.array([pose.x - front.x, pose.y - front.y, wrapped(pose.yaw - front.yaw)])
        poses = front + np.outer(shares, change)
        curvature = change[2] / distance
        new = self._lay(self.driven, poses, curvature)
        if distance > BLIND:
            new["barred"] = True
            self._watched_from = self.driven + count + self.count(CAR_LENGTH)
        new["passed"] = self.driven + np.arange(count) >= self._watched_from
        self.driven += count
        self._front = Pose(*poses[-1].tolist())
        self._guess_ahead()

    def _guess_ahead(self) -> None:
        """Straight on, until the last car's length of bend would take us a door's width aside."""
        recent = self.sections[-self.count(CAR_LENGTH) :]
        curvature = abs(recent["flare"].mean()) / self._width
        metres = min(max(math.sqrt(2 * DOOR / (curvature + 1e-9)), CAR_LENGTH), 2 / 3 * SIGHT)
        steps = self._direction * self._width * np.arange(1, self.count(metres))
        heading = math.cos(self._front.yaw), math.sin(self._front.yaw), 0
        guess = self._lay(self.driven, self._front + np.outer(steps, heading), 0.0)
        guess["paced"] = recent["paced"][-1]
        guess["barred"] = True

    def _lay(self, number: int, poses: Array, curvature: float) -> Array:
        """Put a section at each row of x, y and yaw, in place of all from `number` on."""
        self._end = number + len(poses)
        self._beliefs[number - self.first : self._end - self.first].view(np.uint8)[:] = 0
        new = self.sections[number - self.first :]
        new.view(np.uint8)[:] = 0
        side = math.copysign(1, self._flank)
        cos, sin = np.cos(poses[:, 2]), np.sin(poses[:, 2])
        new["x"] = poses[:, 0] - self._flank * sin
        new["y"] = poses[:, 1] + self._flank * cos
        new["yaw"] = poses[:, 2]
        new["out_x"] = self._slant * cos - side * sin
        new["out_y"] = self._slant * sin + side * cos
        new["step"] = self._width
        new["flare"] = flare = -side * self._direction * curvature * self._width
        new["width"] = self._width + flare * abs(self._flank)
        return new

    def _make_room(self, count: int) -> None:
        if self.driven + count - self.first > len(self._sections):
            forgotten = self.driven - self.first - self.count(REMEMBERED)
            for rows in (self._sections, self._beliefs):
                rows[:-forgotten] = rows[forgotten:]
            self.first += forgotten
