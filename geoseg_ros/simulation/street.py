"""A street, laid piece by piece, that knows its own parking.

Street coordinates are metres along the middle of the parking strip, and across it towards the kerb.
Empty strip is a space where vehicles stand at that kerb, or where it is a recess. A lane is never one.
"""

import math
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import props
from geoseg_ros.simulation.ground import Polygon, line
from geoseg_ros.simulation.mixing import mix
from geoseg_ros.simulation.render import KERB
from geoseg_ros.simulation.scene import Kind
from geoseg_ros.simulation.solids import Solid
from geoseg_ros.simulation.traffic import TRAFFIC, Lane, RoadUser

STRIP_EDGE = -1.0  # where the parking strip meets the driving lane
FAR = 60.0  # the kerb's place where the road goes on out of sight
UNDECIDED = 0.3  # metres from a whole number of spaces within which a gap may hold the last one or not
LONGEST_RECESS = 60.0  # a longer one with no vehicle in it could as well be a lane


class Place(NamedTuple):
    """Where a vehicle stands or could stand. `length` is along the street."""

    kind: Kind
    along: float
    across: float
    length: float
    spaces: int = 0

    def in_doubt(self) -> "Place":
        return self._replace(kind="maybe_parked" if "parked" in self.kind else "maybe_free")


class Piece(NamedTuple):
    """A length of street with one kerb line, which is rounded off by `corner` metres at both ends."""

    start: float
    end: float
    kerb: float
    corner: float = 0.0
    in_row: bool = False  # it is parking strip, taken or not
    places: tuple[Place, ...] = ()


