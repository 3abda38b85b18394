"""Fit a model to a camera from its own drives, with no labels."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from geoseg_ros.cli import within
from geoseg_ros.cli.options import add_bag_options, bag_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bags", metavar="BAG", type=Path, nargs="+")
    parser.add_argument("-o", "--output", metavar="MODEL", type=Path, required=True)
    parser.add_argument("--from", dest="model", metavar="MODEL", help="the model to start from (default: parking)")
    parser.add_argument("--teacher", metavar="FOLDER", type=Path, help="holds its encoder (default: the model hub)")
    parser.add_argument("--frames", type=within(int, 5, 1000), default=160, help="of all bags together (default: 160)")
    parser.add_argument("--steps", type=within(int, 3, 10**6), help="of the network's training")
    parser.add_argument("--seed", type=within(int, 0, 2**31), default=0)
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.errors import InputError
    from geoseg_ros.files import claim
    from geoseg_ros.pictures import write_picture
    from geoseg_ros.replay.run import Replay
    from geoseg_ros.segmentation.model import Model
    from geoseg_ros.training import adapt
    from geoseg_ros.training.presets import ADAPT
    from geoseg_ros.training.varied import varied_frames

    config, topics = bag_options(arguments)
    start = Model.load(config.model)
    sheet = arguments.output.with_name(f"{arguments.output.stem}_before_after.png")
    claim(arguments.output, Model.is_file)
    claim(sheet, Path.is_file)
    replays = [Replay(bag, config, topics) for bag in arguments.bags]
    teacher = adapt.teacher_of(start, arguments.teacher)

    count = -(-arguments.frames // len(replays))
    drives = [varied_frames(replay, count) for replay in replays]
    if (frames := sum(len(drive.kept) for drive in drives)) < adapt.FEWEST_FRAMES:
        raise InputError(f"adapting needs {adapt.FEWEST_FRAMES} frames a metre apart, and the drive has {frames}")
    lessons = [each for n, drive in enumerate(drives, 1) for each in adapt.drive_lessons(f"bag {n}", drive, teacher)]
    model = adapt.adapted(start, lessons, replace(ADAPT, steps=arguments.steps or ADAPT.steps), arguments.seed)
    model.save(arguments.output)
    write_picture(sheet, adapt.before_and_after(lessons, start, model))
    print(f"wrote {arguments.output}, fitted on {frames} model-labelled frames; look at {sheet}")
