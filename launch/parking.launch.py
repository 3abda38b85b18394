"""The nodes for one camera on the vehicle."""

from launch.actions import OpaqueFunction

from geoseg_ros.launching import OPTIONS, TOPICS, declared, is_on, nodes, plan_for
from launch import LaunchDescription

OWN = {
    "raw": ("false", "true adds the rectification and the stereo fusion of a raw camera"),
    "fixed_frame": ("odom", "for RViz: the odometry's frame"),
}


def start(context):
    given = context.launch_configurations
    return nodes(given, plan_for(given, *["--raw"] * is_on(given, "raw")), given)


def generate_launch_description():
    return LaunchDescription([*declared(TOPICS | OWN | OPTIONS), OpaqueFunction(function=start)])
