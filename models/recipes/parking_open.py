"""Fits the `parking-open` model and its teacher's head, on simulated streets alone: see models/README.md."""

import argparse
from dataclasses import replace
from pathlib import Path

from streets import simulated

from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.training.fit import fit
from geoseg_ros.training.paste import Cutouts, vehicle_cutouts
from geoseg_ros.training.presets import ANY_CAMERA, HEAD, PRESETS
from geoseg_ros.training.teacher import Teacher

# Longer or faster fitting only replaces what the encoders know of real pictures with the simulator's looks.
OPEN_HEAD = replace(HEAD, steps=250, variety=1.0)
VIEWS = 800
OPEN_NETWORK = replace(ANY_CAMERA, steps=900, rate=4e-3, encoder_rate=1e-4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, required=True)
    arguments = parser.parse_args()

    renders = simulated()
    cutouts = Cutouts(vehicle_cutouts(renders))
    teacher = Teacher()
    teacher.fit(renders, replace(OPEN_HEAD, cutouts=cutouts), VIEWS)
    model = fit(renders, PARKING_CLASSES, replace(PRESETS["accurate"], network=replace(OPEN_NETWORK, cutouts=cutouts)))
    replace(model, teacher=teacher.head).save(arguments.output)


if __name__ == "__main__":
    main()
