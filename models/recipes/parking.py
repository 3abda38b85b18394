"""Fits the `parking` model: see models/README.md."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

from geoseg_ros.classes import HORIZONTAL, PARKING_CLASSES, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.labelled.class_map import meanings_of
from geoseg_ros.labelled.folder import LabelledFolder, Sample
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.props import OBSTACLES
from geoseg_ros.simulation.street import Street
from geoseg_ros.training.fit import fit
from geoseg_ros.training.paste import vehicle_cutouts
from geoseg_ros.training.presets import PRESETS

TRAINING_SEEDS = range(1_000_000, 1_000_200)  # far from the seeds that are scored
CLUTTER_SEEDS = range(1_000_200, 1_000_400)
REPEATS = {"camvid": 6, "kitti": 17, "stanford": 2, "msrc21": 4}  # how often a set's pictures are drawn
# The general-purpose sets show cars from the side, but do not tell road from pavement.
LOOSE: dict[str, dict[str, list[int]]] = {
    "stanford": {"road": [ROAD, HORIZONTAL], "object": [VERTICAL, VEHICLE], "water": [], "mountain": []},
    "msrc21": {"road": [ROAD, HORIZONTAL], "water": [], "aeroplane": [], "boat": []},
}
STREET_SCENES = {"car", "road", "bicycle", "building"}


def real(path: Path) -> list[Sample]:
    folder = LabelledFolder(path)
    meanings = meanings_of(folder.classes, PARKING_CLASSES, LOOSE.get(path.name))
    return [
        replace(sample, name=f"{path.name}/{sample.name}", meanings=meanings)
        for sample in folder.samples("train")
        if STREET_SCENES & {folder.classes[value] for value in np.unique(sample.labels) if value != UNLABELLED}
    ]


def ordinary_street(seed: int) -> Drive:
    conditions = Conditions(seed, "left" if seed % 3 == 0 else "right", "front" if seed % 11 == 0 else "mirror")
    return Drive.random(150, conditions, bay_angle={0: 90, 1: 60}.get(seed % 19, 0))


def cluttered_street(seed: int) -> Drive:
    """Thin things in the parking strip are rare, but each one that is missed makes a false space."""
    street = Street(rng := np.random.default_rng(seed))
    while street.length < 40:
        street.gap(rng.uniform(0.4, 2.5)).obstacle(rng.choice(["pole", "pole", "pole", *OBSTACLES]))
    return Drive(street, Conditions(seed, "left" if seed % 3 == 0 else "right"))


def simulated(drive: Drive) -> list[Sample]:
    name, meanings = f"simulated/{drive.conditions.seed}", meanings_of(PARKING_CLASSES, PARKING_CLASSES)
    shots = [drive.shot(time) for time in drive.times[-1] * np.linspace(0.05, 0.95, 8)]
    return [Sample(name, Frame(shot.image, shot.depth, drive.camera), shot.labels, meanings) for shot in shots]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds the labelled folders {', '.join(REPEATS)}")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--without", choices=REPEATS, help="leave a set out, to measure transfer to it")
    parser.add_argument("--steps", type=int, default=24_000)
    arguments = parser.parse_args()

    sets = [name for name in REPEATS if name != arguments.without]
    photographs = [sample for name in sets for sample in real(arguments.data / name) * REPEATS[name]]
    renders = [sample for seed in TRAINING_SEEDS for sample in simulated(ordinary_street(seed))]
    clutter = [sample for seed in CLUTTER_SEEDS for sample in simulated(cluttered_street(seed))]
    vehicles = vehicle_cutouts(photographs)
    preset = replace(PRESETS["accurate"], network_steps=arguments.steps, augmentation=1.0, vehicles=vehicles)
    fit(photographs + renders + clutter, PARKING_CLASSES, preset).save(arguments.output)


if __name__ == "__main__":
    main()
