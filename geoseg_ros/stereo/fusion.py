"""The stereo stage: one moving camera's frames and poses in, the newest frame's depth out."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array, keep_freed_memory
from geoseg_ros.geometry.camera import Camera, Shape, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.stereo import belief
from geoseg_ros.stereo.attitude import Attitude
from geoseg_ros.stereo.epipolar import NEAREST_TO_EPIPOLE, Cylinder
from geoseg_ros.stereo.scale import Scale
from geoseg_ros.stereo.sweep import disparities

STANDING = 0.04  # metres of travel under which a frame is no new viewpoint
BASELINES = (0.4, 0.2, 0.12)  # metres, tried in turn
FORWARD = 4  # times those for a camera along the street, whose scene is far and gives little parallax
SHORTEST, LONGEST = 0.1, 2.0
NEAREST = 0.6  # metres from the camera's path that are searched, as far as `DISPARITIES` allows
DISPARITIES = 64
MATCH_ERROR = 0.3  # pixels
CHANGED = 12  # grey levels by which a standing camera's pixel must change to lose its depth


class Keyframe(NamedTuple):
    grey: Array  # as it is matched
    pose: Pose
    body: Array  # `base_link` in the world, 4x4, with the sway that the pictures showed


class StereoFusion:
    """Each frame is matched with one earlier frame, and the result is fused with all before it.

    A sideways view is matched with half its rows: a post or a vehicle's end needs every column, but is many rows high.
    """

    def __init__(self) -> None:
        self._setup: tuple[Camera, Shape] | None = None
        self._keyframes: deque[Keyframe] = deque(maxlen=16)
        self._turn = 0
        keep_freed_memory()

    def __call__(self, image: Array, camera: Camera, pose: Pose, may_end_leg: bool = True) -> Array:
        """Metres along the optical axis, NaN where unknown. Pure black is taken for no picture."""
        grey = cv2.cvtColor(image, cv2.COLOR_BGR2GRAY)
        squat = cv2.resize(grey, None, fx=1, fy=0.5) if camera.looks_sideways else grey
        metres = self._keyframes[-1].pose.distance(pose) if self._setup == (camera, grey.shape) else np.inf
        if metres > LONGEST:
            self._start(grey, squat, camera, pose)
        elif metres < STANDING:
            self._belief[:, _difference(squat, self._keyframes[-1].grey) > CHANGED] = 0
        else:
            expected = self._belief[belief.MEAN] * (self._belief[belief.SUPPORT] > 0)
            body = self.attitude(grey, pose, expected.repeat(round(len(grey) / len(squat)), axis=0), may_end_leg)
            self._advance(Keyframe(squat, pose, body))
        inverse_depth = belief.trusted(self._belief)
        self._scale.add(inverse_depth, metres)
        return cv2.divide(1 / self._scale.factor, cv2.resize(inverse_depth, grey.shape[::-1]))

    def _start(self, grey: Array, squat: Array, camera: Camera, pose: Pose) -> None:
        self.attitude = Attitude(grey, camera, pose)
        self._setup = camera, grey.shape
        self._camera = camera.resized(grey.shape, squat.shape)
        self._rays = (self._camera.rays(squat.shape) @ camera.rotation).astype(np.float32)
        self._belief = belief.empty(squat.shape)
        self._scale = Scale(self._camera, squat.shape)
        self._keyframes.clear()
        self._keyframes.append(Keyframe(squat, pose, np.eye(4)))

    def _advance(self, newest: Keyframe) -> None:
        camera = self._camera
        forward = camera.matrix @ self._between(self._keyframes[-1], newest)[:3]
        turn = forward[:, :3] @ camera.rotation.T @ camera.to_rays
        self._belief = belief.carried(self._belief, np.column_stack([turn, forward[:, 3]]).astype(np.float32))
        self._turn += 1
        wanted = BASELINES[self._turn % len(BASELINES)] * (1 if camera.looks_sideways else FORWARD)
        baselines = np.array([frame.pose.distance(newest.pose) for frame in self._keyframes])
        best = int(np.abs(np.log(1e-6 + baselines / wanted)).argmin())
        if baselines[best] >= SHORTEST:
            belief.fuse(self._belief, *self._measure(newest, self._keyframes[best]))
        self._keyframes.append(newest)

    def _between(self, source: Keyframe, target: Keyframe) -> Array:
        """Takes one frame's optical coordinates to the other's."""
        return np.linalg.solve(target.body @ self._camera.mount, source.body @ self._camera.mount)

    def _measure(self, newest: Keyframe, partner: Keyframe) -> tuple[Array, Array]:
        """The inverse depth that one pair gives each pixel, not above 0 if none, and its standard deviation."""
        motion = self._between(partner, newest)
        metres = np.float32(np.linalg.norm(motion[:3, 3]))
        cylinder = Cylinder(self._camera, self._rays, motion[:3, 3])
        count = min(DISPARITIES, 3 + int(cylinder.scale * metres / NEAREST))
        older = cylinder.unrolled(partner.grey, motion[:3, :3], count)
        matches = disparities(cylinder.unrolled(newest.grey, np.eye(3), 0), older)
        disparity = cv2.remap(matches, cylinder.rows, cylinder.columns, cv2.INTER_NEAREST)
        origins = cylinder.columns - disparity
        matched = cv2.remap(older, cylinder.rows, origins + count, cv2.INTER_NEAREST)

        valid = (disparity > 0) & (np.abs(cylinder.heights) < NEAREST_TO_EPIPOLE)
        valid &= cv2.erode(cv2.min(matched, newest.grey), np.ones((3, 5), np.uint8)) > 0
        inverse_depth = (cylinder.heights - cylinder.height(origins)) * cylinder.radii * valid / metres
        return inverse_depth, MATCH_ERROR * inverse_depth / disparity


def _difference(one: Array, other: Array) -> Array:
    """The mean absolute difference around each pixel, less what a change of exposure explains."""
    difference = cv2.subtract(one, other, dtype=cv2.CV_16S)
    return cv2.blur(cv2.convertScaleAbs(difference - cv2.blur(difference, (31, 15))), (5, 3))


def warm_up() -> None:
    """Compile or load every kernel now, so that the first real frame does not wait."""
    fusion, camera = StereoFusion(), Camera(30, 30, 32, 24, (0, 0, 1), aimed(1.5, 0))
    for x in (0, 0.3):
        fusion(np.zeros((48, 64, 3), np.uint8), camera, Pose(x))