@dataclass
class Street:
    rng: Generator
    bay_angle: float = 0.0  # degrees from the direction of travel; 0 is parallel parking
    curvature: float = 0.0  # 1 / metres, positive with the kerb on the inside
    winding: float = 0.0  # the amplitude of further, alternating curvature
    length: float = 0.0
    pieces: list[Piece] = field(default_factory=list)
    solids: list[Solid] = field(default_factory=list)
    paint: list[Polygon] = field(default_factory=list)
    road_users: list[RoadUser] = field(default_factory=list)
    flush: list[tuple[float, float]] = field(default_factory=list)  # from and to where the pavement is not raised
    course: list[tuple[float, float]] = field(default_factory=lambda: [(0.0, 0.0)])  # metres along, and `away` there

    def __post_init__(self) -> None:
        self._sin = math.sin(math.radians(self.bay_angle))
        self.strip_depth = 5.3 * self._sin + 0.5 if self.bay_angle else self.rng.uniform(2.05, 2.25)
        self.space_length = 2.5 / self._sin if self.bay_angle else 6.0

    @property
    def away(self) -> float:
        """Metres of road between our lane and the parking strip, once the last lane change is over."""
        return self.course[-1][1]

    @property
    def places(self) -> list[Place]:
        """The truth. It is left open where nothing shows that people park, and behind traffic that hides the kerb."""
        hiding = {user.lane for user in self.road_users if user.hides_kerb and user.lane.across < STRIP_EDGE}
        runs = [list(run) for _, run in groupby(self.pieces, lambda piece: piece.in_row)]
        places = []
        for index, run in enumerate(runs):
            own = [place for piece in run for place in piece.places]
            ends = [before[-1] for before in runs[:index][-1:]] + [after[0] for after in runs[index + 1 : index + 2]]
            is_recess = run[-1].end - run[0].start <= LONGEST_RECESS and all(
                end.kerb < STRIP_EDGE + 0.5 for end in ends
            )
            shown = is_recess or any(place.kind == "parked" for place in own)
            for place in own:
                hidden = any(
                    abs(place.along - lane.middle) < (place.length + lane.end - lane.start) / 2 for lane in hiding
                )
                places.append(place if shown and not hidden else place.in_doubt())
        return places

    def vehicle(self, kind: str = "car", on_pavement: float = 0.0, length: float | None = None) -> "Street":
        """A parked vehicle, with the share `on_pavement` of its width beyond the kerb."""
        rng = self.rng
        length = length or rng.uniform(*props.VEHICLE_LENGTHS[kind])
        width = rng.uniform(1.62, 1.88) + 0.14 * (kind != "car")
        solids = props.vehicle(rng, kind, length, width)
        frontage = width / self._sin if self.bay_angle else length
        place = self._next("parked", frontage)
        turn = math.radians(self.bay_angle) + rng.normal(0, 0.008) + math.pi * (rng.random() < 0.2)
        pose = Pose(place.along, place.across + rng.uniform(-0.05, 0.1), turn)
        self.solids += props.placed(solids, pose, self.kerb_height(place.along) * on_pavement)
        return self._lay_strip(frontage, on_pavement * width, place)

    def gap(self, length: float, on_pavement: float = 0.0) -> "Street":
        """Empty parking strip. Between cars that stand on the pavement, a space is a matter of opinion."""
        sure, possible = (int((length + sign * (UNDECIDED - 1e-6)) / self.space_length) for sign in (-1, 1))
        place = self._next("free", length)
        if on_pavement:
            sure, place = 0, place._replace(across=-on_pavement * 1.75)
        places = [place._replace(spaces=sure), place._replace(spaces=possible - sure).in_doubt()]
        return self._lay_strip(length, on_pavement * 1.75, *(place for place in places if place.spaces))

    def recess(self, length: float) -> "Street":
        """Empty parking strip with pavement at both ends."""
        return self.no_parking(4).gap(length).no_parking(4)

    def obstacle(self, kind: str = "bin") -> "Street":
        solids = props.OBSTACLES[kind](self.rng)
        place = self._next("parked", props.extent(solids), self.rng.uniform(-0.3, 0.5))
        self.solids += props.placed(solids, Pose(place.along, place.across))
        return self._lay_strip(place.length)

    def hatched(self, length: float, bollards: bool = True) -> "Street":
        """Parking strip that is painted with stripes, and is no space."""
        start, end, near, far = self.length, self.length + length, STRIP_EDGE, self._kerb
        self.paint.append(line((start, near), (end, near)))
        self.paint += [line((x, near), (x + 1.5, far), 0.25) for x in np.arange(start, end - 1.5, 1.0)]
        if bollards:
            bollard, count = props.bollard(self.rng), math.ceil(length / self.rng.uniform(1.5, 4))
            for along in np.linspace(start + 0.1, end - 0.1, count + 1):
                self.solids += props.placed(bollard, Pose(along, near + 0.3))
        return self._lay_strip(length)

    def no_parking(self, length: float) -> "Street":
        """The pavement reaches the driving lane."""
        return self._lay(length, STRIP_EDGE + self.rng.uniform(-0.1, 0.1))

    def side_street(self, width: float, corner: float = 0.0) -> "Street":
        """A junction or a driveway. Round corners need `no_parking` before and after."""
        return self._lay(width + 2 * corner, FAR, corner)

    def next_lane(self, length: float, pace: float | None = None, wider: float | None = None) -> "Street":
        """Another driving lane, `wider` than the parking that it replaces, with a vehicle in it if `pace` is given."""
        kerb = self._kerb + (wider or self.rng.uniform(1.2, 4.0))
        if pace is not None:
            car = props.vehicle(self.rng, "car", self.rng.uniform(3.8, 4.9), 1.8)
            lane = Lane(self.length, self.length + length, 0.4, kerb - STRIP_EDGE)
            solids = props.placed(car, Pose(yaw=math.pi * (pace < 0)))
            self.road_users.append(RoadUser(solids, lane, lane.middle, lane.middle, pace))
        return self._lay(length, kerb)

    def lane(self, length: float, width: float = 3.0, traffic: str | None = None) -> "Street":
        """A driving lane between ours and the kerb, with no parking: empty, or with one of `TRAFFIC`."""
        self.move_out(width)
        if traffic:
            self.traffic(traffic, self.length + length - self._clear_from)
        return self.no_parking(length)

    def cycle_lane(self, length: float, traffic: str | None = None) -> "Street":
        return self.lane(length, self.rng.uniform(1.3, 2.0), traffic)

    # The next three lay nothing: they apply to the pieces that follow.

    def move_out(self, away: float, over: float = 20.0) -> "Street":
        """Change lanes in `over` metres, to leave `away` metres of road between our lane and the parking strip.

        As a street's first call, it is where we start. It waits until an earlier change or traffic has ended.
        """
        if start := self._clear_from:
            self.course += [(start + 0.01, self.away), (start + over, away)]
        else:
            self.course = [(0.0, away)]
        return self

    def traffic(self, kind: str, length: float) -> "Street":
        """One of `TRAFFIC`, for `length` metres of the road that `move_out` left. In a cycle lane it is cyclists."""
        if self.away < 1:
            raise ValueError("traffic needs a lane: call move_out first")
        start, width = self._clear_from, min(self.away, 3.8)
        if length > 10:
            lane = Lane(start, start + length, STRIP_EDGE - 0.3 - self.away + width / 2, width)
            self.road_users += TRAFFIC[kind](self.rng, lane)
            self.course.append((lane.end, self.away))
        return self

    def flush_kerb(self, length: float) -> "Street":
        """For `length` metres the pavement is level with the road."""
        self.flush.append((self.length, self.length + length))
        return self

    def mixed(self, length: float) -> "Street":
        """Everything above at random, up to `length` metres."""
        mix(self, length)
        return self

    def kerb_height(self, along: float) -> float:
        return 0.0 if any(start <= along < end for start, end in self.flush) else KERB

    @property
    def _kerb(self) -> float:
        return STRIP_EDGE + self.strip_depth

    @property
    def _clear_from(self) -> float:
        return max(self.length, self.course[-1][0])

    def _lay(self, length: float, kerb: float, corner: float = 0.0) -> "Street":
        self.pieces.append(Piece(self.length, self.length + length, kerb, corner))
        self.length += length
        return self

    def _lay_strip(self, length: float, narrower: float = 0.0, *places: Place) -> "Street":
        self._lay(length, self._kerb - narrower)
        self.pieces[-1] = self.pieces[-1]._replace(in_row=True, places=places)
        return self

    def _next(self, kind: Kind, length: float, across: float | None = None) -> Place:
        """The place in the middle of the next `length` metres of strip."""
        if across is None:
            across = STRIP_EDGE + self.strip_depth / 2 if self.bay_angle else 0.0
        slant = across / math.tan(math.radians(self.bay_angle)) if self.bay_angle else 0.0
        return Place(kind, self.length + length / 2 + slant, across, length)
