"""Simulated pictures to fit on. The streets are made up, so they hold nothing of any data set."""

import numpy as np

from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.labelled.class_map import meanings_of
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.props import OBSTACLES
from geoseg_ros.simulation.street import Street
from geoseg_ros.threads import with_progress

SEEDS = range(1_000_000, 1_000_500)  # far from the seeds that are scored
MOUNTS = ("mirror", "roof", "mirror", "front", "mirror", "roof", "mirror")
SHOTS = 6  # of each street
MEANINGS = meanings_of(PARKING_CLASSES, PARKING_CLASSES)


def simulated() -> list[Sample]:
    return [sample for street in with_progress(shots, SEEDS, "streets") for sample in street]


def shots(seed: int) -> list[Sample]:
    conditions = Conditions(seed, "left" if seed % 3 == 0 else "right", MOUNTS[seed % len(MOUNTS)])
    is_cluttered = np.random.default_rng(seed).random() < 0.4
    drive = cluttered(conditions) if is_cluttered else Drive.random(150, conditions, {0: 90, 1: 60}.get(seed % 13, 0))
    taken = [drive.shot(time) for time in drive.times[-1] * np.linspace(0.1, 0.9, SHOTS)]
    return [Sample(f"simulated/{seed}", Frame(s.image, s.depth, drive.camera), s.labels, MEANINGS) for s in taken]


def cluttered(conditions: Conditions) -> Drive:
    """Thin things in the parking strip are rare, but each one that is missed makes a false space."""
    street = Street(rng := np.random.default_rng(conditions.seed))
    while street.length < 40:
        street.gap(rng.uniform(0.4, 2.5)).obstacle(rng.choice(["pole", "pole", "pole", *OBSTACLES]))
    return Drive(street, conditions)
