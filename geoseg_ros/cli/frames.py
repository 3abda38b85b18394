"""Export varied frames of a bag with draft labels, to correct and train on."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from geoseg_ros.cli import within
from geoseg_ros.cli.options import add_bag_options, bag_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument("--count", type=within(int, 1, 1000), default=20, help="default: 20")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.replay.run import Replay
    from geoseg_ros.training.drafts import export_drafts

    replay = Replay(arguments.bag, *bag_options(arguments))
    arguments.output.mkdir(parents=True, exist_ok=True)
    count = export_drafts(replay, arguments.count, arguments.output)
    print(f"wrote {count} frames with model-labelled drafts to {arguments.output}")
