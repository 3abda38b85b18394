"""Laps of a simulated ring road, and the report of a long drive."""

import argparse
import math
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np

from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.tracker import warm_up
from geoseg_ros.replay.journal import Journal
from geoseg_ros.replay.run import Replay, Trip
from geoseg_ros.report.kerb import Kerb
from geoseg_ros.report.page import write_report
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.export import export_bag
from geoseg_ros.simulation.street import Street
from geoseg_ros.steps.capture import Capture
from geoseg_ros.steps.count import Count
from geoseg_ros.timing import SECOND

LAP = 400.0


def filmed(seed: int, curvature: float, picture: bool) -> tuple[list[Capture], Pose]:
    """A lap's frames, and where the odometry puts its end."""
    street = Street(np.random.default_rng(seed), curvature=curvature).mixed(LAP - 70)
    street.no_parking(max(1.0, LAP - street.length))
    drive = Drive(street, Conditions(seed=seed, rate=6), [(LAP + 8, 10, 0)])
    start, end = drive.time_at(0), drive.time_at(LAP)
    origin = drive.reckoned(start).inverse
    captures = []
    for at in drive.frame_times[(start <= drive.frame_times) & (drive.frame_times < end)]:
        shot, pose = drive.shot(at, picture), origin @ drive.reckoned(at)
        image = shot.image if picture else None
        captures.append(Capture(round(at * SECOND), drive.camera, image, shot.depth, shot.labels, pose=pose))
    return captures, origin @ drive.reckoned(end)


def laps(seed: int) -> None:
    """The odometry's drift carries on from lap to lap. In the third, the camera pauses for a quarter of the way."""
    captures, end = filmed(seed, (-1) ** seed * math.tau / LAP, picture=False)
    count, start, results = Count(Config()), Pose(), []
    for frames in (captures, captures, captures[: len(captures) // 2] + captures[3 * len(captures) // 4 :]):
        began = time.process_time()
        for capture in frames:
            count(capture._replace(pose=start @ capture.pose))
        cost = 1000 * (time.process_time() - began) / len(frames)
        results.append(f"{count.tracker.parked_count} parked, {count.tracker.free_count} free, {cost:.1f} ms")
        start = start @ end
    print(f"seed {seed}, drift {Pose().distance(end):.1f} m a lap: " + " | ".join(results), flush=True)


def report(kilometres: float, folder: Path) -> None:
    """One straight street, repeated."""
    from selenium import webdriver

    export_bag(Drive(Street(np.random.default_rng(0)).vehicle(), Conditions(rate=5)), folder)
    (replay := Replay(folder / "bag", Config(), Topics())).run()  # for the page's headings
    captures, end = filmed(0, 0.0, picture=True)
    count, journal, start = Count(Config()), Journal(), Pose()
    for _ in range(round(1000 * kilometres / LAP)):
        for capture in captures:
            count(moved := capture._replace(pose=start @ capture.pose))
            journal.add(moved, count.tracker)
        start = start @ Pose(*end[:2])
    began = time.process_time()
    write_report(replay, Kerb(Trip(count.tracker, journal, [])), None, {}, page := folder / "report.html")
    print(f"{page.stat().st_size / 1000 / journal.metres:.2f} MB a km, written in {time.process_time() - began:.0f} s")
    options = webdriver.ChromeOptions()
    for argument in ("--headless", "--no-sandbox", "--window-size=1400,1100"):
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as browser:
        for _ in range(3):
            browser.get(page.as_uri())
            painted = "requestAnimationFrame(() => setTimeout(() => arguments[0](performance.now())))"
            print(f"open and painted in {browser.execute_async_script(painted) / 1000:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="*", default=range(10000, 10008), help="a ring road for each")
    parser.add_argument("--km", type=float, default=10, help="of the report's drive; 0 skips it")
    arguments = parser.parse_args()
    warm_up()
    for seed in arguments.seeds:
        laps(seed)
    if arguments.km:
        with tempfile.TemporaryDirectory() as scratch:
            report(arguments.km, Path(scratch))
