"""The nodes for one camera."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from geoseg_ros.config import Config
from geoseg_ros.files import shipped
from launch import LaunchDescription

TOPICS = {
    "image": ("camera/image_rect", "the rectified image; its /compressed form is used too"),
    "image_raw": ("camera/image_raw", "or, with raw:=true, the raw image"),
    "camera_info": ("camera/camera_info", "its CameraInfo"),
    "disparity": ("camera/disparity", "its DisparityImage, if there is one"),
    "depth": ("camera/depth", "or its depth Image"),
    "odom": ("odom", "the vehicle's Odometry"),
}
OPTIONS = {
    "config": (str(shipped("config/parking.yaml")), "the parameter file"),
    "model": ("", "a model file or name, in place of the config's"),
    "side": ("", "left or right, in place of the config's"),
    "raw": ("false", "true adds the rectification and the stereo fusion of a raw camera"),
    "depth_source": ("", "auto, topic, motion or none, in place of the config's"),
    "namespace": ("", "for the nodes and their topics"),
}


def nodes(context):
    given = context.launch_configurations
    overrides = {name: given[name] for name in ("model", "side", "depth_source") if given[name]}
    config, raw = Config.load(Path(given["config"]), **overrides), given["raw"].lower() == "true"
    topics = {topic: given[name] for name, (topic, _) in TOPICS.items()}
    stages = {"segmentation_node": topics, "parking_node": topics}
    if raw:
        rectified = {
            f"camera/{name}": f"rectified/{name}" for name in ("image_rect", "camera_info", "disparity", "depth")
        }
        stages |= {"rectify_node": topics, "segmentation_node": topics | rectified}
    if config.depth_source == "motion" or (raw and config.depth_source == "auto"):
        stages["stereo_fusion_node"] = stages["segmentation_node"]
    return [
        Node(
            package="geoseg_ros",
            executable=executable,
            namespace=given["namespace"],
            parameters=[given["config"], overrides],
            remappings=list(remappings.items()),
            output="screen",
        )
        for executable, remappings in stages.items()
    ]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in (TOPICS | OPTIONS).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
