"""Score any number of simulated kilometres, by weather."""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING

from geoseg_ros.cli import within
from geoseg_ros.cli.options import add_street_options

if TYPE_CHECKING:
    from geoseg_ros.scoring.truth import Score

STREET = 0.5  # kilometres


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--km", type=within(float, 0.02, 10_000), default=2.0, help="in streets of 500 m, one a seed")
    parser.add_argument("--model", help="a model file or name (default: perfect labels)")
    parser.add_argument("--no-depth", action="store_true")
    parser.add_argument("--config", type=Path, help="a ROS parameter file")
    parser.add_argument("--jobs", type=within(int, 1, 256), help="default: all cores")
    add_street_options(parser)


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from geoseg_ros.scoring.truth import Score

    streets = max(1, round(arguments.km / STREET))
    seeds, work = (
        range(arguments.seed, arguments.seed + streets),
        partial(_street, arguments, 1000 * arguments.km / streets),
    )
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        results = list(tqdm(pool.map(work, seeds), total=streets, disable=None, leave=False))
    print(f"simulated streets, seeds {seeds[0]} to {seeds[-1]}, from {arguments.model or 'perfect labels'}")
    for weather in [*sorted({weather for weather, _ in results}), "all"]:
        for kind in ("parked", "free"):
            total = sum((scores[kind] for name, scores in results if weather in (name, "all")), Score())
            print(f"{weather:9}{total.kilometres:5.1f} km {kind:7}{total}")


def _street(arguments: Namespace, metres: float, seed: int) -> tuple[str, dict[str, "Score"]]:
    import cv2

    from geoseg_ros.config import Config
    from geoseg_ros.messages.frames import parking_segmenter
    from geoseg_ros.simulation.drive import Conditions, Drive
    from geoseg_ros.simulation.trial import score_drive, track_drive

    cv2.setNumThreads(1)
    depth_source = "none" if arguments.no_depth else None
    config = Config.load(
        arguments.config, model=arguments.model, bay_angle=arguments.bay_angle, depth_source=depth_source
    )
    conditions = Conditions(seed, "left" if seed % 3 == 0 else "right", arguments.mount, rate=arguments.rate)
    drive = Drive.random(metres, conditions, arguments.bay_angle)
    segmenter = parking_segmenter(config) if arguments.model else None
    return drive.weather_name, score_drive(drive, track_drive(drive, config, segmenter))
