"""A real lens: where a ray lands in the raw image."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape, same_proportions

COEFFICIENTS = {"equidistant": (4,), "plumb_bob": (0, 4, 5), "rational_polynomial": (8, 12, 14)}
WIDEST = {"equidistant": np.radians(100), "plumb_bob": np.radians(75), "rational_polynomial": np.radians(80)}


@dataclass(frozen=True)
class Lens:
    camera: Camera  # the raw image's K, and the mount
    shape: Shape
    model: str
    distortion: tuple[float, ...]

    def __post_init__(self) -> None:
        if self.model not in COEFFICIENTS:
            raise InputError(f"the distortion model `{self.model}` is none of {', '.join(COEFFICIENTS)}")
        if len(self.distortion) not in COEFFICIENTS[self.model] or not np.isfinite(self.distortion).all():
            raise InputError(f"{self.model} takes {COEFFICIENTS[self.model][-1]} coefficients, not {self.distortion}")

    def resized(self, shape: Shape) -> "Lens":
        if not same_proportions(self.shape, shape):
            raise InputError(f"the calibration is for {self.shape[::-1]} pixels, but the image has {shape[::-1]}")
        return replace(self, camera=self.camera.resized(self.shape, shape), shape=shape)

    def pixels(self, rays: Array) -> Array:
        """Column and row for each of ... x 3 rays in `base_link` axes; NaN for those that the lens does not see."""
        optical = rays.reshape(-1, 3) @ self.camera.rotation
        pixels = self._distorted(optical) * (self.camera.fx, self.camera.fy) + (self.camera.cx, self.camera.cy)
        inside = ((pixels >= 0) & (pixels <= np.array(self.shape[::-1]) - 1)).all(axis=1)
        pixels[~inside | (_off_axis(optical) > self._widest_angle())] = np.nan
        return pixels.reshape(*rays.shape[:-1], 2)

    def _widest_angle(self) -> float:
        """The angle off the axis beyond which the polynomial folds back and shows ghosts."""
        angles = np.linspace(0, WIDEST[self.model], 400)
        radii = self._distorted(np.column_stack([np.sin(angles), 0 * angles, np.cos(angles)]))[:, 0]
        return angles[np.argmin(np.append(np.diff(radii) > 0, False))]

    def _distorted(self, optical: Array) -> Array:
        if self.model != "equidistant":
            ahead, still = np.maximum(optical, (-np.inf, -np.inf, 1e-3)), np.zeros(3)
            return cv2.projectPoints(ahead, still, still, np.eye(3), np.array(self.distortion or (0.0,) * 4))[0][:, 0]
        angle = _off_axis(optical)  # OpenCV's own function cannot go past 90 degrees
        radius = angle * np.polyval([*self.distortion[::-1], 1], angle**2)
        return optical[:, :2] * (radius / np.maximum(np.hypot(*optical[:, :2].T), 1e-12))[:, None]


def _off_axis(optical: Array) -> Array:
    return np.arctan2(np.hypot(*optical[:, :2].T), optical[:, 2])
