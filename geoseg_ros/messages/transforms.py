"""Which frames are fixed to the vehicle, and where, out of /tf_static and /tf."""

import math
import re

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry import rotation
from geoseg_ros.geometry.pose import FURTHEST, Pose
from geoseg_ros.messages import Message

WORLD = re.compile(r"(^|/)(odom|map|earth|world|utm)[^/]*$")  # frames that do not ride with us, as in REP 105
PLAY_METRES = 0.3  # by which a link on /tf may change and be fixed still, as a body is on its springs
PLAY_RADIANS = math.radians(10)


def frame_of(message: Message) -> str:
    return message.header.frame_id.lstrip("/")


def matrix_of(place: Message, turn: Message) -> Array | None:
    """The 4x4 transform. None if it is not finite, or its quaternion is zero."""
    quaternion = turn.x, turn.y, turn.z, turn.w
    if not (0.9 < math.hypot(*quaternion) < 1.1 and math.hypot(place.x, place.y, place.z) < FURTHEST):
        return None
    matrix = np.eye(4)
    matrix[:3, :3] = rotation.matrix_of(quaternion)
    matrix[:3, 3] = place.x, place.y, place.z
    return matrix


class Frames:
    """The vehicle's frame is `base`, lowered onto the ground if a `base_footprint` shows where that is (REP 120)."""

    def __init__(self, base: str) -> None:
        self.base = base.lstrip("/")
        self.changes = 0  # for caches
        self._footprint = re.sub(r"base_link$", "base_footprint", self.base)
        self._parents: dict[str, tuple[str, Array]] = {}
        self._firsts: dict[tuple[str, str], Array | None] = {}  # of the links on /tf; None once they have moved
        self._poses: dict[str, Array | None] = {}

    def add_static(self, message: Message) -> None:
        for link in message.transforms:
            if (matrix := matrix_of(link.transform.translation, link.transform.rotation)) is not None:
                self._parents[link.child_frame_id.lstrip("/")] = frame_of(link), matrix
                self._changed()

    def add(self, message: Message) -> list[Message]:
        """From /tf, where a link counts as fixed until it moves. Gives those that move."""
        return [link for link in message.transforms if self._moves(link)]

    def pose_of(self, frame: str) -> Array | None:
        """In the vehicle's frame. None unless fixed links join the two."""
        if frame not in self._poses:
            self._poses[frame] = self._looked_up(frame)
        return self._poses[frame]

    def fixed(self) -> list[Array]:
        """The poses of all the frames that ride with us."""
        frames = {*self._parents, *(parent for parent, _ in self._parents.values())}
        return [pose for frame in frames if (pose := self.pose_of(frame)) is not None]

    def _moves(self, link: Message) -> bool:
        parent = frame_of(link)
        child = link.child_frame_id.lstrip("/")
        if WORLD.search(parent) or WORLD.search(child) or self._firsts.get((parent, child), True) is None:
            return True
        if (matrix := matrix_of(link.transform.translation, link.transform.rotation)) is None:
            return False
        first = self._firsts.setdefault((parent, child), matrix)
        assert first is not None
        if child not in self._parents:
            self._parents[child] = parent, first
            self._changed()
        cosine = (np.sum(first[:3, :3] * matrix[:3, :3]) - 1) / 2
        if math.dist(first[:3, 3], matrix[:3, 3]) < PLAY_METRES and cosine > math.cos(PLAY_RADIANS):
            return False
        self._firsts[parent, child] = None
        if self._parents[child][1] is first:
            del self._parents[child]
            self._changed()
        return True

    def _changed(self) -> None:
        self._poses.clear()
        self.changes += 1

    def _looked_up(self, frame: str) -> Array | None:
        root, pose = self._from_root(frame)
        base_root, base = self._from_root(self.base)
        ground_root, ground = self._from_root(self._footprint)
        if root == base_root == ground_root:
            return np.linalg.solve(ground @ Pose.of(np.linalg.solve(ground, base)).matrix, pose)
        if root in (base_root, ground_root):
            return np.linalg.solve(base if root == base_root else ground, pose)
        return None

    def _from_root(self, frame: str) -> tuple[str, Array]:
        pose = np.eye(4)
        for _ in self._parents:  # a bound, since frames may wrongly form a loop
            if frame in self._parents:
                frame, link = self._parents[frame]
                pose = link @ pose
        return frame, pose
