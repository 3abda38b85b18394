"""How far along the street the vehicle is at each moment."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array

TICK = 0.02  # seconds between odometry readings
ACCELERATION = 2.5
RUN_UP = 8.0  # metres driven before the street starts and after it ends

Leg = tuple[float, float, float]  # drive to this many metres along, at this many m/s, then stand for seconds


def progress(legs: Sequence[Leg]) -> Array:
    """Metres along the street at every tick."""
    along, speed = [-RUN_UP], legs[0][1]
    for target, cruise, pause in legs:
        direction = np.sign(target - along[-1])
        while (left := direction * (target - along[-1])) > 0.01:
            wanted = min(cruise, np.sqrt(2 * ACCELERATION * left)) if pause else cruise
            speed = min(wanted, speed + ACCELERATION * TICK)
            along.append(along[-1] + direction * speed * TICK)
        if pause:
            along += [along[-1]] * round(pause / TICK)
            speed = 0.0
    return np.array(along)


def town_legs(rng: Generator, length: float) -> list[Leg]:
    """Speeds from 15 to 50 km/h, with a stop now and then, and sometimes reversing after it."""
    legs: list[Leg] = []
    along = 0.0
    while (along := along + rng.uniform(60, 160)) < length - 10:
        choice = rng.random()
        legs.append((along, rng.uniform(4, 13.9), rng.uniform(0.5, 3) if choice < 0.25 else 0.0))
        if choice < 0.1:
            legs.append((along - rng.uniform(4, 20), 2.5, 0.5))
    return [*legs, (length + RUN_UP, rng.uniform(6, 13.9), 0.0)]
