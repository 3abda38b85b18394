"""Arguments that several commands share."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoseg_ros.cli import within

if TYPE_CHECKING:
    from geoseg_ros.bags.topics import Topics
    from geoseg_ros.config import Config

ROLES = {
    "image": "the camera's Image or CompressedImage",
    "labels": "another segmenter's parking classes (mono8), in place of an image",
    "info": "the CameraInfo",
    "depth": "a DisparityImage, or a depth image, plain or compressed",
    "odom": "an Odometry, a PoseStamped, a TwistStamped, or /tf",
    "fix": "a NavSatFix, for slots.geojson",
}


def add_bag_options(parser: ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, help="a ROS parameter file, as for the nodes")
    parser.add_argument(
        "--namespace", default="", help="whose sections of that file to read; `replay` takes left,right"
    )
    parser.add_argument("--model", help="a model file or name (default: parking)")
    parser.add_argument("--side", choices=["left", "right"], help="default: where the camera looks")
    parser.add_argument("--depth-source", choices=["auto", "topic", "motion", "none"], help="default: auto")
    group = parser.add_argument_group("topics (found in the bag unless given)")
    for role, meaning in ROLES.items():
        group.add_argument(f"--{role}-topic", metavar="TOPIC", help=meaning)


def bag_options(arguments: Namespace, **overrides: Any) -> tuple["Config", "Topics"]:
    from geoseg_ros.bags.topics import Topics
    from geoseg_ros.config import Config

    overrides |= {name: getattr(arguments, name) for name in ("model", "side", "depth_source")}
    config = Config.load(arguments.config, arguments.namespace, **overrides)
    return config, Topics(**{role: getattr(arguments, f"{role}_topic") for role in ROLES})


def add_street_options(parser: ArgumentParser) -> None:
    parser.add_argument("--seed", type=within(int, 0, 2**31), default=0)
    parser.add_argument("--mount", choices=["mirror", "front", "roof", "fisheye", "small-fisheye"], default="mirror")
    parser.add_argument(
        "--raw", dest="mount", action="store_const", const="fisheye", help="the same as --mount fisheye"
    )
    parser.add_argument("--rate", type=within(float, 1, 120), default=15.0, help="frames a second (default: 15)")
    parser.add_argument("--bay-angle", type=within(float, 30, 150), default=0.0, help="degrees; default: parallel")
