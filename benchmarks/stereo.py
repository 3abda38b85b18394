"""Scores motion stereo on simulated 30 Hz fisheye drives, and on a real bag against its own disparity."""

import argparse
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.rectification import VIEW, Rectifier, kerb_view
from geoseg_ros.replay.run import Replay
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.street import Street
from geoseg_ros.steps.capture import Capture
from geoseg_ros.stereo.fusion import StereoFusion
from geoseg_ros.stereo.matching import depth_from_disparity, match

GROSS = 0.1  # a relative error above this is a blunder
PAIRS = (0.15, 0.3, 0.5)  # the baselines, in metres, of the single pairs that fusion is compared with


def textured(image: Array) -> Array:
    """The grey level varies by more than 3 within 7 pixels along the row: an edge along the motion shows no depth."""
    grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY).astype(np.float32)
    return cv2.blur(grey**2, (7, 1)) - cv2.blur(grey, (7, 1)) ** 2 > 9


def seen_before(drive: Drive, view: Camera, time: float, earlier: float, depth: Array) -> Array:
    (eye, turn), (old_eye, old_turn) = drive.viewpoint(time), drive.viewpoint(earlier)
    points = eye + np.minimum(depth, 99)[..., None] * view.rays(VIEW) @ turn.T
    u, v, z = np.moveaxis((points - old_eye) @ old_turn @ view.rotation @ view.matrix.T, 2, 0).astype(np.float32)
    then = cv2.remap(drive.true_depth(earlier, view, VIEW).astype(np.float32), u / z, v / z, cv2.INTER_NEAREST)
    return np.abs(then - z) < 0.05 * z


def single_pair(view: Camera, newer: tuple[Array, Pose], older: tuple[Array, Pose]) -> Array:
    """OpenCV's SGBM on two frames that `stereoRectify` has aligned by the odometry."""
    motion = np.linalg.inv(older[1].matrix @ view.mount) @ newer[1].matrix @ view.mount
    k, none, size = view.matrix, np.zeros(4), VIEW[::-1]
    turns = cv2.stereoRectify(k, none, k, none, size, motion[:3, :3].copy(), motion[:3, 3:].copy())[:2]
    warps, flip = [k @ turn @ np.linalg.inv(k) for turn in turns], int(-np.sign(motion[0, 3]))
    left, right = (
        cv2.warpPerspective(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), warp, size)[:, ::flip].copy()
        for (image, _), warp in zip((newer, older), warps)
    )
    depth = depth_from_disparity(match(left, right)[:, ::flip], view.fx * float(np.linalg.norm(motion[:3, 3])))
    back = cv2.warpPerspective(
        depth, warps[0], size, flags=cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP, borderValue=np.nan
    )
    return back / ((view.rays(VIEW) @ view.rotation) @ turns[0][2])


def figures(errors: list[Array]) -> tuple[float, float, float]:
    """In percent: the pixels with a depth, their median error, and their blunders."""
    every = np.concatenate(errors)
    known = every[~np.isnan(every)]
    return 100 * len(known) / len(every), 100 * float(np.median(known)), 100 * float(np.mean(known > GROSS))


def simulated(speed: float, seeds: range, mount: str) -> str:
    errors: dict[float, list[Array]] = defaultdict(list)  # by baseline; 0 is fusion
    for seed in seeds:
        street = Street(np.random.default_rng(seed), winding=1 / 60).mixed(60)
        conditions = Conditions(seed, "left" if seed % 3 == 0 else "right", mount, rate=30)
        drive, fusion = Drive(street, conditions, [(60, speed / 3.6, 0)]), StereoFusion()
        rectify, frames = Rectifier(drive.lens, view := kerb_view(drive.lens)), []
        times = drive.frame_times[drive.frame_times > drive.time_at(2)][:60]
        for index, time in enumerate(times):
            frames.append((rectify(drive.shot(time).image), drive.reckoned(time)))
            depths = {0.0: fusion(frames[-1][0], view, frames[-1][1])}
            if index >= 20 and index % 4 == 0:
                for metres in PAIRS:
                    older = min(frames[:-1], key=lambda frame: abs(frame[1].distance(frames[-1][1]) - metres))
                    depths[metres] = single_pair(view, frames[-1], older)
                true = drive.true_depth(time, view, VIEW)
                counted = (true < 6) & textured(frames[-1][0]) & seen_before(drive, view, time, times[index - 1], true)
                for metres, depth in depths.items():
                    errors[metres].append(np.abs(depth[counted] / true[counted] - 1))
    best = min((figures(errors[metres]) for metres in PAIRS), key=lambda pair: pair[2])
    return " | ".join(f"{figure:.1f}" for figure in (*figures(errors[0]), *best))


def real(bag: Path) -> str:
    """The outer thirds of the picture, within 15 m."""
    fusion, errors = StereoFusion(), []

    def score(capture: Capture) -> None:
        image = capture.image
        view = capture.view
        assert image is not None and view.depth is not None
        sides = np.abs(np.linspace(-1, 1, image.shape[1])) > 1 / 3
        errors.append(np.abs(fusion(image, view.camera, capture.pose) / view.depth - 1)[sides & (view.depth < 15)])

    Replay(bag, Config(), Topics()).run(score)
    return "{:.0f}% have a depth; its median error is {:.1f}%, and {:.0f}% are blunders".format(*figures(errors))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bag", type=Path, help="a real bag with a disparity topic")
    parser.add_argument("--seed", type=int, default=0, help="the first of four, one for each weather")
    parser.add_argument("--mount", choices=["fisheye", "small-fisheye"], default="fisheye")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    if arguments.bag:
        print(f"{arguments.bag}, at the sides: {real(arguments.bag)}")
        return
    print("| simulated, km/h | fusion: with depth, % | median error, % | blunders, % | best pair: the same three | | |")
    for speed in (5, 20, 35, 50):
        print(f"| {speed} | {simulated(speed, range(arguments.seed, arguments.seed + 4), arguments.mount)} |")


if __name__ == "__main__":
    main()
