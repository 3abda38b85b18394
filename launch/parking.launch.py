"""The segmentation and parking nodes for one camera."""

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from geoseg_ros.files import shipped
from launch import LaunchDescription

TOPICS = {
    "image": ("camera/image_rect", "the rectified image; its /compressed form is used too"),
    "camera_info": ("camera/camera_info", "its CameraInfo"),
    "disparity": ("camera/disparity", "its DisparityImage, if there is one"),
    "depth": ("camera/depth", "or its depth Image"),
    "odom": ("odom", "the vehicle's Odometry"),
}
OPTIONS = {
    "config": (str(shipped("config/parking.yaml")), "the parameter file"),
    "model": ("", "a model file or name, in place of the config's"),
    "side": ("", "left or right, in place of the config's"),
    "namespace": ("", "for the nodes and their topics"),
}


def nodes(context):
    given = context.launch_configurations
    overrides = {name: given[name] for name in ("model", "side") if given[name]}
    return [
        Node(
            package="geoseg_ros",
            executable=executable,
            namespace=given["namespace"],
            parameters=[given["config"], overrides],
            remappings=[(topic, given[name]) for name, (topic, _) in TOPICS.items()],
            output="screen",
        )
        for executable in ("segmentation_node", "parking_node")
    ]


def generate_launch_description():
    arguments = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in (TOPICS | OPTIONS).items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=nodes)])
