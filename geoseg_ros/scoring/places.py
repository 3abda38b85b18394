"""A true place, and which reported vehicles and spaces it answers for."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, PositiveFloat, PositiveInt
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Side
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.survey.slots import Slot

TOLERANCE = 2.5  # metres between the centres of a slot and the place that it is taken for
ACROSS = 2.0  # metres that a space's middle may lie beside a place's centre line
ALONG = 0.3  # and beyond its ends, since places laid end to end part on a bend
SECOND_CHOICE = 100.0  # the cost, beside metres, of a place where any answer is right


class Place(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True, extra="forbid")

    x: float
    y: float
    yaw: float = 0.0
    length: PositiveFloat | None = None
    capacity: PositiveInt | None = None
    side: Side | None = None
    # Keys of `slots.json`, of layouts and for people, which no score uses.
    id: Any = None
    depth: Any = None
    confidence: Any = None
    time: Any = None
    latitude: Any = None
    longitude: Any = None
    verdict: Any = None
    width: Any = None
    offset: Any = None
    note: Any = None

    def holds(self, spot: Pose, slot: Slot) -> bool:
        """Whether `spot`, a point of `slot`, lies here. A place with no outline takes a slot whole, by its centre."""
        if self.length is None or "yaw" not in self.model_fields_set:
            play = max((self.length or 0) - slot.length, 0) / 2
            return slot.pose.distance(Pose(self.x, self.y)) < TOLERANCE + play
        along, across, _ = Pose(self.x, self.y, self.yaw).inverse @ spot
        return abs(along) <= self.length / 2 + ALONG and abs(across) <= ACROSS

    def is_along(self, slot: Slot) -> bool:
        """Whether both lengths run the same way, which those of a car that stands end-on do not."""
        return "yaw" not in self.model_fields_set or abs(math.sin(self.yaw - slot.pose.yaw)) < 0.5


class Claim(NamedTuple):
    """One reported vehicle or space."""

    slot: Slot
    place: int | None  # the index of the true place that it lies in
    found: bool  # it is one of that place's vehicles or spaces
    false: bool


def spots(places: Sequence[Place]) -> Array:
    return np.reshape([(place.x, place.y) for place in places], (-1, 2))


def judge_vehicles(slots: list[Slot], true: list[Place], maybe: list[Place]) -> list[Claim]:
    """Each pairs with one standing vehicle at most."""
    places = [*true, *maybe]
    tree = KDTree(spots(places))
    costs = [
        {j: math.dist(slot.pose[:2], tree.data[j]) for j in tree.query_ball_point(slot.pose[:2], TOLERANCE)}
        for slot in slots
    ]
    claims = []
    for slot, seat in zip(slots, seated(costs, [1] * len(places))):
        found = seat is not None and seat < len(true)
        claims.append(Claim(slot, seat if found else None, found, seat is None))
    return claims


def judge_spaces(slots: list[Slot], true: list[Place], capacities: list[int], maybe: list[Place]) -> list[Claim]:
    """Each space of a stretch is judged by its own middle.

    A true place takes spaces up to its capacity, and so does a `maybe` place that states one. Any other `maybe`
    place takes all, except for a true place's surplus from a stretch that does not run on beyond that place.
    """
    places = [*true, *maybe]
    tree, longest = KDTree(spots(places)), max((place.length or 0 for place in places), default=0)

    def under(slot: Slot, ahead: float) -> list[int]:
        spot = slot.pose @ Pose(ahead)
        near = tree.query_ball_point(spot[:2], TOLERANCE + longest / 2 + abs(ahead), return_sorted=True)
        return [j for j in near if places[j].holds(spot, slot)]

    def is_open(indices: list[int]) -> bool:
        return bool(indices) and indices[0] >= len(true)

    def runs_on(slot: Slot) -> list[int]:
        """The `maybe` places that an end of the stretch lies in, beyond any true one."""
        ends = (under(slot, sign * slot.length / 2) for sign in (1, -1))
        return [j for end in ends if is_open(end) for j in end]

    def is_excused(indices: list[int]) -> bool:
        return any(places[j].capacity is None for j in indices)

    spaces = [
        (slot, under(slot, slot.length * ((index + 0.5) / slot.capacity - 0.5)))
        for slot in slots
        for index in range(slot.capacity)
    ]

    def cost(slot: Slot, j: int) -> float:
        """Where a stretch comes in pieces, its surplus is that of the piece which runs on."""
        nearness = math.dist(slot.pose[:2], tree.data[j]) / (1 + longest)
        return nearness + SECOND_CHOICE * ((j >= len(true)) + is_excused(runs_on(slot)) / 2)

    costs = [{j: cost(slot, j) for j in indices} for slot, indices in spaces]
    seats = seated(costs, [*capacities, *(place.capacity or 0 for place in maybe)])
    claims = []
    for (slot, indices), seat in zip(spaces, seats):
        found = seat is not None and seat < len(true)
        place = seat if found else next((j for j in indices if j < len(true)), None)
        excused = is_excused(indices if place is None else runs_on(slot))
        claims.append(Claim(slot, place, found, seat is None and not excused))
    return claims


def seated(costs: list[dict[int, float]], capacities: list[int]) -> list[int | None]:
    """A place for as many claims as can be, and then at the least cost. Each also has a costly stand-in for none."""
    if not costs:
        return []
    wanted = Counter(j for options in costs for j in options)
    first = np.cumsum([0, *(min(capacity, wanted[j]) for j, capacity in enumerate(capacities))])
    seats = int(first[-1])
    edges = [(i, seats + i, 1000 * SECOND_CHOICE) for i in range(len(costs))]
    for i, options in enumerate(costs):
        for j, cost in options.items():
            edges += [(i, seat, 1 + cost) for seat in range(first[j], first[j + 1])]  # a zero would be no edge
    rows, columns, weights = zip(*edges)
    taken = min_weight_full_bipartite_matching(csr_matrix((np.round(np.multiply(weights, 1000)), (rows, columns))))[1]
    return [int(np.searchsorted(first, seat, "right")) - 1 if seat < seats else None for seat in taken]
