"""A street with everything that `Street` can lay, at random."""

from typing import TYPE_CHECKING

from geoseg_ros.simulation import props
from geoseg_ros.simulation.traffic import TRAFFIC

if TYPE_CHECKING:
    from geoseg_ros.simulation.street import Street

# Metres between our lane and the parking strip, with their shares: nothing, a cycle lane, a lane, or more.
# As on the real layouts, a parked car is then 3.4 m from our flank at the median, and 5.7 m at the 90th percentile.
BETWEEN = {(0.0, 0.0): 0.26, (1.3, 2.4): 0.32, (2.6, 4.5): 0.28, (4.5, 5.5): 0.14}
VEHICLES = {"car": 0.81, "van": 0.13, "truck": 0.04, "bus": 0.02}


def mix(street: "Street", length: float) -> None:
    """Rows of parking, and what parts them, up to `length` metres."""
    rng = street.rng
    while (left := length - street.length) > 0:
        if left > 12:
            row = min(rng.uniform(25, 110), left - 12)
            if not street.length or rng.random() < 0.6:
                street.move_out(rng.uniform(*rng.choice(list(BETWEEN), p=list(BETWEEN.values()))), rng.uniform(18, 35))
            if street.away and rng.random() < 0.3:
                street.traffic(rng.choice(list(TRAFFIC), p=[0.4, 0.3, 0.15, 0.15]), min(row, rng.uniform(25, 50)))
            if rng.random() < 0.15:
                street.flush_kerb(row)
            _row(street, street.length + row)
        _interruption(street, length - street.length)


def _interruption(street: "Street", left: float) -> None:
    rng = street.rng
    choice = rng.random() if left > 30 else 0.0
    if choice < 0.18:
        street.no_parking(rng.uniform(4, 14))
    elif choice < 0.32:
        street.side_street(rng.uniform(3, 5))
    elif choice < 0.42:
        street.side_street(rng.uniform(6.5, 11))
    elif choice < 0.58:
        street.no_parking(3).side_street(rng.uniform(6, 10), rng.uniform(1.5, 4)).no_parking(3)
    elif choice < 0.66:  # a turning lane: one that ended in pavement would be a recess
        pace = [None, -1.0, 0.5, 1.5, 2.0][rng.integers(5)]
        street.no_parking(3).next_lane(rng.uniform(25, 50), pace).side_street(rng.uniform(6.5, 11))
    elif choice < 0.74:
        street.hatched(rng.uniform(6, 20))
    elif choice < 0.82:
        street.cycle_lane(min(rng.uniform(30, 70), left))
    else:
        traffic = [None, "oncoming", *TRAFFIC][rng.integers(2 + len(TRAFFIC))]
        street.lane(min(rng.uniform(45, 100), left), rng.uniform(2.6, 3.8), traffic)


def _row(street: "Street", end: float) -> None:
    rng = street.rng
    on_pavement = rng.choice([0.5, 1.0]) if rng.random() < 0.12 and not street.bay_angle else 0.0
    if street.bay_angle:  # the kerb's steps do not lean, so a slanted bay beside one would be half a bay
        street.gap(1).vehicle()
    while street.gap(_gap_length(street), on_pavement).length < end:
        if rng.random() < 0.08 and not on_pavement:
            street.obstacle(rng.choice(list(props.OBSTACLES)))
        else:
            street.vehicle(
                "car" if street.bay_angle else rng.choice(list(VEHICLES), p=list(VEHICLES.values())), on_pavement
            )
    if street.bay_angle:
        street.vehicle().gap(2)


def _gap_length(street: "Street") -> float:
    rng, space = street.rng, street.space_length
    choice = rng.random()
    if street.bay_angle:
        return space * (rng.uniform(0.24, 0.4) + rng.choice(4, p=[0.7, 0.18, 0.08, 0.04]))
    if choice < 0.6:
        return rng.uniform(0.5, 2.0 if choice < 0.5 else 5.0)
    if choice < 0.8:
        return space + rng.uniform(-1, 1)
    return space * (rng.choice([1, 1, 2, 3]) + rng.random())
