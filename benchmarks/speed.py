"""Times the stages on one core, on simulated frames, beside the yardstick (OpenCV's SGBM at 320x240)."""

import argparse
import platform
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from geoseg_ros import Segmenter
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.rectification import Rectifier, kerb_view
from geoseg_ros.parking.settings import ParkingSettings
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.parking.view import View
from geoseg_ros.replay.chain import Chain
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.network import Network
from geoseg_ros.segmentation.segmenter import context
from geoseg_ros.simulation.drive import Conditions, Drive

WARM_UP = 10  # frames that are not timed


def milliseconds(work: Callable[[Any], object], inputs: Sequence[Any]) -> tuple[float, float]:
    """The median and the 99th percentile."""
    times = []
    for each in inputs:
        start = time.perf_counter()
        work(each)
        times.append(1000 * (time.perf_counter() - start))
    return float(np.median(times[WARM_UP:])), float(np.percentile(times[WARM_UP:], 99))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, help="an ONNX network to time too")
    peer = parser.parse_args().peer
    cv2.setNumThreads(1)
    drive = Drive.random(300, Conditions(seed=77))
    times, camera = drive.frame_times[:310], drive.camera
    shots = [drive.shot(time) for time in times]
    frames = [Frame(shot.image, shot.depth, camera) for shot in shots]
    poses = [drive.reckoned(time) for time in times]
    noise = np.random.default_rng(0).integers(0, 256, (240, 320), np.uint8)
    matcher = cv2.StereoSGBM_create(0, 64, 5)
    yardstick = milliseconds(lambda right: matcher.compute(noise, right), [np.roll(noise, -8, axis=1)] * 100)[0]

    print(f"{platform.machine()}, one core; the yardstick takes {yardstick:.1f} ms\n")
    print("| work | median, ms | 99th percentile, ms | yardsticks |\n|---|---|---|---|")

    def row(name: str, work: Callable[[Any], object], inputs: Sequence[Any]) -> None:
        median, slow = milliseconds(work, inputs)
        print(f"| {name} | {median:.1f} | {slow:.1f} | {median / yardstick:.2f} |")

    parking = Segmenter.load("parking")
    row("`parking` with depth", lambda f: parking(f.image, f.depth, camera), frames)
    row("- its first stage", parking.first_stage, frames)
    unaries = [(frame, parking.first_stage(frame), parking.settings) for frame in frames]
    row("- its neighborhoods and votes", lambda given: context(*given), unaries)
    large = [cv2.resize(frame.image, (1280, 960)) for frame in frames[:100]]
    row("`parking`, a 1280x960 image in and out", parking, large)
    for name in ("camvid-accurate", "camvid-realtime"):
        row(f"`{name}`", Segmenter.load(name), [frame.image for frame in frames])
    tracker = ParkingTracker(ParkingSettings())
    views = [(View(shot.labels, shot.depth, camera), pose) for shot, pose in zip(shots, poses)]
    row("the parking stage", lambda given: tracker.update(*given), views)

    raw = Drive(drive.street, Conditions(seed=77, mount="fisheye", rate=30), [(100, 9, 0)])
    rectify, chain = Rectifier(raw.lens, kerb_view(raw.lens)), Chain(parking, motion_stereo=True)
    tracker = ParkingTracker(ParkingSettings())

    def all_stages(given: tuple[Any, Pose]) -> None:
        tracker.update(chain(rectify(given[0]), None, rectify.camera, given[1])[0], given[1])

    fisheye = [(raw.shot(time).image, raw.reckoned(time)) for time in raw.frame_times[:150]]
    row("a decoded raw 1280x800 frame to slots", all_stages, fisheye)
    if peer:
        row(peer.name, Network(peer.read_bytes()), frames)


if __name__ == "__main__":
    main()
