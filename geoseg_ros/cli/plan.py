"""Check a configuration, and print as JSON what the launch files would start with it."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError

if TYPE_CHECKING:
    from geoseg_ros.bags.topics import Topics
    from geoseg_ros.config import Config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path, nargs="?", help="find the topics in this bag")
    parser.add_argument("--raw", action="store_true", help="without a bag: the camera's images are raw")
    parser.add_argument("--slot-log", help="in place of the config's; it is made if it is missing")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.config import ROS_OWN, read_parameters
    from geoseg_ros.messages.calibration import Calibration
    from geoseg_ros.steps.rectify import Rectify
    from geoseg_ros.steps.segment import parking_segmenter
    from geoseg_ros.survey.slot_log import SlotLog

    config, asked = bag_options(arguments, slot_log=arguments.slot_log)
    for load in (parking_segmenter, Calibration, Rectify):  # a node that refused one would start again and again
        load(config)
    in_file = read_parameters(arguments.config, arguments.namespace) if arguments.config else {}
    parameters = config.model_dump(exclude_none=True) | {k: v for k, v in in_file.items() if k.startswith(ROS_OWN)}
    if arguments.raw and config.image_kind == "rectified":
        raise InputError("the launch says that the images are raw, but image_kind says that they are rectified")
    raw = arguments.raw or config.image_kind == "raw"
    plan: dict[str, Any] = {"raw": raw, "from_motion": config.depth_from_motion(raw), "topics": {}}
    if arguments.bag:
        plan = _of_bag(arguments.bag, config, asked)
    if config.slot_log:  # last, so that a refused launch leaves no file
        SlotLog(Path(config.slot_log).expanduser()).close()
    print(json.dumps({"parameters": parameters} | plan))


def _of_bag(path: Path, config: "Config", asked: "Topics") -> dict[str, Any]:
    from geoseg_ros.bags.inputs import Inputs
    from geoseg_ros.bags.reader import Bag
    from geoseg_ros.bags.topics import COMPRESSED, DISPARITY, TRANSPORT

    inputs = Inputs(bag := Bag(path), config, asked)
    chosen = inputs.topics
    for topic in (chosen.picture, chosen.depth or ""):
        if bag.topics.get(topic) == COMPRESSED and not TRANSPORT.search(topic):
            raise InputError(f"the nodes hear a CompressedImage only on a topic that ends in /compressed: {topic}")
    topics = {
        "image_raw" if inputs.is_raw else "image": chosen.picture,
        "camera_info": chosen.info,
        "disparity" if bag.topics.get(chosen.depth or "") == DISPARITY else "depth": chosen.depth,
        "odom": chosen.odom,
        **_renamed_transforms(bag.topics, chosen.odom),
    }
    return {
        "raw": inputs.is_raw,
        "from_motion": inputs.from_motion,
        "topics": {role: "/" + topic.lstrip("/") for role, topic in topics.items() if topic},
        "fixed_frame": inputs.fixed_frame(bag),
    }


def _renamed_transforms(kinds: dict[str, str], odom: str | None) -> dict[str, str]:
    """A vehicle in a namespace may have them there. The nodes read one topic of each sort."""
    from geoseg_ros.messages.motion import TRANSFORMS

    topics = [topic for topic, kind in kinds.items() if kind == TRANSFORMS]
    topics.sort(key=lambda topic: (topic == odom, -len(topic)))
    best = {"tf_static" if topic.endswith("tf_static") else "tf": topic for topic in topics}
    return {role: topic for role, topic in best.items() if topic.lstrip("/") != role}
