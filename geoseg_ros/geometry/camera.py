"""A rectified pinhole camera and where it sits on the vehicle."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Literal

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.rotation import Quaternion, about, matrix_of, quaternion_of

Side = Literal["left", "right"]
Vector = tuple[float, float, float]
Shape = tuple[int, int]  # rows, columns

AHEAD = math.radians(30)  # a camera this close to the direction of travel has no side of its own
FORWARD = matrix_of([-0.5, 0.5, -0.5, 0.5])  # an optical frame that looks ahead


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, and the optical frame's pose in `base_link`, whose origin is on the ground."""

    fx: float
    fy: float
    cx: float
    cy: float
    position: Vector
    orientation: Quaternion

    def __post_init__(self) -> None:
        for name in ("fx", "fy", "cx", "cy"):  # an integer would make the kernels compile again
            object.__setattr__(self, name, float(getattr(self, name)))
        for name, length in (("position", 3), ("orientation", 4)):
            values = tuple(map(float, getattr(self, name)))
            if len(values) != length or not all(map(math.isfinite, values)):
                raise InputError(f"the camera's {name} must be {length} finite numbers, not {values}")
            object.__setattr__(self, name, values)
        if not (self.fx > 0 and self.fy > 0 and math.isfinite(self.fx + self.fy + self.cx + self.cy)):
            raise InputError(f"the camera is not calibrated: fx={self.fx}, fy={self.fy}")
        if abs(math.hypot(*self.orientation) - 1) > 0.05:
            raise InputError(f"the camera's orientation {self.orientation} is not a unit quaternion")

    @cached_property
    def rotation(self) -> Array:
        """Takes optical axes to `base_link` axes."""
        return matrix_of(self.orientation)

    @cached_property
    def matrix(self) -> Array:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1.0]])

    @cached_property
    def mount(self) -> Array:
        """The 4x4 transform that takes optical coordinates to `base_link`."""
        return np.vstack([np.column_stack([self.rotation, self.position]), [0, 0, 0, 1]])

    @cached_property
    def to_rays(self) -> Array:
        """Takes a pixel (u, v, 1) to its ray in `base_link` axes, scaled to one metre of depth."""
        return self.rotation @ np.linalg.inv(self.matrix)

    @cached_property
    def projection(self) -> Array:
        """The 3x4 matrix that takes a point in `base_link` to (u z, v z, z)."""
        return self.matrix @ self.rotation.T @ np.column_stack([np.eye(3), -np.array(self.position)])

    @property
    def heading(self) -> float:
        """Where the optical axis points, anticlockwise from the direction of travel."""
        return math.atan2(self.rotation[1, 2], self.rotation[0, 2])

    @property
    def angles(self) -> Vector:
        """Yaw, pitch and roll in degrees: what `aimed` takes in radians."""
        right, down, ahead = self.rotation.T
        tilt = math.atan2(-ahead[2], math.hypot(*ahead[:2]))
        level = about((0, 0, self.heading))[:, 1]  # across the heading, to the left
        roll = math.atan2(down @ level, -right @ level)
        return math.degrees(self.heading), math.degrees(tilt), math.degrees(roll)

    @property
    def looks_sideways(self) -> bool:
        return AHEAD < abs(self.heading) < math.pi - AHEAD

    @property
    def side(self) -> Side:
        """The side of the street that the camera watches; right if it looks along the street."""
        return "left" if self.looks_sideways and self.heading > 0 else "right"

    def resized(self, old: Shape, new: Shape) -> "Camera":
        """The same camera for an image resized from `old` to `new`."""
        return self if old == new else _resized(self, new[1] / old[1], new[0] / old[0])

    def turned(self, rotation: Array) -> "Camera":
        """A camera in the same place whose optical axes `rotation` takes to this one's."""
        return replace(self, orientation=quaternion_of(self.rotation @ rotation))

    def mirrored(self, shape: Shape) -> "Camera":
        """The camera whose picture of the mirrored world is this one's, flipped left to right."""
        rotation = np.diag([1, -1, 1]) @ self.rotation @ np.diag([-1, 1, 1])
        return replace(self, cx=shape[1] - 1 - self.cx, orientation=quaternion_of(rotation))

    def rays(self, shape: Shape) -> Array:
        """Each pixel's ray in `base_link` axes, scaled to one metre of depth: rows x columns x 3."""
        u, v = np.meshgrid(np.arange(shape[1]), np.arange(shape[0]))
        return np.dstack([u, v, np.ones(shape)]) @ self.to_rays.T

    def check_mount(self) -> None:
        """Refuse a pose from which no camera could watch the kerb."""
        if not 0.2 <= self.position[2] <= 5:
            raise InputError(
                f"the camera's mount is {self.position[2]:g} m above the ground; "
                "give it in metres, in a base frame whose origin is on the ground"
            )
        if self.rotation[2, 2] > 0.5:
            raise InputError(
                "the camera's mount looks at the sky; give the pose of the optical frame "
                "(z along the view, y down), not of the camera's body frame"
            )


@lru_cache(maxsize=8)
def _resized(camera: Camera, x: float, y: float) -> Camera:
    cx, cy = (camera.cx + 0.5) * x - 0.5, (camera.cy + 0.5) * y - 0.5
    return replace(camera, fx=camera.fx * x, fy=camera.fy * y, cx=cx, cy=cy)


def same_proportions(one: Shape, other: Shape) -> bool:
    """Whether one picture can be the other, resized."""
    return abs(one[0] * other[1] - one[1] * other[0]) < 0.04 * one[0] * other[1]


def aimed(heading: float, tilt: float, roll: float = 0.0) -> Quaternion:
    """The orientation of an optical frame that looks along `heading`, `tilt` radians below the horizon."""
    return quaternion_of(about((0, 0, heading)) @ about((0, tilt, 0)) @ about((roll, 0, 0)) @ FORWARD)
