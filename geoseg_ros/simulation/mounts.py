"""Cameras as vehicles carry them."""

import math

from numpy.random import Generator

from geoseg_ros.geometry.camera import Camera, Shape, Side, aimed


def mirror_camera(rng: Generator, side: Side) -> tuple[Camera, Shape]:
    """A rectified view from a wing mirror, of a car's or a van's height."""
    sign = 1 if side == "left" else -1
    focal, height = rng.uniform(105, 150), rng.uniform(0.9, 1.4)
    heading, tilt, roll = sign * rng.uniform(82, 98), rng.uniform(10, 28), rng.uniform(-2, 2)
    orientation = aimed(*map(math.radians, (heading, tilt, roll)))
    return Camera(focal, focal, 159.5, 119.5, (2.0, sign * 1.0, height), orientation), (240, 320)


def front_camera(rng: Generator, side: Side) -> tuple[Camera, Shape]:
    """A camera behind the windscreen or on the roof, which sees both sides."""
    focal, height, tilt = rng.uniform(230, 300), rng.uniform(1.3, 1.7), math.radians(rng.uniform(0, 5))
    return Camera(focal, focal, 239.5, 79.5, (1.3, 0.0, height), aimed(0, tilt)), (160, 480)


MOUNTS = {"mirror": mirror_camera, "front": front_camera}
