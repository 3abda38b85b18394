"""Parked vehicles and free stretches, as users get them."""

import cmath
from typing import Any, NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Side
from geoseg_ros.geometry.pose import Pose


class Slot(NamedTuple):
    id: int
    pose: Pose  # of its centre, heading the way that we drove
    length: float  # along the street
    depth: float  # across it
    capacity: int  # the spaces in it; 0 for a parked vehicle
    confidence: float
    confirmed: bool = True  # false for empty kerb with no sign that anyone parks there
    side: Side = "right"
    time: float = 0.0  # the stamp, in seconds, at which we were level with it
    way: float = 0.0  # the metres of kerb that we had passed by then

    @property
    def free(self) -> bool:
        return self.capacity > 0

    @property
    def kind(self) -> str:
        if not self.free:
            return "parked"
        return "free" if self.confirmed else "unconfirmed"

    @property
    def centre(self) -> complex:
        return complex(self.pose.x, self.pose.y)

    @property
    def outwards(self) -> complex:
        """The direction from the road to its kerb."""
        return cmath.rect(1, self.pose.yaw) * (1j if self.side == "left" else -1j)

    def entry(self) -> dict[str, Any]:
        """As files hold it."""
        sizes = {"length": self.length} | ({"depth": self.depth, "capacity": self.capacity} if self.free else {})
        fields = {"id": self.id, **self.pose._asdict(), **sizes, "confidence": self.confidence, "time": self.time}
        return {key: round(value, 3) for key, value in fields.items()} | {"side": self.side}

    def part(self, first: int, stop: int) -> "Slot":
        """Its spaces from `first` up to `stop`."""
        space = self.length / self.capacity
        pose = self.pose @ Pose(space * (first + stop - self.capacity) / 2)
        return self._replace(pose=pose, length=space * (stop - first), capacity=stop - first)

    def corners(self) -> Array:
        """Rows of x and y, anticlockwise."""
        signs = ((1, 1), (-1, 1), (-1, -1), (1, -1))
        return np.array([(self.pose @ Pose(x * self.length / 2, y * self.depth / 2))[:2] for x, y in signs])

    def holds(self, points: Array, margin: float) -> Array:
        """Whether each row of x and y lies within the slot's length, and within `margin` of its depth."""
        local = ((points - self.pose[:2]) @ [1, 1j]) * np.exp(-1j * self.pose.yaw)
        return (np.abs(local.real) < self.length / 2) & (np.abs(local.imag) < self.depth / 2 + margin)
