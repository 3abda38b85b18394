"""Say whether a recording is usable, and whether the mount fits the ground that it shows."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError

FRAMES = 600  # that are looked at
DEGREES, METRES = 2.0, 0.15  # by which the ground may disagree with the mount: streets are cambered


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("--grid", metavar="PNG", type=Path, help="write a frame with a metre grid on the ground")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.pictures import write_picture
    from geoseg_ros.replay.ground_check import GroundCheck
    from geoseg_ros.replay.run import Replay

    replay, ground = Replay(arguments.bag, *bag_options(arguments)), GroundCheck()
    if replay.topics.labels:
        raise InputError("the check needs an image topic, not --labels-topic")
    print(replay.description)
    replay.run(ground, FRAMES)
    for problem, times in replay.problems.most_common(5):
        print(f"warning: {problem} ({times}x in {replay.frames} frames)")
    if arguments.grid:
        write_picture(arguments.grid, ground.picture())
    given, measured = ground.configured, ground.measured
    print(f"the mount gives the view:  {given}")
    print(f"the ground suggests:       {measured or 'nothing, for want of depth on the road'}")
    if measured and any(abs(a - b) > limit for a, b, limit in zip(given, measured, (DEGREES, DEGREES, METRES))):
        raise InputError("the mount does not fit the measured ground: correct it by the differences above")
    print(f"usable: {replay.frames} frames went through")
