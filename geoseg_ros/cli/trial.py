"""Score any number of simulated kilometres, by weather: made-up streets, or real layouts."""

from argparse import ArgumentParser, Namespace
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import TYPE_CHECKING

from geoseg_ros.cli import within
from geoseg_ros.cli.options import add_street_options
from geoseg_ros.errors import InputError

if TYPE_CHECKING:
    from geoseg_ros.scoring.truth import Score
    from geoseg_ros.simulation.drive import Drive
    from geoseg_ros.simulation.layout import Layout

STREET = 0.5  # kilometres


def add_arguments(parser: ArgumentParser) -> None:
    streets = parser.add_mutually_exclusive_group()
    streets.add_argument("--km", type=within(float, 0.02, 10_000), default=2.0, help="in streets of 500 m, one a seed")
    streets.add_argument(
        "--layouts", metavar="FOLDER", type=Path, nargs="+", help="both kerbs of its layouts, or of these files"
    )
    labels = parser.add_mutually_exclusive_group()
    labels.add_argument("--model", help="a model file or name (default: perfect labels)")
    labels.add_argument(
        "--label-errors",
        metavar="SHARE",
        type=within(float, 0, 0.5),
        default=0.0,
        help="of all surfaces, in patches that stay wrong",
    )
    parser.add_argument("--no-depth", action="store_true")
    parser.add_argument("--config", type=Path, help="a ROS parameter file")
    parser.add_argument("--jobs", type=within(int, 1, 256), help="default: all cores")
    add_street_options(parser)


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from geoseg_ros.scoring.truth import Score

    streets: list[Layout | float]
    if arguments.layouts:
        streets = [layout for layout in _layouts(arguments.layouts) for _ in ("right", "left")]
    else:
        count = max(1, round(arguments.km / STREET))
        streets = [1000 * arguments.km / count] * count
    seeds = range(arguments.seed, arguments.seed + len(streets))
    with ProcessPoolExecutor(arguments.jobs, get_context("spawn")) as pool:
        work = pool.map(partial(_street, arguments), streets, seeds)
        results = list(tqdm(work, total=len(streets), disable=None, leave=False))
    what = f"drives along {len(streets)} real kerbs" if arguments.layouts else "streets"
    labels = f"labels with {100 * arguments.label_errors:g}% errors" if arguments.label_errors else "perfect labels"
    print(f"simulated {what}, seeds {seeds[0]} to {seeds[-1]}, from {arguments.model or labels}")
    for weather in [*sorted({weather for weather, _ in results}), "all"]:
        for kind in ("parked", "free"):
            total = sum((scores[kind] for name, scores in results if weather in (name, "all")), Score())
            print(f"{weather:9}{total.kilometres:5.1f} km {kind:7}{total}")


def _layouts(paths: list[Path]) -> list["Layout"]:
    """All are read before the first is driven, so that a bad one is named at once."""
    from geoseg_ros.simulation.layout import Layout

    layouts: list[Layout] = []
    for path in paths:
        files = sorted(path.glob("[!.]*.json")) if path.is_dir() else [path]
        if not files:
            raise InputError(f"{path} holds no layout (*.json)")
        layouts += map(Layout.load, files)
    return layouts


def _drive(arguments: Namespace, street: "Layout | float", seed: int) -> "Drive":
    """Through a layout, whose two kerbs have consecutive seeds, or through so many metres of made-up street."""
    from geoseg_ros.simulation.drive import Conditions, Drive
    from geoseg_ros.simulation.weather import WEATHERS

    conditions = Conditions(seed, mount=arguments.mount, rate=arguments.rate, label_errors=arguments.label_errors)
    if isinstance(street, float):
        return Drive.random(street, replace(conditions, side="right" if seed % 3 else "left"), arguments.bay_angle)
    weather = list(WEATHERS)[seed // 2 % len(WEATHERS)]  # each falls on both sides
    return Drive(street, replace(conditions, side="left" if seed % 2 else "right", weather=weather))


def _street(arguments: Namespace, street: "Layout | float", seed: int) -> tuple[str, dict[str, "Score"]]:
    import cv2

    from geoseg_ros.config import Config
    from geoseg_ros.simulation.trial import score_drive, track_drive
    from geoseg_ros.steps.segment import parking_segmenter

    cv2.setNumThreads(1)
    depth_source = "none" if arguments.no_depth else None
    config = Config.load(
        arguments.config, model=arguments.model, bay_angle=arguments.bay_angle or None, depth_source=depth_source
    )
    drive = _drive(arguments, street, seed)
    segmenter = parking_segmenter(config) if arguments.model else None
    return drive.weather_name, score_drive(drive, track_drive(drive, config, segmenter))
