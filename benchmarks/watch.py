"""The camera watch and `calibrate` under wrong mounts, on simulated drives or on real bags."""

import argparse
import logging
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
from numpy.random import Generator

from geoseg_ros import Camera, Pipeline, Segmenter
from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.replay.calibrate import calibrate, mount_parameters
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.export import export_bag
from geoseg_ros.simulation.trial import score_drive
from geoseg_ros.watch import watchman
from geoseg_ros.watch.mount import difference
from geoseg_ros.watch.sight import Sight

LENGTH = 300.0  # metres of each simulated street


def misaimed(camera: Camera, rng: Generator, degrees: float) -> Camera:
    """Off by so many degrees in each angle and by 0.2 m, each way at random."""
    x, y, height = camera.position
    angles = np.radians(camera.angles + rng.choice([-degrees, degrees], 3))
    return replace(camera, position=(x, y, height + rng.choice([-0.2, 0.2])), orientation=aimed(*angles))


def calibration(bag: Path, rng: Generator, depth_source: str = "auto") -> str:
    """What is left of the error, against the bag's own mount and stamps."""
    inputs = Inputs(Bag(bag), Config(), Topics())
    true = inputs.lens.camera if inputs.lens else inputs.camera
    rough = mount_parameters(misaimed(true, rng, 5)) | {"time_offset": rng.choice([-0.1, 0.1])}
    result = calibrate(Bag(bag), Config.of(rough | {"depth_source": depth_source}, bag), Topics(), 1000)
    offset = f"{1000 * result.offset.seconds:+.0f}" if result.offset else "not shown"
    return "{:+.2f} | {:+.2f} | {:+.2f} | {:+.3f} |".format(*difference(true, result.found)) + f" {offset} |"


def spaces(drive: Drive, rng: Generator, segmenter: Segmenter) -> Counter[tuple[str, str]]:
    """Spaces found, false ones and faults named, for each way of running."""
    wrong = misaimed(drive.camera, rng, 6)
    mounts = {"true": (drive.camera, True), "wrong": (wrong, True), "wrong, not watched": (wrong, False)}
    pipelines = {
        f"{name}, depth {source}": Pipeline(
            camera, Config(camera_watch=is_on, depth_source=source), segmenter=segmenter
        )
        for source in ("topic", "none")
        for name, (camera, is_on) in mounts.items()
    }
    for stamp in drive.frame_times:
        shot = drive.shot(stamp)
        for pipeline in pipelines.values():
            pipeline.step(stamp, shot.image, drive.reckoned(stamp), shot.depth)
    counts: Counter[tuple[str, str]] = Counter()
    for name, pipeline in pipelines.items():
        free = score_drive(drive, pipeline.tracker)["free"]
        counts.update(
            {(name, "found"): free.found, (name, "false"): free.false, (name, "faults"): len(pipeline.faults)}
        )
    return counts


def yardsticks(drive: Drive) -> float:
    """The watch's mean processor time a frame."""
    frames = [(stamp, drive.shot(stamp), drive.reckoned(stamp)) for stamp in drive.frame_times]
    noise = np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8)
    matcher = cv2.StereoSGBM_create(0, 64, 5)
    watchman.warm_up()
    watch = watchman.Watchman()
    start = time.process_time()
    for stamp, shot, pose in frames:
        watch(Sight(stamp, shot.image, shot.labels, shot.depth), drive.camera, pose)
    middle = time.process_time()
    for _ in frames:
        matcher.compute(noise, np.roll(noise, -8, axis=1))
    return (middle - start) / (time.process_time() - middle)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["calibrate", "spaces", "speed"])
    parser.add_argument("--seeds", type=int, nargs="+", default=range(4), help="one simulated drive for each")
    parser.add_argument("--mount", default="mirror", help="as for `geoseg simulate`")
    parser.add_argument("--bags", type=Path, nargs="+", default=[], help="calibrate on these instead")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(arguments.seeds[0])
    conditions = [Conditions(seed, "left" if seed % 3 == 0 else "right", arguments.mount) for seed in arguments.seeds]
    drives = (Drive.random(LENGTH, each) for each in conditions if not arguments.bags)
    if arguments.part == "speed":
        print("yardsticks a frame:", *(f"{yardsticks(drive):.3f}" for drive in drives))
    elif arguments.part == "spaces":
        segmenter = Segmenter.load()
        counts = sum((spaces(drive, rng, segmenter) for drive in drives), Counter[tuple[str, str]]())
        print("| simulated: the mount | spaces found | false | faults named |")
        for name in dict.fromkeys(name for name, _ in counts):
            print(f"| {name} |", *(f"{counts[name, figure]} |" for figure in ("found", "false", "faults")))
    else:
        print("| errors | yaw, degrees | pitch | roll | height, m | time offset, ms |")
        for bag in arguments.bags:
            print(f"| {bag} | {calibration(bag, rng)}", flush=True)
        for drive in drives:
            with TemporaryDirectory() as folder:
                export_bag(drive, Path(folder))
                for source in ("auto",) if drive.is_raw else ("auto", "none"):
                    name = f"simulated {drive.conditions.seed}, {drive.weather_name}, depth {source}"
                    print(f"| {name} | {calibration(Path(folder) / 'bag', rng, source)}", flush=True)


if __name__ == "__main__":
    main()
