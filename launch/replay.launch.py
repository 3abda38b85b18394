"""The nodes on a recording, which plays once they are ready."""

from pathlib import Path

from launch.actions import ExecuteProcess, OpaqueFunction, Shutdown

from geoseg_ros.launching import GEOSEG, OPTIONS, declared, is_on, nodes, plan_for
from launch import LaunchDescription

ROLES = {"image": "image", "camera_info": "info", "depth": "depth", "odom": "odom"}  # and their names in `geoseg plan`
UNRECORDED = {"disparity": "stereo_fusion/disparity", "depth": "unused/depth"}  # so that only the chosen depth is heard
OWN = {
    "bag": (None, "a bag's folder or file"),
    "rate": ("1", "1 is real time"),
    "loop": ("false", "true plays it again and again"),
    "exit": ("false", "true ends the nodes when the bag ends"),
    "image": ("", "the rectified or raw image; by default it is found in the bag"),
    "camera_info": ("", "its CameraInfo, likewise"),
    "depth": ("", "its DisparityImage or depth Image, likewise"),
    "odom": ("", "the odometry, likewise"),
}


def start(context):
    given = context.launch_configurations
    bag = str(Path(given["bag"]).expanduser())
    plan = plan_for(given, bag, *(f"--{role}-topic={given[name]}" for name, role in ROLES.items() if given[name]))
    play = [GEOSEG, "play", bag, "--skip-outputs", "--wait=180", f"--rate={given['rate']}"]
    then = [Shutdown(reason="the bag has ended")] * is_on(given, "exit")

    def on_exit(event, context):
        if event.returncode and not context.is_shutdown:  # only an exception makes the launch itself fail
            raise RuntimeError("the bag could not be played")
        return then

    player = ExecuteProcess(cmd=play + ["--loop"] * is_on(given, "loop"), output="screen", on_exit=on_exit)
    return [*nodes(given, plan, UNRECORDED | plan["topics"]), player]


def generate_launch_description():
    return LaunchDescription([*declared(OWN | OPTIONS), OpaqueFunction(function=start)])
