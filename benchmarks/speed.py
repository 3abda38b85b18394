"""Every speed figure: the stages, the live nodes and the commands, beside the yardstick (OpenCV's SGBM at 320x240)."""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import commands
import cv2
import numpy as np

from geoseg_ros import Segmenter
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.settings import ParkingSettings
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.parking.view import View
from geoseg_ros.pictures import pictures_in, read_picture
from geoseg_ros.pipeline import Pipeline
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.neighborhoods import Neighborhoods
from geoseg_ros.segmentation.network import Network
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.steps.capture import Capture
from geoseg_ros.timing import SECOND

WARM_UP = 3  # frames that are not timed
Timed = Iterator[tuple[str, Sequence[float]]]  # names, each with its milliseconds


def milliseconds(work: Callable[[Any], object], inputs: Iterable[Any]) -> list[float]:
    times = []
    for each in inputs:
        start = time.perf_counter()
        work(each)
        times.append(1000 * (time.perf_counter() - start))
    return times[WARM_UP:]


def yardstick() -> float:
    """It is timed right after each row, since a machine's speed drifts."""
    noise, matcher = np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8), cv2.StereoSGBM_create(0, 64, 5)
    return float(np.median(milliseconds(partial(matcher.compute, noise), [np.roll(noise, -8, axis=1)] * 60)))


def whole(segmenter: Segmenter, frames: Iterable[Frame]) -> list[float]:
    return milliseconds(lambda frame: segmenter(frame.image, frame.depth, frame.camera), frames)


def by_stage(segmenter: Segmenter, frames: Sequence[Frame]) -> Timed:
    times = defaultdict(list)

    def stage(name: str, work: Callable[..., Any], *arguments: Any) -> Any:
        start = time.perf_counter()
        result = work(*arguments)
        times[f"- {name}"].append(1000 * (time.perf_counter() - start))
        return result

    for frame in frames:
        unary = stage("first stage", segmenter.first_stage, frame)
        neighborhoods = stage("neighborhoods", Neighborhoods, frame, segmenter.settings)
        scores = stage("second stage", segmenter.second_stage, stage("votes", neighborhoods.votes, unary))
        stage("smoothing and borders", segmenter.labelled, frame, unary, neighborhoods, scores)
    yield from ((name, each[WARM_UP:]) for name, each in times.items())


def segmentation(frames: list[Frame], pictures: list[Frame], peer: Path | None) -> Timed:
    yield "`camvid-realtime`", whole(realtime := Segmenter.load("camvid-realtime"), pictures)
    yield from by_stage(realtime, pictures)
    yield "`camvid-accurate`", whole(Segmenter.load("camvid-accurate"), pictures)
    yield "`camvid-paper`, per pixel, 2 threads", whole(Segmenter.load("camvid-paper", threads=2), pictures[::10])
    if peer:
        yield f"the peer, {peer.name}", milliseconds(Network(peer.read_bytes()), pictures)
    yield "`parking` with depth", whole(parking := Segmenter.load("parking"), frames)
    yield from by_stage(parking, frames)
    large = [frame.resized((960, 1280)) for frame in frames[::5]]
    yield "`parking`, 1280x960 in and out", whole(parking, large)
    yield "the same with no downscaling", whole(Segmenter.load("parking", pixels=0), large)
    yield "the same with 2 threads", whole(Segmenter.load("parking", threads=2, pixels=0), large)


def parking_stage(views: list[View], poses: list[Pose], kilometres: float) -> Timed:
    """The street is laid end to end. Only frames that the stage does not skip count: those 15 cm apart."""
    tracker, origin, laps = ParkingTracker(ParkingSettings()), Pose(), []
    moving = [i for i in range(1, len(poses)) if poses[i].distance(poses[i - 1]) > 0.15]
    for _ in range(round(1000 * kilometres / sum(map(Pose.distance, poses, poses[1:])))):
        laps.append(milliseconds(lambda given: tracker.update(*given), [(views[i], origin @ poses[i]) for i in moving]))
        origin = origin @ poses[-1]
    yield "the parking stage", laps[0]
    yield f"the same after {kilometres:g} km", laps[-1]


