"""The body pitches and rolls, and planar odometry does not know. The pictures do."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.tracks import SHORTEST_LEG, WITNESSES, Picture, Tracks, follow

EXPECTED = math.radians(0.5)  # the size of a usual correction
TRACKING_ERROR = 0.15  # pixels
FLAT = 0.15  # the share of the camera's height under which a corner is followed as a part of the road


class Viewpoint(NamedTuple):
    picture: Picture
    pose: Pose
    body: Array  # `base_link` in that of the first picture, 4x4, with the sway


class Attitude:
    """Each picture is compared with a key picture, which it replaces once the two are a leg apart."""

    def __init__(self, grey: Array, camera: Camera, pose: Pose) -> None:
        self._leg: Tracks | None = None
        self._camera = camera
        self._key = Viewpoint(Picture(grey), pose, np.eye(4))
        self._nearness: Array | None = None  # of the key's corners

    def __call__(self, grey: Array, pose: Pose, inverse_depth: Array) -> Array:
        """The body at this picture. `inverse_depth` is that of the picture before, and not above 0 where unknown."""
        key, camera, picture = self._key, self._camera, Picture(grey)
        corners = key.picture.corners
        if self._nearness is None:
            known = inverse_depth[corners[:, 1], corners[:, 0]]
            self._nearness = np.where(known > 0, known, np.nan)
        heights = camera.position[2] + (corners @ camera.to_rays[2, :2] + camera.to_rays[2, 2]) / self._nearness
        step = key.pose.inverse @ pose
        tracks = follow(key.picture, picture, camera, step, ~(heights > FLAT * camera.position[2]), self._nearness)
        body = key.body @ _sway(camera, tracks, step).T @ step.matrix
        if math.hypot(step.x, step.y) >= SHORTEST_LEG:
            self._leg = tracks
            self._key = Viewpoint(picture, pose, body)
            self._nearness = None
        return body

    def take_leg(self) -> Tracks | None:
        """The tracks of the leg that has just ended, if one has."""
        leg, self._leg = self._leg, None
        return leg


def _sway(camera: Camera, tracks: Tracks, step: Pose) -> Array:
    """The roll and pitch, as a 4x4 matrix, that put the tracks on their epipolar lines, by robust least squares."""
    correction = np.eye(4)
    if len(tracks.starts) < WITNESSES:
        return correction
    rays, seen = (pixels @ camera.to_rays[:, :2].T + camera.to_rays[:, 2] for pixels in (tracks.starts, tracks.ends))
    motion = step.inverse.matrix
    eye = np.array(camera.position)

    def off_line(roll: float, pitch: float) -> Array:
        turn = motion[:3, :3] @ cv2.Rodrigues(np.array([roll, pitch, 0.0]))[0]
        x, y, z = turn @ eye + motion[:3, 3] - eye
        normals = rays @ (np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]]) @ turn).T
        return camera.fx * (normals * seen).sum(axis=1) / (np.linalg.norm(normals, axis=1) + 1e-12)

    errors = off_line(0, 0)
    slopes = np.column_stack([off_line(1e-4, 0) - errors, off_line(0, 1e-4) - errors]) / 1e-4
    correction[:3, :3] = cv2.Rodrigues(_fitted(errors, slopes))[0]
    return correction


@kernel
def _fitted(errors: Array, slopes: Array) -> Array:
    """The rotation vector that undoes the errors. With each round, a large one counts for less."""
    roll = pitch = 0.0
    for spread in (2.0, 1.0, 0.5, 0.25, TRACKING_ERROR):
        rr = pp = (TRACKING_ERROR / EXPECTED) ** 2
        rp = re = pe = 0.0
        for n, error in enumerate(errors):
            r, p = slopes[n, 0], slopes[n, 1]
            weight = 1 / (1 + ((error + r * roll + p * pitch) / spread) ** 2) ** 2
            rr += weight * r * r
            rp += weight * r * p
            pp += weight * p * p
            re += weight * r * error
            pe += weight * p * error
        roll = (rp * pe - pp * re) / (rr * pp - rp**2)
        pitch = (rp * re - rr * pe) / (rr * pp - rp**2)
    return np.array([roll, pitch, 0.0])
