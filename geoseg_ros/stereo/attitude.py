"""The body pitches, rolls and slips, and planar odometry does not know. The pictures do."""

import math
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.rotation import about
from geoseg_ros.geometry.tracks import SHORTEST_LEG, WITNESSES, Picture, Tracks, follow

SWAY = math.radians(0.5)  # a usual roll or pitch between two pictures
SLIP = 0.03  # and the share of the way by which the odometry is usually off, sideways or upwards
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

    def __call__(self, grey: Array, pose: Pose, inverse_depth: Array, may_end_leg: bool = True) -> Array:
        """The body at this picture. `inverse_depth` is that of the picture before, and not above 0 where unknown."""
        key, camera, picture = self._key, self._camera, Picture(grey)
        corners = key.picture.corners
        if self._nearness is None:
            known = inverse_depth[corners[:, 1], corners[:, 0]]
            self._nearness = np.where(known > 0, known, np.nan)
        heights = camera.position[2] + (corners @ camera.to_rays[2, :2] + camera.to_rays[2, 2]) / self._nearness
        step = key.pose.inverse @ pose
        tracks = follow(key.picture, picture, camera, step, ~(heights > FLAT * camera.position[2]), self._nearness)
        body = key.body @ _refined(camera, tracks, step)
        if may_end_leg and math.hypot(step.x, step.y) >= SHORTEST_LEG:
            self._leg = tracks
            self._key = Viewpoint(picture, pose, body)
            self._nearness = None
        return body

    def take_leg(self) -> Tracks | None:
        """The tracks of the leg that has just ended, if one has."""
        leg, self._leg = self._leg, None
        return leg


def _refined(camera: Camera, tracks: Tracks, step: Pose) -> Array:
    """The step as a 4x4 matrix, with the roll, pitch and slip that put the tracks on their epipolar lines."""
    if len(tracks.starts) < WITNESSES:
        return step.matrix
    rays, seen = (pixels @ camera.to_rays[:, :2].T + camera.to_rays[:, 2] for pixels in (tracks.starts, tracks.ends))
    eye = np.array(camera.position)
    planar = step.matrix
    slip = SLIP * math.hypot(step.x, step.y)

    def moved(values: Array) -> Array:
        """The values are in units of what is usual."""
        roll, pitch, left, up = values.tolist()
        sway = np.eye(4)
        sway[:3, :3] = about((SWAY * roll, SWAY * pitch, 0))
        sway[1:3, 3] = slip * left, slip * up
        return sway @ planar

    def off_line(values: Array) -> Array:
        motion = moved(values)
        x, y, z = (motion[:3, :3] @ eye + motion[:3, 3] - eye).tolist()
        normals = rays @ (np.array([[0, z, -y], [-z, 0, x], [y, -x, 0]]) @ motion[:3, :3])
        sines = np.einsum("ij,ij->i", normals, seen) / np.sqrt(np.einsum("ij,ij->i", normals, normals) + 1e-24)
        return camera.fx * sines

    values = np.zeros(4)
    errors = off_line(values)
    slopes = np.array([off_line(nudge) - errors for nudge in 0.01 * np.eye(4)]) / 0.01
    prior = TRACKING_ERROR**2 * np.eye(4)
    for spread in (2.0, 1.0, 0.5, 0.25, TRACKING_ERROR):  # with each round, a large error counts for less
        weighted = slopes / (1 + ((errors + values @ slopes) / spread) ** 2) ** 2
        values = -np.linalg.solve(weighted @ slopes.T + prior, weighted @ errors)
    return moved(values)
