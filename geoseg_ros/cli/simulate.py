"""Write a simulated drive: DIR/bag and DIR/truth.json."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from geoseg_ros.cli import within
from geoseg_ros.cli.options import add_street_options


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    street = parser.add_mutually_exclusive_group()
    street.add_argument("--length", metavar="METRES", type=within(float, 20, 100_000), default=200.0)
    street.add_argument("--layout", metavar="FILE", type=Path, help="a real street's layout, in place of a made-up one")
    parser.add_argument("--side", choices=["left", "right"], default="right")
    parser.add_argument("--weather", choices=["sun", "overcast", "rain", "dusk"], help="default: by the seed")
    parser.add_argument(
        "--labelled", metavar="N", type=within(int, 3, 10**5), help="write a labelled folder of N frames instead"
    )
    add_street_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.simulation.drive import Conditions, Drive
    from geoseg_ros.simulation.export import export_bag, export_labelled
    from geoseg_ros.simulation.layout import Layout

    conditions = Conditions(arguments.seed, arguments.side, arguments.mount, arguments.weather, arguments.rate)
    if arguments.layout:
        drive = Drive(Layout.load(arguments.layout), conditions)
    else:
        drive = Drive.random(arguments.length, conditions, arguments.bay_angle)
    if arguments.labelled:
        export_labelled(drive, arguments.labelled, arguments.output)
    else:
        export_bag(drive, arguments.output)
    truth = drive.truth()
    print(
        f"simulated {drive.street.length:.0f} m ({drive.weather_name}) with {truth['free_count']} free spaces "
        f"and {truth['parked_count']} parked vehicles in {arguments.output}"
    )
