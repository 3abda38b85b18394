"""What the launch files share.

`ros2 launch` runs on the system's Python, which lacks the nodes' libraries. So this file imports
only ROS, and asks the installed `geoseg plan` for the rest.
"""

import json
import re
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ament_index_python import get_package_prefix, get_package_share_directory
from launch.actions import DeclareLaunchArgument
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from rclpy.validate_topic_name import validate_topic_name

CONFIG = Path(get_package_share_directory("geoseg_ros")) / "config"
GEOSEG = str(Path(get_package_prefix("geoseg_ros")) / "lib/geoseg_ros/geoseg")
TRANSPORT = re.compile(r"/compressed(Depth)?$")  # the nodes add it themselves
TOPICS = {
    "image": ("camera/image_rect", "the rectified image; its /compressed form is used too"),
    "image_raw": ("camera/image_raw", "or, with raw:=true, the raw image"),
    "camera_info": ("camera/camera_info", "its CameraInfo"),
    "disparity": ("camera/disparity", "its DisparityImage, if there is one"),
    "depth": ("camera/depth", "or its depth Image; its /compressedDepth form is used too"),
    "odom": ("odom", "the vehicle's Odometry, PoseStamped or TwistStamped; without one, /tf is used"),
    "tf": ("/tf", "the transforms, if the vehicle has them under another name"),
    "tf_static": ("/tf_static", "the fixed ones, likewise"),
}
OPTIONS = {
    "config": (str(CONFIG / "parking.yaml"), "the parameter file"),
    "model": ("", "a model file or name, in place of the config's"),
    "side": ("", "left or right, in place of the config's"),
    "depth_source": ("", "auto, topic, motion or none, in place of the config's"),
    "slot_log": ("", "a file to append finished slots to, in place of the config's"),
    "namespace": ("", "for the nodes and their topics"),
    "rviz": ("false", "true opens RViz"),
}
Given = Mapping[str, str]


def declared(arguments: Mapping[str, tuple[str | None, str]]) -> list[DeclareLaunchArgument]:
    return [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in arguments.items()
    ]


def is_on(given: Given, name: str) -> bool:
    if given[name].lower() not in ("true", "1", "false", "0"):
        raise ValueError(f"{name} must be true or false, not `{given[name]}`")
    return given[name].lower() in ("true", "1")


def plan_for(given: Given, *arguments: str) -> dict[str, Any]:
    given = {**given, "config": str(Path(given["config"]).expanduser())}
    options = [f"--{n.replace('_', '-')}={given[n]}" for n in OPTIONS if given[n] and n != "rviz"]
    answer = subprocess.run([GEOSEG, "plan", *options, *arguments], capture_output=True, text=True)
    if answer.returncode:
        raise ValueError(answer.stderr.strip().splitlines()[-1])
    return json.loads(answer.stdout)


def nodes(given: Given, plan: Mapping[str, Any], named: Given) -> list[Node]:
    """`named` has the topics' names, by the keys of `TOPICS`."""
    topics = {topic: TRANSPORT.sub("", named[key]) for key, (topic, _) in TOPICS.items() if key in named}
    for name in topics.values():  # a node that refused one would start again and again
        validate_topic_name(name)
    stages = {"segmentation_node": topics, "parking_node": topics}
    if plan["raw"]:
        rectified = {f"camera/{n}": f"rectified/{n}" for n in ("image_rect", "camera_info", "disparity", "depth")}
        own = {f"camera/raw_{n}": topics.get(f"camera/{n}", f"camera/{n}") for n in ("disparity", "depth")}
        stages |= {"rectify_node": topics | own, "segmentation_node": topics | rectified}
    if plan["from_motion"]:
        stages["stereo_fusion_node"] = stages["segmentation_node"]
    values = plan["parameters"]
    # launch would read a text such as `2024` or `a: b` as YAML.
    parameters = {k: ParameterValue(v, value_type=str) if isinstance(v, str) else v for k, v in values.items()}
    common = {"namespace": given["namespace"], "output": "screen"}
    started = [
        Node(package="geoseg_ros", executable=name, parameters=[parameters], remappings=list(rules.items()),
             respawn=True, respawn_delay=0.5, **common)
        for name, rules in stages.items()
    ]  # fmt: skip
    if is_on(given, "rviz"):
        view = ["-d", str(CONFIG / "parking.rviz"), "-f", plan.get("fixed_frame") or given.get("fixed_frame", "odom")]
        started.append(Node(package="rviz2", executable="rviz2", arguments=view, **common))
    return started
