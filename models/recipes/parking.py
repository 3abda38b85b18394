"""Fits the `parking` model: see models/README.md."""

import argparse
import io
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import photographs
from streets import simulated
from tqdm import tqdm

from geoseg_ros.classes import PARKING_CLASSES, UNLABELLED
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.segmentation.model import Model
from geoseg_ros.training.adapt import drive_lessons
from geoseg_ros.training.fit import fit
from geoseg_ros.training.lessons import completed, only_where
from geoseg_ros.training.paste import Cutouts, vehicle_cutouts
from geoseg_ros.training.presets import ANY_CAMERA, HEAD, PRESETS
from geoseg_ros.training.teacher import Teacher

# How often a source's pictures are drawn, beside a simulated one.
REPEATS = {"camvid": 6, "kitti": 20, "nuscenes_side": 16, "stanford": 3, "msrc21": 3, "side_views": 8, "drives": 4}
SETS = ("camvid", "kitti", "nuscenes_side", "stanford", "msrc21")
DENSE = {"camvid", "kitti", "msrc21"}  # their labels leave the teacher little to add
DRIVES = ("kitti_0005", "kitti_odometry_00")  # of the others, `nuscenes_side/train` is all that is far from `test`
VIEWS = 2800
FIRST_RELEASE = "ae23c2b:models/parking.npz"

Sources = dict[str, list[Sample]]


def read(data: Path, without: str | None) -> tuple[Sources, Cutouts]:
    sets = {name: photographs.labelled(data / "labelled" / name) for name in SETS if name != without}
    if "nuscenes_side" in sets:
        sets["nuscenes_side"] = photographs.with_geometry(sets["nuscenes_side"], data / "drives")
    outlined = [sample for name in sets if name != "nuscenes_side" for sample in sets[name]]
    obstacles = [cutout for name in sets for cutout in photographs.obstacles(data / "labelled" / name)]
    return sets, Cutouts(vehicle_cutouts(outlined), obstacles)


def taught(sets: Sources, data: Path, teacher: Teacher) -> Sources:
    """The labelled sets with their gaps filled, and the pictures that had no labels."""

    def complete(sample: Sample) -> Sample:
        return completed(sample, teacher.beliefs(sample.frame))

    lessons = dict(sets)
    for name in sets.keys() - DENSE:
        lessons[name] = [complete(sample) for sample in tqdm(sets[name], f"teacher, {name}", disable=None)]
    views = photographs.side_views(data / "side_views")
    lessons["side_views"] = [only_where(complete(view), view.labels != UNLABELLED) for view in views]
    drives = {name: photographs.frames_of(data / "drives" / name, 1) for name in DRIVES}
    lessons["drives"] = [sample for name in drives for sample in drive_lessons(name, drives[name], teacher)]
    return lessons


def drawn(sources: Sources) -> list[Sample]:
    return [sample for name in sources for sample in sources[name] * REPEATS[name]]


def student(lessons: Sources, renders: list[Sample], cutouts: Cutouts, steps: int, start: bytes | None) -> Model:
    """The teacher has outlined the side views' vehicles, so now they can be pasted too."""
    vehicles = [*cutouts.vehicles, *vehicle_cutouts(lessons.get("nuscenes_side", []) + lessons["stanford"])]
    schedule = replace(ANY_CAMERA, steps=steps, cutouts=replace(cutouts, vehicles=vehicles))
    preset = replace(PRESETS["accurate"], network=schedule)
    return fit(drawn(lessons) + renders, PARKING_CLASSES, preset, start=start)


def first_release() -> bytes:
    """Its network has had 24,000 steps on the forward-facing sets and the simulator, which saves us those."""
    stored = subprocess.check_output(["git", "show", FIRST_RELEASE], cwd=Path(__file__).parent)
    return np.load(io.BytesIO(stored))["network"].tobytes()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", metavar="ROOT", type=Path, help="holds labelled/, drives/ and side_views/")
    parser.add_argument("-o", "--output", type=Path, required=True)
    parser.add_argument("--without", choices=["nuscenes_side"], help="leave it out, to measure transfer to it")
    parser.add_argument("--fresh", action="store_true", help="start from ImageNet weights; give it more --steps")
    parser.add_argument("--steps", type=int, default=ANY_CAMERA.steps)
    parser.add_argument("--views", type=int, default=VIEWS, help="that the teacher learns from")
    arguments = parser.parse_args()

    start = None if arguments.fresh else first_release()
    sets, cutouts = read(arguments.data, arguments.without)
    renders = simulated()
    teacher = Teacher()
    teacher.fit(drawn(sets) + renders, replace(HEAD, cutouts=cutouts), arguments.views)
    model = student(taught(sets, arguments.data, teacher), renders, cutouts, arguments.steps, start)
    replace(model, teacher=teacher.head).save(arguments.output)


if __name__ == "__main__":
    main()
