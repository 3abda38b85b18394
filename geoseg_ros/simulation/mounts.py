"""Cameras as vehicles carry them."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Side, aimed
from geoseg_ros.geometry.lens import Lens


def mirror_camera(rng: Generator, side: Side) -> Lens:
    """A rectified view from a wing mirror, of a car's or a van's height."""
    sign = 1 if side == "left" else -1
    focal, height = rng.uniform(105, 150), rng.uniform(0.9, 1.4)
    heading, tilt, roll = sign * rng.uniform(82, 98), rng.uniform(10, 28), rng.uniform(-2, 2)
    orientation = aimed(*map(math.radians, (heading, tilt, roll)))
    return Lens(Camera(focal, focal, 159.5, 119.5, (2.0, sign * 1.0, height), orientation), (240, 320), "plumb_bob", ())


def front_camera(rng: Generator, side: Side) -> Lens:
    """A camera behind the windscreen or on the roof, which sees both sides."""
    focal, height, tilt = rng.uniform(230, 300), rng.uniform(1.3, 1.7), math.radians(rng.uniform(0, 5))
    return Lens(Camera(focal, focal, 239.5, 79.5, (1.3, 0.0, height), aimed(0, tilt)), (160, 480), "plumb_bob", ())


def roof_camera(rng: Generator, side: Side) -> Lens:
    """A level view 65 degrees wide, obliquely forward or back. It sees no ground within about 4 m."""
    sign = 1 if side == "left" else -1
    x, heading = [(1.55, 58), (1.0, 113)][rng.integers(2)]
    position, orientation = (x, sign * 0.5, rng.uniform(1.48, 1.58)), aimed(math.radians(sign * heading), 0)
    return Lens(Camera(314, 314, 199.5, 112, position, orientation), (225, 400), "plumb_bob", ())


def fisheye_camera(rng: Generator, side: Side, columns: int) -> Lens:
    """A raw mirror camera: steeply tilted, rolled, and not square to the street."""
    sign, rows = 1 if side == "left" else -1, columns * 5 // 8
    focal, position = columns * rng.uniform(0.26, 0.29), (2.0, sign * 1.0, rng.uniform(0.9, 1.4))
    angles = sign * rng.uniform(78, 102), rng.uniform(30, 48), rng.uniform(-12, 12)
    camera = Camera(focal, focal, columns / 2 + 3, rows / 2 - 2, position, aimed(*map(math.radians, angles)))
    return Lens(camera, (rows, columns), "equidistant", (rng.uniform(-0.02, 0.03), 0.002, 0.0, 0.0))


def rays_of(lens: Lens) -> Array:
    """Each pixel's ray in `base_link` axes: of one metre of depth for a pinhole, and of unit length for a fisheye."""
    rays = lens.camera.rays(lens.shape)
    if lens.model != "equidistant":
        return rays
    x, y, _ = np.moveaxis(rays @ lens.camera.rotation, 2, 0)
    angles, radius = np.linspace(0, 2.5, 2000), np.hypot(x, y) + 1e-12
    angle = np.interp(
        radius, angles * (1 + sum(k * angles ** (2 * n + 2) for n, k in enumerate(lens.distortion))), angles
    )
    return np.dstack([x / radius * np.sin(angle), y / radius * np.sin(angle), np.cos(angle)]) @ lens.camera.rotation.T


MOUNTS: dict[str, Callable[[Generator, Side], Lens]] = {
    "mirror": mirror_camera,
    "front": front_camera,
    "roof": roof_camera,
    "fisheye": partial(fisheye_camera, columns=1280),
    "small-fisheye": partial(fisheye_camera, columns=640),
}
