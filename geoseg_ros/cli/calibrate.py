"""Find the camera's mount and time offset from an ordinary drive, and write them as a parameter file."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from geoseg_ros.cli import within
from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError

HEADER = "# Written by `geoseg calibrate`"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument(
        "-o", "--output", metavar="YAML", type=Path, required=True, help="a PNG with a metre grid goes beside it"
    )
    parser.add_argument(
        "--position",
        metavar=("X", "Y", "Z"),
        nargs=3,
        type=within(float, -20, 20),
        help="where the camera sits in the base frame, in metres, if there is no mount yet",
    )
    parser.add_argument("--metres", type=within(float, 20, 5000), default=1000.0, help="to use (default: 1000)")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    import yaml

    from geoseg_ros.bags.reader import Bag
    from geoseg_ros.config import read_parameters
    from geoseg_ros.files import claim, validated, write_text
    from geoseg_ros.pictures import write_picture
    from geoseg_ros.replay.calibrate import calibrate, guessed_angles, mount_parameters

    output = arguments.output
    if output.is_dir() or output.suffix == ".png":
        raise InputError("-o names the parameter file, such as my.yaml; the picture goes beside it")
    picture = output.with_suffix(".png")
    claim(output, lambda path: path.read_bytes().startswith(HEADER.encode()))
    claim(picture, lambda _: output.exists())

    rough = read_parameters(arguments.config, arguments.namespace) if arguments.config else {}
    kept = {key: value for key, value in rough.items() if key not in ("camera_angles", "camera_orientation")}
    position = arguments.position or rough.get("camera_position")
    angles = None
    if position and kept == rough:
        angles = guessed_angles(validated(tuple[float, float, float], position, "camera_position"))
    config, topics = bag_options(arguments, camera_position=position, camera_angles=angles)

    result = calibrate(Bag(arguments.bag), config, topics, arguments.metres)
    if angles and not result.shows_angles:
        raise InputError("this drive does not show where the camera looks: " + "; ".join(result.lines()))
    offset = round(result.offset.seconds, 3) if result.offset else config.time_offset
    parameters = kept | mount_parameters(result.found) | {"time_offset": offset}
    comments = "".join(f"# {line}\n" for line in result.lines())
    body = yaml.safe_dump({"/**": {"ros__parameters": parameters}}, default_flow_style=None, sort_keys=False)
    write_text(output, f"{HEADER}, from {result.metres:.0f} m of driving.\n{comments}{body}")
    write_picture(picture, result.picture)
    print(*result.lines(), f"from {result.metres:.0f} m of driving; wrote {output} and {picture}", sep="\n")
