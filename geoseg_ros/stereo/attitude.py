"""The body pitches and rolls, and planar odometry does not know. The pictures do."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera

CORNERS = 120
EXPECTED = np.radians(0.5)  # the size of a usual correction
TRACKING_ERROR = 0.15  # pixels


def sway(camera: Camera, first: Array, second: Array, motion: Array, inverse_depth: Array) -> Array:
    """The rotation of the body, as a 4x4 matrix, that is missing from `motion` (the first `base_link` to the second).

    Corners are tracked from where `inverse_depth` expects them, and the roll and pitch that put
    them on their epipolar lines are found by robust least squares.
    """
    correction = np.eye(4)
    corners = cv2.goodFeaturesToTrack(cv2.pyrDown(first), CORNERS, 0.002, 6)
    if corners is None or len(corners) < 12:
        return correction
    points = 2 * corners[:, 0]
    to_rays, eye = camera.to_rays, np.array(camera.position)
    rays = np.column_stack([points, np.ones(len(points))]) @ to_rays.T
    nearness = inverse_depth[points[:, 1].astype(int), points[:, 0].astype(int), None]
    expected = np.hstack([rays + nearness * eye, nearness]) @ (camera.projection @ motion).T
    guess = (expected[:, :2] / np.maximum(expected[:, 2:], 0.1)).astype(np.float32)
    found, ok, _ = cv2.calcOpticalFlowPyrLK(
        first, second, points, guess, winSize=(11, 11), maxLevel=2, flags=cv2.OPTFLOW_USE_INITIAL_FLOW
    )
    rays, seen = rays[ok[:, 0] > 0], np.column_stack([found, np.ones(len(found))])[ok[:, 0] > 0] @ to_rays.T
    if len(rays) < 12:
        return correction

    def off_line(angles: Array) -> Array:
        turn = motion[:3, :3] @ cv2.Rodrigues(np.append(angles, 0))[0]
        normals = np.cross(turn @ eye + motion[:3, 3] - eye, rays @ turn.T)
        return camera.fx * (normals * seen).sum(axis=1) / (np.linalg.norm(normals, axis=1) + 1e-12)

    errors, angles = off_line(np.zeros(2)), np.zeros(2)
    slopes = np.column_stack([(off_line(step) - errors) / 1e-4 for step in 1e-4 * np.eye(2)])
    for spread in (2.0, 1.0, 0.5, 0.25, TRACKING_ERROR):
        weighted = slopes.T / (1 + ((errors + slopes @ angles) / spread) ** 2) ** 2 / TRACKING_ERROR**2
        angles = -np.linalg.solve(weighted @ slopes + np.eye(2) / EXPECTED**2, weighted @ errors)
    correction[:3, :3] = cv2.Rodrigues(np.append(angles, 0))[0]
    return correction
