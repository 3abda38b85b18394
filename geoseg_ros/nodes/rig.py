"""The nodes as processes on this machine alone, for the demo and the tests."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import rclpy
from std_msgs.msg import UInt32

from geoseg_ros.bags.reader import Bag
from geoseg_ros.errors import InputError
from geoseg_ros.nodes.player import Player
from geoseg_ros.nodes.runtime import latched, ros_session

NODES: dict[str, list[str]] = {"segmentation_node": [], "parking_node": []}  # and their remappings
STARTUP = 180.0  # seconds, which leaves time for a first compilation


def keep_to_this_machine() -> None:
    """For this process and its children: discovery on localhost only, in a domain of their own."""
    os.environ.pop("ROS_STATIC_PEERS", None)
    os.environ.pop("ROS_DISCOVERY_SERVER", None)
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(60 + os.getpid() % 40))
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"


@contextmanager
def node_process(name: str, parameters: dict[str, Any], *remappings: str) -> Iterator["subprocess.Popen[bytes]"]:
    values = [f"{key}:={list(map(float, v)) if isinstance(v, tuple) else v}" for key, v in parameters.items()]
    command = [sys.executable, "-m", "geoseg_ros.nodes.start", name, "--ros-args"]
    command += [word for rule in remappings for word in ("-r", rule)]
    with subprocess.Popen(command + [word for value in values for word in ("-p", value)]) as process:
        try:
            yield process
        finally:
            process.send_signal(signal.SIGINT)


def count_live(bag: Bag, parameters: dict[str, Any], nodes: dict[str, list[str]] = NODES) -> tuple[int, int]:
    """Play the bag to the nodes, and return their last free and parked counts."""
    keep_to_this_machine()
    counts: dict[str, int] = {}
    with ros_session([]), ExitStack() as stack:
        processes = [stack.enter_context(node_process(name, parameters, *rules)) for name, rules in nodes.items()]
        player = Player(bag)
        player.wait_for_nodes(STARTUP, lambda: all(process.poll() is None for process in processes))
        player.play(1.0)
        for kind in ("free", "parked"):
            player.create_subscription(
                UInt32, f"parking/{kind}_count", lambda m, k=kind: counts.update({k: m.data}), latched()
            )
        deadline = time.monotonic() + 10
        while len(counts) < 2 and time.monotonic() < deadline:
            rclpy.spin_once(player, timeout_sec=0.1)
    if len(counts) < 2:
        raise InputError("the parking node gave no counts")
    return counts["free"], counts["parked"]
