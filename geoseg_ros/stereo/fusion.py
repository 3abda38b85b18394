"""The stereo stage: one moving camera's frames and poses in, the newest frame's depth out."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.stereo import belief
from geoseg_ros.stereo.attitude import Attitude
from geoseg_ros.stereo.epipolar import NEAREST_TO_EPIPOLE, Cylinder
from geoseg_ros.stereo.matching import DISPARITIES, match_padded

STANDING = 0.04  # metres of travel under which a frame is no new viewpoint
BASELINES = (0.4, 0.2, 0.12)  # metres, tried in turn
FORWARD = 4  # times those for a camera along the street, whose scene is far and gives little parallax
SHORTEST, LONGEST = 0.1, 2.0
MATCH_ERROR = 0.3  # pixels
CHANGED = 12  # grey levels by which a standing camera's pixel must change to lose its depth


class Keyframe(NamedTuple):
    grey: Array
    pose: Pose
    body: Array  # `base_link` in the world, 4x4, with the sway that the pictures showed


class StereoFusion:
    """Each frame is matched with one earlier frame, and the result is fused with all before it."""

    def __init__(self) -> None:
        self._setup: tuple[Camera, tuple[int, ...]] | None = None
        self._keyframes: deque[Keyframe] = deque(maxlen=16)
        self._belief = belief.empty((0, 0))
        self._turn = 0

    def __call__(self, image: Array, camera: Camera, pose: Pose) -> Array:
        """Metres along the optical axis, NaN where unknown. Pure black is taken for no picture."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        last = self._keyframes[-1] if self._keyframes else None
        if last is None or self._setup != (camera, grey.shape) or last.pose.distance(pose) > LONGEST:
            self._start(grey, camera, pose)
        elif last.pose.distance(pose) < STANDING:
            self._belief[_difference(grey, last.grey) > CHANGED] = 0
        else:
            self._advance(grey, camera, pose, last)
        return belief.depth(self._belief)

    def _start(self, grey: Array, camera: Camera, pose: Pose) -> None:
        self._setup, self._belief = (camera, grey.shape), belief.empty(grey.shape)
        rays = camera.rays(grey.shape)
        self._rays = (rays @ camera.rotation).astype(np.float32)
        self.attitude = Attitude(grey, camera, pose)
        self._mount = camera.mount
        self._keyframes.clear()
        self._keyframes.append(Keyframe(grey, pose, np.eye(4)))

    def _advance(self, grey: Array, camera: Camera, pose: Pose, last: Keyframe) -> None:
        expected = self._belief[..., belief.MEAN] * (self._belief[..., belief.SUPPORT] > 0)
        newest = Keyframe(grey, pose, self.attitude(grey, pose, expected))

        forward = camera.matrix @ self._between(last, newest)[:3]
        self._belief = belief.carried(self._belief, forward[:, :3] @ np.linalg.inv(camera.matrix), forward[:, 3].copy())
        self._turn += 1
        wanted = BASELINES[self._turn % len(BASELINES)] * (1 if camera.looks_sideways else FORWARD)
        partner = min(self._keyframes, key=lambda frame: abs(np.log(1e-6 + frame.pose.distance(pose) / wanted)))
        if partner.pose.distance(pose) >= SHORTEST:
            belief.fuse(self._belief, *self._measure(camera, newest, partner))
        self._keyframes.append(newest)

    def _between(self, source: Keyframe, target: Keyframe) -> Array:
        """Takes one frame's optical coordinates to the other's."""
        return np.linalg.solve(target.body @ self._mount, source.body @ self._mount)

    def _measure(self, camera: Camera, newest: Keyframe, partner: Keyframe) -> tuple[Array, Array]:
        """The inverse depth that one pair gives each pixel, negative if none, and its standard deviation."""
        motion = self._between(partner, newest)
        cylinder, metres = Cylinder(camera, self._rays, motion[:3, 3]), np.float32(np.linalg.norm(motion[:3, 3]))
        left = cylinder.unrolled(newest.grey, np.eye(3), DISPARITIES)
        right = cylinder.unrolled(partner.grey, motion[:3, :3], DISPARITIES)
        matches = match_padded(left, right, cv2.STEREO_SGBM_MODE_SGBM_3WAY)
        disparity = cv2.remap(matches, cylinder.columns, cylinder.rows, cv2.INTER_NEAREST)
        matched = cv2.remap(right, cylinder.columns - disparity + DISPARITIES, cylinder.rows, cv2.INTER_LINEAR)

        heights = cylinder.height(cylinder.columns - disparity)
        per_height = cylinder.radii / metres
        valid = (disparity > 0) & (disparity < DISPARITIES - 2) & (np.abs(cylinder.heights) < NEAREST_TO_EPIPOLE)
        valid &= cv2.erode(cv2.min(matched, newest.grey), np.ones((5, 5))) > 0
        inverse_depth = (cylinder.heights - heights) * per_height
        return np.where(valid, inverse_depth, np.float32(-1)), MATCH_ERROR * inverse_depth / np.maximum(disparity, 0.1)


def _difference(one: Array, other: Array) -> Array:
    """The mean absolute difference around each pixel, less what a change of exposure explains."""
    difference = cv2.subtract(one, other, dtype=cv2.CV_16S)
    return cv2.blur(cv2.convertScaleAbs(difference - cv2.blur(difference, (31, 31))), (5, 5))


def warm_up() -> None:
    """Compile or load every kernel now, so that the first real frame does not wait."""
    fusion, camera = StereoFusion(), Camera(30, 30, 32, 24, (0, 0, 1), aimed(1.5, 0))
    for x in (0, 0.3):
        fusion(np.zeros((48, 64, 3), np.uint8), camera, Pose(x))
