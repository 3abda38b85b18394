"""Publish a bag over DDS, where `ros2 bag play` is absent."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from geoseg_ros.cli import within


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("--rate", type=within(float, 0.01, 100), default=1.0, help="1 is real time")
    parser.add_argument(
        "--wait", metavar="SECONDS", type=within(float, 0, 3600), default=60.0, help="at most, for the nodes"
    )
    parser.add_argument("--loop", action="store_true")
    parser.add_argument("--skip-outputs", action="store_true", help="leave out what our nodes published into the bag")


def run(arguments: Namespace) -> None:
    from geoseg_ros.bags.reader import Bag
    from geoseg_ros.nodes.player import Player
    from geoseg_ros.nodes.runtime import ros_session

    bag = Bag(arguments.bag)
    with ros_session([]):
        player = Player(bag, arguments.skip_outputs)
        player.wait_for_nodes(arguments.wait)
        player.play(arguments.rate)
        while arguments.loop:
            player.play(arguments.rate)