def raw_chain(drive: Drive) -> Timed:
    raw = Drive(drive.street, Conditions(seed=77, mount="fisheye", rate=30), [(100, 9, 0)])
    counted: list[Capture] = []
    pipeline = Pipeline(raw.lens, observer=counted.append)
    frames = [(time, raw.shot(time).image, raw.reckoned(time)) for time in raw.frame_times[:150]]
    times = np.array(milliseconds(lambda frame: pipeline.step(*frame), frames))
    stamps = [round(frame[0] * SECOND) for frame in frames[WARM_UP:]]
    counts = np.isin(stamps, [capture.stamp for capture in counted])
    yield "a decoded raw 1280x800 frame to slots", list(times[counts])
    for step, tally in pipeline.timings.items():
        if step != "decoding":
            yield f"- {step}", list(tally.elements())
    yield "such a frame between two that count, at 30 Hz", list(times[~counts])


def stages(arguments: argparse.Namespace) -> Timed:
    drive = Drive.random(300, Conditions(seed=77))
    shots, poses = zip(*((drive.shot(time), drive.reckoned(time)) for time in drive.frame_times[:310]))
    frames = [Frame(shot.image, shot.depth, drive.camera) for shot in shots]
    images = map(read_picture, pictures_in(arguments.pictures)) if arguments.pictures else (f.image for f in frames)
    yield from segmentation(frames, [Frame(image).resized((240, 320)) for image in images], arguments.peer)
    yield from parking_stage([View(s.labels, s.depth, drive.camera) for s in shots], list(poses), arguments.km)
    yield from raw_chain(drive)


def live_nodes(minutes: float, notes: list[str]) -> Timed:
    import live  # needs ROS

    figures = live.measure(minutes)
    yield "live at 30 Hz, last input to counts", figures.pop("latencies")
    notes.append(f"Live for {minutes:g} minutes, with segmentation_node's figures before parking_node's: {figures}")


def print_table(head: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    for row in (head, ["---"] * len(head)):
        print(f"| {' | '.join(map(str, row))} |")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["stages", "live", "commands"], help="one part; all take about 25 minutes")
    parser.add_argument("--pictures", type=Path, help="a folder to time the CamVid models on; default: simulated ones")
    parser.add_argument("--peer", type=Path, help="an ONNX network to time too")
    parser.add_argument("--km", type=float, default=100, help="for the parking stage")
    parser.add_argument("--minutes", type=float, default=10, help="for the live nodes")
    parser.add_argument("--quick", action="store_true", help="10 km, 2 minutes and no `train`: about 10 minutes in all")
    if parser.parse_args().quick:
        parser.set_defaults(km=10, minutes=2)
    arguments, notes = parser.parse_args(), list[str]()
    cv2.setNumThreads(1)
    parts = {"stages": stages(arguments), "live": live_nodes(arguments.minutes, notes)}
    timed = (row for name, part in parts.items() if arguments.only in (None, name) for row in part)
    spreads = ((name, np.median(times), np.percentile(times, 99), yardstick()) for name, times in timed)
    print_table(
        ("work", "median, ms", "99th percentile, ms", "the yardstick, ms", "median, yardsticks", "99th"),
        (
            (name, f"{median:.2f}", f"{slow:.2f}", f"{unit:.2f}", f"{median / unit:.2f}", f"{slow / unit:.2f}")
            for name, median, slow, unit in spreads
        ),
    )
    print("", *notes, "", sep="\n")
    if arguments.only in (None, "commands"):
        print_table(next(rows := commands.rows(arguments.quick)), rows)


if __name__ == "__main__":
    main()
