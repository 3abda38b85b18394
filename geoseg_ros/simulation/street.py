"""A street, laid piece by piece, that knows its own parking.

Street coordinates are metres along the middle of the parking strip, and across it towards the kerb.
"""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import props
from geoseg_ros.simulation.solids import Solid

KERB_HEIGHT = 0.12
STRIP_EDGE = -1.0  # where the parking strip meets the driving lane
FAR = 60.0  # the kerb's place where the road goes on out of sight


class Place(NamedTuple):
    """Where a vehicle stands or could stand. `length` is along the street; `spaces` is 0 for a vehicle."""

    along: float
    across: float
    length: float
    spaces: int = 0


class Piece(NamedTuple):
    """A length of street with one kerb line, which is rounded off by `corner` metres at both ends."""

    start: float
    end: float
    kerb: float
    corner: float = 0.0


class Mover(NamedTuple):
    """A vehicle that keeps to `piece`, at `pace` times our speed, and is level with us in its middle."""

    solids: list[Solid]
    piece: Piece
    pace: float


@dataclass
class Street:
    rng: Generator
    bay_angle: float = 0.0  # degrees from the direction of travel; 0 is parallel parking
    curvature: float = 0.0  # 1 / metres, positive with the kerb on the inside
    winding: float = 0.0  # the amplitude of further, alternating curvature
    length: float = 0.0
    pieces: list[Piece] = field(default_factory=list)
    solids: list[Solid] = field(default_factory=list)
    movers: list[Mover] = field(default_factory=list)
    places: list[Place] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._sin = math.sin(math.radians(self.bay_angle))
        self.strip_depth = 5.3 * self._sin + 0.5 if self.bay_angle else self.rng.uniform(2.05, 2.25)
        self.space_length = 2.5 / self._sin if self.bay_angle else 6.0

    def vehicle(self, kind: str = "car", on_pavement: float = 0.0, length: float | None = None) -> "Street":
        """A parked vehicle, with the share `on_pavement` of its width beyond the kerb."""
        rng = self.rng
        length = length or rng.uniform(*props.VEHICLE_LENGTHS[kind])
        width = rng.uniform(1.62, 1.88) + 0.14 * (kind != "car")
        solids = props.vehicle(rng, kind, length, width)
        piece = self._lay(width / self._sin if self.bay_angle else length, self._kerb - on_pavement * width)
        place = self._middle(piece)
        turn = math.radians(self.bay_angle) + rng.normal(0, 0.008) + math.pi * (rng.random() < 0.2)
        pose = Pose(place.along, place.across + rng.uniform(-0.05, 0.1), turn)
        self.solids += props.placed(solids, pose, KERB_HEIGHT * on_pavement)
        self.places.append(place)
        return self

    def gap(self, length: float, on_pavement: float = 0.0) -> "Street":
        """Empty parking strip. Between cars that stand on the pavement it is too narrow to be a space."""
        piece = self._lay(length, self._kerb - on_pavement * 1.75)
        if length >= self.space_length and not on_pavement:
            self.places.append(self._middle(piece)._replace(spaces=int(length / self.space_length)))
        return self

    def obstacle(self, kind: str = "bin") -> "Street":
        solids = props.OBSTACLES[kind](self.rng)
        piece = self._lay(props.extent(solids), self._kerb)
        self.solids += props.placed(solids, Pose(*self._middle(piece, self.rng.uniform(-0.3, 0.5))[:2]))
        return self

    def no_parking(self, length: float) -> "Street":
        """The pavement reaches the driving lane."""
        self._lay(length, STRIP_EDGE + self.rng.uniform(-0.1, 0.1))
        return self

    def side_street(self, width: float, corner: float = 0.0) -> "Street":
        """A junction or a driveway. Round corners need `no_parking` before and after."""
        self._lay(width + 2 * corner, FAR, corner)
        return self

    def next_lane(self, length: float, pace: float | None = None, wider: float | None = None) -> "Street":
        """Another driving lane, `wider` than the parking that it replaces, with a vehicle in it if `pace` is given."""
        piece = self._lay(length, self._kerb + (wider or self.rng.uniform(1.2, 4.0)))
        if pace is not None:
            car = props.vehicle(self.rng, "car", self.rng.uniform(3.8, 4.9), 1.8)
            self.movers.append(Mover(props.placed(car, Pose(0, 0.4, math.pi * (pace < 0))), piece, pace))
        return self

    def mixed(self, length: float) -> "Street":
        """Everything above at random, up to `length` metres."""
        rng = self.rng
        while (left := length - self.length) > 0:
            if left > 12:
                self._row(self.length + min(rng.uniform(25, 110), left - 12))
            choice = rng.random() if length - self.length > 30 else 0.0
            if choice < 0.3:
                self.no_parking(rng.uniform(4, 14))
            elif choice < 0.5:
                self.side_street(rng.uniform(3, 5))
            elif choice < 0.62:
                self.side_street(rng.uniform(6.5, 11))
            elif choice < 0.85:
                self.no_parking(3).side_street(rng.uniform(6, 10), rng.uniform(1.5, 4)).no_parking(3)
            else:
                pace = [None, -1.0, 0.5, 1.5, 2.0][rng.integers(5)]
                self.no_parking(3).next_lane(rng.uniform(25, 50), pace).no_parking(3)
        return self

    def _row(self, end: float) -> None:
        rng = self.rng
        on_pavement = rng.choice([0.5, 1.0]) if rng.random() < 0.12 and not self.bay_angle else 0.0
        kinds = [1.0, 0, 0] if self.bay_angle else [0.82, 0.14, 0.04]
        if self.bay_angle:  # the kerb's steps do not lean, so a slanted bay beside one would be half a bay
            self.gap(1).vehicle()
        while True:
            # With cars half on the pavement, whether a long gap is a space is a matter of opinion.
            self.gap(min(self._gap_length(), 5.0 if on_pavement == 0.5 else math.inf), on_pavement)
            if self.length >= end:
                if self.bay_angle:
                    self.vehicle().gap(2)
                return
            if rng.random() < 0.08 and not on_pavement:
                self.obstacle(rng.choice(list(props.OBSTACLES)))
            else:
                self.vehicle(rng.choice(list(props.VEHICLE_LENGTHS), p=kinds), on_pavement)

    def _gap_length(self) -> float:
        """Never within 0.3 m of a whole number of spaces: 20 cm sections cannot decide those."""
        rng, space = self.rng, self.space_length
        choice = rng.random()
        if self.bay_angle:
            return rng.uniform(0.6, 1.0) / self._sin + space * rng.choice(4, p=[0.7, 0.18, 0.08, 0.04])
        if choice < 0.6:
            return rng.uniform(0.5, 2.0 if choice < 0.5 else 5.0)
        if choice < 0.8:
            return space + rng.choice([-1, 1]) * rng.uniform(0.3, 1.0)
        return space * rng.choice([1, 1, 2, 3]) + rng.uniform(0.3, space - 0.3)

    @property
    def _kerb(self) -> float:
        return STRIP_EDGE + self.strip_depth

    def _lay(self, length: float, kerb: float, corner: float = 0.0) -> Piece:
        self.pieces.append(Piece(self.length, self.length + length, kerb, corner))
        self.length += length
        return self.pieces[-1]

    def _middle(self, piece: Piece, across: float | None = None) -> Place:
        if across is None:
            across = STRIP_EDGE + self.strip_depth / 2 if self.bay_angle else 0.0
        slant = across / np.tan(math.radians(self.bay_angle)) if self.bay_angle else 0.0
        return Place((piece.start + piece.end) / 2 + slant, across, piece.end - piece.start)
