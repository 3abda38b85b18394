"""What the parking stage is given for each frame, and the ground that it shows."""

from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.classes import ROAD
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.parking.constants import CELL, RANGE_ERROR, SIGHT, STEEPEST


class Margins(NamedTuple):
    """The shares by which empty kerb may come out too long."""

    mount: float = 0.0  # since the road is not where the camera's mount puts it
    odometry: float = 0.0  # if the odometry is to blame that the camera seems higher than it was said to be


NO_MARGINS = Margins()


class View(NamedTuple):
    labels: Array  # parking classes, 8 bits
    depth: Array | None  # float32 metres at the labels' size, NaN where unknown
    camera: Camera
    trust: float = 1.0  # from 0 to 1: a poor picture gives weaker evidence
    margins: Margins = NO_MARGINS

    @classmethod
    def of(
        cls, labels: Array, depth: Array | None, camera: Camera, trust: float = 1.0, margins: Margins = NO_MARGINS
    ) -> "View":
        """Depth that is nowhere known is no depth."""
        return cls(labels, None if depth is None or np.isnan(depth).all() else depth, camera, trust, margins)

    def ground(self) -> Array:
        """The 4x4 shear that puts z = 0 of `base_link` on the road as measured, so that body sway does not count."""
        shear, plane = np.eye(4), np.zeros(3)  # a, b, c of z = a x + b y + c
        if self.depth is not None:
            eye = np.array(self.camera.position)
            for tolerance in (1.0, 0.3):  # refitted to nearer points, and pulled a little towards z = 0
                normal = _road_moments(self.labels, self.depth, self.camera.to_rays, eye, plane, tolerance)
                plane = cv2.solve(normal[:, :3] + 4 * np.eye(3), normal[:, 3:])[1].ravel()
        if np.hypot(*plane[:2]) < STEEPEST:
            shear[2, [0, 1, 3]] = plane
        return shear


@kernel
def _road_moments(labels: Array, depth: Array, to_rays: Array, eye: Array, plane: Array, tolerance: float) -> Array:
    """The normal equations of z = a x + b y + c over the road points that lie near `plane`."""
    normal, step = np.zeros((3, 4)), max(1, int(np.sqrt(labels.size / 2000)))
    for v in range(0, labels.shape[0], step):
        for u in range(0, labels.shape[1], step):
            if labels[v, u] == ROAD and depth[v, u] < SIGHT:
                x = eye[0] + depth[v, u] * (to_rays[0, 0] * u + to_rays[0, 1] * v + to_rays[0, 2])
                y = eye[1] + depth[v, u] * (to_rays[1, 0] * u + to_rays[1, 1] * v + to_rays[1, 2])
                z = eye[2] + depth[v, u] * (to_rays[2, 0] * u + to_rays[2, 1] * v + to_rays[2, 2])
                if abs(z - plane[0] * x - plane[1] * y - plane[2]) < tolerance * (CELL + RANGE_ERROR * depth[v, u]):
                    terms = (x, y, 1.0, z)
                    for i in range(3):
                        for j in range(4):
                            normal[i, j] += terms[i] * terms[j]
    return normal
