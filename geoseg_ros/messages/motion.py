"""The vehicle's poses in the plane, out of odometry, poses, transforms, or speed and yaw rate."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.transforms import WORLD, Frames, frame_of, matrix_of
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.trajectory import SLOWEST

ODOMETRY = "nav_msgs/msg/Odometry"
TRANSFORMS = "tf2_msgs/msg/TFMessage"
POSES = ("geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/PoseWithCovarianceStamped")
TWISTS = ("geometry_msgs/msg/TwistStamped", "geometry_msgs/msg/TwistWithCovarianceStamped")
MOTIONS = (ODOMETRY, TRANSFORMS, *POSES, *TWISTS)
STEEPEST = math.radians(20)  # of a street; if we lean further in the odometry's frame, that frame's z is not up
LOST = "the odometry is lost: its pose is not finite, or its quaternion is zero"


class Reckoned(NamedTuple):
    stamp: int
    pose: Pose
    velocity: Array  # forward, left and yaw rate


class Motion:
    """One source's messages in, whichever of `MOTIONS` they are. A frame may take `patience` to be linked to us."""

    def __init__(self, frames: Frames, patience: int = 0) -> None:
        self.frame_id = "odom"  # of the poses
        self.problem = ""
        self._frames = frames
        self._patience = patience
        self._unlinked_since: int | None = None
        self._followed: tuple[str, str] | None = None  # the link of /tf that is our motion
        self._levelling: Array | None = None
        self._has_position = False  # an Odometry has given one, so its twist is not needed
        self._reckoned: deque[Reckoned] = deque(maxlen=2)

    def poses(self, message: Message) -> list[tuple[int, Pose]]:
        """With their stamps."""
        if hasattr(message, "transforms"):
            return [(stamp_of(link), pose) for link in self._frames.add(message) if (pose := self._of_link(link))]
        stamp = stamp_of(message)
        if hasattr(message, "pose"):
            self.frame_id = message.header.frame_id or self.frame_id
            mount = self._mount(getattr(message, "child_frame_id", "").lstrip("/"), stamp)
            return [] if mount is None else [(stamp, self._of_pose(message, mount))]
        twist = getattr(message.twist, "twist", message.twist)
        in_world = bool(WORLD.search(frame_of(message)))
        if (mount := self._mount("" if in_world else frame_of(message), stamp)) is None:
            return []
        velocity = _velocity(twist, mount)
        if in_world and velocity[1]:  # east and north: only the speed is ours
            velocity[:2] = math.hypot(*velocity[:2]), 0
        return [(stamp, self._reckon(stamp, velocity, Pose()))]

    def _of_pose(self, message: Message, mount: Array) -> Pose:
        pose = getattr(message.pose, "pose", message.pose)
        matrix = matrix_of(pose.position, pose.orientation)
        self._has_position |= matrix is not None and bool(pose.position.x or pose.position.y)
        if hasattr(message, "twist") and not self._has_position:
            velocity = _velocity(message.twist.twist, mount)
            if self._reckoned or velocity.any():
                return self._reckon(
                    stamp_of(message), velocity, Pose() if matrix is None else self._ours(matrix, mount)
                )
        return self._ours(matrix, mount)

    def _of_link(self, link: Message) -> Pose | None:
        """If it joins the vehicle to a frame that is not on it. Of several such links, the first is followed."""
        ends = frame_of(link), link.child_frame_id.lstrip("/")
        parent, child = map(self._frames.pose_of, ends)
        inverted = parent is not None and bool(WORLD.search(ends[1]))
        if (parent is None) == (child is None) or (child is None and not inverted):
            self._followed = None if self._followed == ends else self._followed
            return None
        self._followed = self._followed or ends
        if self._followed != ends:
            return None
        self.frame_id = ends[inverted]
        matrix = matrix_of(link.transform.translation, link.transform.rotation)
        mount = parent if inverted else child
        assert mount is not None
        return self._ours(np.linalg.inv(matrix) if inverted and matrix is not None else matrix, mount)

    def _mount(self, frame: str, stamp: int) -> Array | None:
        """Of the frame whose motion is given. None while we wait for its link."""
        if (mount := self._frames.pose_of(frame) if frame else np.eye(4)) is not None:
            self.problem = ""
            return mount
        self._unlinked_since = self._unlinked_since or stamp
        if abs(stamp - self._unlinked_since) < self._patience:
            return None
        self.problem = (
            f"the odometry moves `{frame}`, which no fixed transform links to `{self._frames.base}`, so the two are "
            "taken to be one: publish that link, or set base_frame"
        )
        return np.eye(4)

    def _ours(self, matrix: Array | None, mount: Array) -> Pose:
        """The vehicle's pose, when the frame at `mount` has the pose `matrix`."""
        if matrix is None:
            raise InputError(LOST)
        vehicle = matrix @ np.linalg.inv(mount)
        if self._levelling is None:  # a sensor's odometry often starts in the sensor's own axes
            self._levelling = np.eye(4) if vehicle[2, 2] > math.cos(STEEPEST) else np.linalg.inv(vehicle)
        return Pose.of(self._levelling @ vehicle)

    def _reckon(self, stamp: int, velocity: Array, start: Pose) -> Pose:
        """From the nearer in time of the last two, so that one stray stamp costs no way."""
        if not np.isfinite(velocity).all():
            raise InputError("the odometry is lost: its twist is not finite")
        last = min(self._reckoned, key=lambda each: abs(stamp - each.stamp), default=Reckoned(stamp, start, velocity))
        gap = stamp - last.stamp
        if gap < -SLOWEST:  # a new drive
            pose = start
        elif gap > SLOWEST:  # by an unknown way, which breaks the course
            pose = last.pose
        else:
            pose = last.pose @ Pose.on_arc(*(last.velocity + velocity) / 2 * gap / SECOND)
        self._reckoned.append(Reckoned(stamp, pose, velocity))
        return pose


def _velocity(twist: Message, mount: Array) -> Array:
    """The vehicle's, out of the twist of the frame at `mount`."""
    linear, angular = (mount[:3, :3] @ (part.x, part.y, part.z) for part in (twist.linear, twist.angular))
    forward, left, _ = linear - np.cross(angular, mount[:3, 3])
    return np.array([forward, left, angular[2]])
