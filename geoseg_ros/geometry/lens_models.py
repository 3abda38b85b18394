"""Lens models. Each takes unit rays in optical axes, n x 3, to the image plane, in units of the focal length."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array


def off_axis(rays: Array) -> Array:
    return np.arctan2(np.hypot(rays[:, 0], rays[:, 1]), rays[:, 2])


def _pinhole(rays: Array, *coefficients: float) -> Array:
    ahead = np.maximum(rays, (-np.inf, -np.inf, 1e-3))
    return cv2.projectPoints(ahead, np.zeros(3), np.zeros(3), np.eye(3), np.array(coefficients or (0.0,) * 4))[0][:, 0]


def _at_radius(rays: Array, radius: Array) -> Array:
    return rays[:, :2] * (radius / np.maximum(np.hypot(rays[:, 0], rays[:, 1]), 1e-12))[:, None]


def _equidistant(rays: Array, *coefficients: float) -> Array:
    """Kannala and Brandt's. OpenCV's own function cannot go past 90 degrees."""
    angle = off_axis(rays)
    return _at_radius(rays, angle * np.polyval([*coefficients[::-1], 1], angle**2))


def _radial_polynomial(rays: Array, *coefficients: float) -> Array:
    """WoodScape's, divided by its first coefficient, which is the focal length."""
    return _at_radius(rays, np.polyval([*coefficients[::-1], 1, 0], off_axis(rays)))


def _field_of_view(rays: Array, width: float) -> Array:
    """Devernay and Faugeras's."""
    return _at_radius(rays, off_axis(rays * (1, 1, 0.5 / np.tan(width / 2))) / width) if width else _pinhole(rays)


def _omnidirectional(rays: Array, xi: float, *coefficients: float) -> Array:
    """Mei and Rives's: a pinhole that looks at the unit sphere from `xi` behind its centre."""
    return _pinhole(rays + np.array([0, 0, xi]), *coefficients)


def _extended_unified(rays: Array, alpha: float, beta: float) -> Array:
    """Khomutenko, Garcia and Martinet's."""
    x, y, z = rays.T
    return _pinhole(np.column_stack([x, y, alpha * np.sqrt(abs(beta) * (x**2 + y**2) + z**2) + (1 - alpha) * z]))


def _double_sphere(rays: Array, xi: float, alpha: float) -> Array:
    """Usenko, Demmel and Cremers's."""
    return _extended_unified(rays + np.array([0, 0, xi]), alpha, 1)


class Model(NamedTuple):
    project: Callable[..., Array]
    counts: tuple[int, ...]  # of coefficients that it can take
    widest: float = 100  # degrees off the axis to which it is trusted


PINHOLES = ("plumb_bob", "rational_polynomial")
OPENCV_COUNTS = (0, 4, 5, 8, 12, 14)  # drivers send any of them under either name
MODELS = {
    "plumb_bob": Model(_pinhole, OPENCV_COUNTS, 75),
    "rational_polynomial": Model(_pinhole, OPENCV_COUNTS, 80),
    "equidistant": Model(_equidistant, (0, 4)),
    "radial_poly": Model(_radial_polynomial, (3,)),
    "fov": Model(_field_of_view, (1,)),
    "omni": Model(_omnidirectional, (1, 5, 6)),
    "eucm": Model(_extended_unified, (2,)),
    "double_sphere": Model(_double_sphere, (2,)),
}
# What a CameraInfo or a file may call them. `omni` and `radial_poly` have no agreed order for a list of coefficients.
NAMES = (
    {name: name for name in MODELS if name not in ("omni", "radial_poly")}
    | dict.fromkeys(("radtan", "radial_tangential", "brown_conrady", "pinhole", "none"), "plumb_bob")
    | dict.fromkeys(("fisheye", "equi", "kannala_brandt", "kannala_brandt4"), "equidistant")
    | {"ds": "double_sphere"}
)
