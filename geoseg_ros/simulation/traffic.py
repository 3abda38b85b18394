"""What drives beside us in a made-up street, in street coordinates."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import props
from geoseg_ros.simulation.solids import Solid

NARROWEST_LANE = 2.6  # metres; anything narrower is for cycles


class Lane(NamedTuple):
    start: float
    end: float
    across: float  # of its middle
    width: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2


class RoadUser(NamedTuple):
    """It exists while it is in its lane. It is at `home` when we reach `meeting`, and moves from there."""

    solids: list[Solid]
    lane: Lane
    home: float
    meeting: float
    pace: float = 0.0  # times our own speed
    speed: float = 0.0  # and metres a second besides
    queues: bool = False  # it stands at home until the meeting

    def along(self, ours: Array, seconds: Array) -> Array:
        """Where it is when we are at `ours`, so many seconds after the meeting."""
        moving = np.maximum(seconds, 0) if self.queues else seconds
        return self.home + self.pace * (ours - self.meeting) + self.speed * moving

    @property
    def hides_kerb(self) -> bool:
        """Whether it can stay between us and a place for as long as that is in view."""
        return self.queues or abs(self.pace - 1) < 0.3


def _body(rng: Generator, lane: Lane, oncoming: bool = False) -> list[Solid]:
    if lane.width < NARROWEST_LANE:
        solids = props.bicycle(rng) + props.placed(props.person(rng), Pose(), 0.2)
    else:
        kind = rng.choice(["car", "van", "bus"], p=[0.8, 0.14, 0.06] if lane.width > 3.2 else [0.85, 0.15, 0])
        solids = props.vehicle(rng, kind, rng.uniform(*props.VEHICLE_LENGTHS[kind]), 1.8)
    return props.placed(solids, Pose(yaw=math.pi * oncoming))


def _stream(rng: Generator, lane: Lane, speed: float, gaps: tuple[float, float]) -> list[RoadUser]:
    """We meet one after another, with `gaps` metres between them."""
    users: list[RoadUser] = []
    along = lane.start + 3
    while True:
        solids = _body(rng, lane, speed < 0)
        home = along + props.extent(solids) / 2
        if users and home > lane.end - 3:
            return users
        users.append(RoadUser(solids, lane, home, home, speed=speed))
        along += props.extent(solids) + rng.uniform(*gaps)


def oncoming(rng: Generator, lane: Lane) -> list[RoadUser]:
    return _stream(rng, lane, -rng.uniform(4, 12), (8, 35))


def creeping(rng: Generator, lane: Lane) -> list[RoadUser]:
    """At a walking pace."""
    return [user._replace(meeting=lane.middle) for user in _stream(rng, lane, rng.uniform(0.8, 2), (4, 20))]


def queue(rng: Generator, lane: Lane) -> list[RoadUser]:
    """It stands, and moves off at some time while we pass."""
    meeting = rng.uniform(lane.start, lane.end)
    return [user._replace(meeting=meeting, queues=True) for user in _stream(rng, lane, rng.uniform(2, 3.5), (1.2, 3))]


def pacing(rng: Generator, lane: Lane) -> list[RoadUser]:
    """One, beside us at about our own speed."""
    return [RoadUser(_body(rng, lane), lane, lane.middle + rng.uniform(-1, 4), lane.middle, rng.uniform(0.9, 1.1))]


TRAFFIC: dict[str, Callable[[Generator, Lane], list[RoadUser]]] = {
    kind.__name__: kind for kind in (oncoming, creeping, queue, pacing)
}
