"""Starting and stopping rclpy, and making its messages."""

import array
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions

from geoseg_ros.errors import InputError
from geoseg_ros.files import shipped
from geoseg_ros.messages import Message
from geoseg_ros.messages.fields import Fields

PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
LARGE_PROFILE = "config/fastdds.xml"  # for those who send a camera's pictures
NODE_PROFILE = "config/fastdds_nodes.xml"


def latched(depth: int = 1) -> QoSProfile:
    return QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)


@contextmanager
def ros_session(arguments: list[str], profile: str = LARGE_PROFILE) -> Iterator[None]:
    """Ctrl-C ends the block quietly. `profile` gives way to any of the user's own."""
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)  # ROS from wheels, with nothing sourced
    given = [Path(os.environ[name]) for name in PROFILE_VARIABLES if name in os.environ]
    is_ours = all(path.is_file() and path.read_bytes() == shipped(LARGE_PROFILE).read_bytes() for path in given)
    if is_ours and not Path("DEFAULT_FASTRTPS_PROFILES.xml").exists():
        prefixes = os.environ["AMENT_PREFIX_PATH"].split(os.pathsep)
        renamed = any(Path(prefix, "lib/libfastdds.so").exists() for prefix in prefixes)  # and warns of the old name
        os.environ.update(dict.fromkeys(PROFILE_VARIABLES[renamed:], str(shipped(profile))))
    try:
        # rclpy's own handlers shut down from another thread, under a running callback.
        rclpy.init(args=arguments, signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS refused its arguments: {' '.join(str(error).split())}") from None
    try:
        yield
    except KeyboardInterrupt:
        pass
    finally:
        rclpy.shutdown()


def executor_of(node: Node) -> Any:
    """It calls back from one thread. The usual executor rebuilds its wait set in Python for every message."""
    try:
        from rclpy.experimental import EventsExecutor as Executor
    except ImportError:  # as on Humble
        from rclpy.executors import SingleThreadedExecutor as Executor
    (executor := Executor()).add_node(node)
    return executor


def every(node: Node, seconds: float, work: Callable[[], None]) -> Any:
    """A timer on the steady clock, which runs whether or not `/clock` does."""
    return node.create_timer(seconds, work, clock=Clock(clock_type=ClockType.STEADY_TIME))


def message_type(kind: str) -> Any:
    """The class of a name like `nav_msgs/msg/Odometry`, or None if its package is not installed."""
    module, _, name = kind.replace("/", ".").rpartition(".")
    try:
        return getattr(import_module(module), name, None)
    except ImportError:
        return None


def filled(message: Message, fields: Fields) -> Message:
    for name, value in fields.items():
        if isinstance(value, dict):
            filled(getattr(message, name), value)
        elif isinstance(value, np.ndarray) and isinstance(getattr(message, name), array.array):
            setattr(message, name, array.array(value.dtype.char, value.tobytes()))  # bytes would be checked one by one
        else:
            setattr(message, name, value)
    return message
