"""Say whether a recording is usable: its topics, rates, stamps, calibration and mount."""

from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError, NoMountError

if TYPE_CHECKING:
    from geoseg_ros.bags.reader import Bag
    from geoseg_ros.replay.run import Replay

FRAMES = 600  # that go through the stages
METRES = 200.0  # from which the mount is measured
TOLERATED = (1.5, 1.5, 1.5, 0.1)  # degrees of yaw, pitch and roll, and metres of height, beyond two deviations
ANYWHERE = (1.5, 0.0, 1.3)  # stands in for an unknown position, on which the angles hardly depend


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("--grid", metavar="PNG", type=Path, help="write a frame with a metre grid on the ground")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.bags.reader import Bag
    from geoseg_ros.replay.run import Replay

    config, asked = bag_options(arguments)
    bag = Bag(arguments.bag)
    try:
        replay = Replay(bag, config, asked)
    except NoMountError:
        _suggest_mount(bag, arguments)
        raise
    _check_streams(replay)
    _check_frames(replay, arguments)
    _check_mount(replay, arguments)
    print(f"usable: {replay.frames} frames went through")


def _check_streams(replay: "Replay") -> None:
    from numpy import median

    from geoseg_ros.bags.survey import Survey

    topics = replay.inputs.topics
    survey = Survey(replay.bag, replay.inputs, replay.config)
    print(*survey.streams.values(), sep="\n")
    if topics.depth and survey.streams[topics.depth].stamps:
        print(f"depth is stamped {median(survey.depth_offsets()):+.3f} s from its picture")
    findings = list(survey.findings())
    for problem, cure, fatal in findings:
        print(f"{'problem' if fatal else 'warning'}: {problem}\n  cure: {cure}")
    if fatal_ones := [finding for finding in findings if finding.fatal]:
        raise InputError(f"the bag is not usable: {fatal_ones[0].problem}; {fatal_ones[0].cure}")


def _check_frames(replay: "Replay", arguments: Namespace) -> None:
    from geoseg_ros.files import claim
    from geoseg_ros.pictures import SUFFIXES, write_picture
    from geoseg_ros.replay.grid import Clearest
    from geoseg_ros.watch.faults import summary

    clearest = Clearest()
    camera = replay.inputs.camera
    rows, columns = replay.inputs.shape
    heading = f"to the {camera.side}" if camera.looks_sideways else "along the street, so it will miss short spaces"
    print(f"{replay.inputs}\nthe camera is calibrated for {columns}x{rows} pixels, and looks {heading}")
    if replay.inputs.topics.labels and arguments.grid:
        raise InputError("--grid needs an image topic, not --labels-topic")
    replay.run(clearest, stop=lambda: replay.frames >= FRAMES)
    for problem, times in replay.problems.most_common(5):
        print(f"warning: {problem} ({times}x in {replay.frames} frames)")
    if arguments.grid:
        claim(arguments.grid, lambda path: path.suffix.lower() in SUFFIXES)
        write_picture(arguments.grid, clearest.with_grid())
    faults = [fault for trip in replay.trips for fault in trip.faults]
    for line in summary(faults):
        print(f"warning: {line}")
    if replay.unsurveyed_share > 0.5:
        raise InputError(f"most of the drive gives no evidence: {max(faults, key=lambda fault: fault.unsurveyed)}")


def _check_mount(replay: "Replay", arguments: Namespace) -> None:
    from geoseg_ros.replay.calibrate import calibrate
    from geoseg_ros.watch.mount import change, difference

    try:
        result = calibrate(replay.bag, *bag_options(arguments), METRES)
    except InputError as error:
        print(f"the mount was not checked: {error}")
        return
    print(*result.lines(), sep="\n")
    if (other := replay.inputs.other_reading()) and result.prefers(result.given.turned(other[0])):
        raise InputError(f"the drive fits the other reading of the CameraInfo's R: set camera_frame to {other[1]}")
    if (abs(difference(result.given, result.found)) > TOLERATED + 2 * result.deviations).any():
        advice = change(result.given, result.found)
        raise InputError(f"the mount does not fit the drive: change it by {advice}, or run `geoseg calibrate`")


def _suggest_mount(bag: "Bag", arguments: Namespace) -> None:
    from geoseg_ros.replay.calibrate import calibrate, guessed_angles

    config, topics = bag_options(arguments, camera_position=ANYWHERE, camera_angles=guessed_angles(ANYWHERE))
    with suppress(InputError):  # the missing mount is the error to give
        found = calibrate(bag, config, topics, METRES).found
        angles = [round(angle, 1) for angle in found.angles]
        print(f"the drive suggests camera_angles: {angles}, at a height of {found.position[2]:.2f} m")
