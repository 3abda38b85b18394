"""Say whether a recording is usable: its topics, rates, stamps, calibration and mount."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError

FRAMES = 600  # that go through the stages
DEGREES = 2.0  # by which the ground may disagree with the mount: streets are cambered
METRES = 0.15


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("--grid", metavar="PNG", type=Path, help="write a frame with a metre grid on the ground")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from numpy import median

    from geoseg_ros.bags.inputs import topics_of
    from geoseg_ros.bags.reader import Bag
    from geoseg_ros.bags.survey import Survey

    bag = Bag(arguments.bag)
    config, asked = bag_options(arguments)
    survey = Survey(bag, topics := topics_of(bag, config, asked), config)
    print(*survey.streams.values(), sep="\n")
    if topics.depth and survey.streams[topics.depth].stamps:
        print(f"depth is stamped {median(survey.depth_offsets()):+.3f} s from its picture")
    findings = list(survey.findings())
    for problem, cure, fatal in findings:
        print(f"{'problem' if fatal else 'warning'}: {problem}\n  cure: {cure}")
    if fatal_ones := [finding for finding in findings if finding.fatal]:
        raise InputError(f"the bag is not usable: {fatal_ones[0].problem}; {fatal_ones[0].cure}")
    _check_frames(arguments)


def _check_frames(arguments: Namespace) -> None:
    from geoseg_ros.files import claim
    from geoseg_ros.pictures import SUFFIXES, write_picture
    from geoseg_ros.replay.run import Replay
    from geoseg_ros.report.ground_check import GroundCheck
    from geoseg_ros.steps.segment import DARK

    replay = Replay(arguments.bag, *bag_options(arguments))
    ground = GroundCheck()
    camera = replay.inputs.camera
    rows, columns = replay.inputs.calibration.shape
    heading = f"to the {camera.side}" if camera.looks_sideways else "along the street, so it will miss short spaces"
    print(f"{replay.inputs}\nthe camera is calibrated for {columns}x{rows} pixels, and looks {heading}")
    if replay.inputs.topics.labels:
        raise InputError("the check needs an image topic, not --labels-topic")
    replay.run(ground, stop=lambda: replay.frames >= FRAMES)
    if replay.problems[DARK] > replay.frames / 2:
        raise InputError(DARK)
    for problem, times in replay.problems.most_common(5):
        print(f"warning: {problem} ({times}x in {replay.frames} frames)")
    if arguments.grid:
        claim(arguments.grid, lambda path: path.suffix.lower() in SUFFIXES)
        write_picture(arguments.grid, ground.picture())
    given = ground.configured
    measured = ground.measured
    print(f"the mount gives the view:  {given}")
    print(f"the ground suggests:       {measured or 'nothing, for want of depth on the road'}")
    if measured and any(abs(a - b) > limit for a, b, limit in zip(given, measured, (DEGREES, DEGREES, METRES))):
        raise InputError("the mount does not fit the measured ground: correct it by the differences above")
    print(f"usable: {replay.frames} frames went through")
