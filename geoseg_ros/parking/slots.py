"""Parked vehicles and free stretches, as users get them."""

import math
from typing import Any, NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose, wrapped
from geoseg_ros.parking.constants import DOOR
from geoseg_ros.parking.sections import Span


class Slot(NamedTuple):
    id: int
    pose: Pose  # of its centre, heading the way that we drove
    length: float  # along the street
    depth: float  # across it
    capacity: int  # the spaces in it; 0 for a parked vehicle
    confidence: float
    confirmed: bool = True  # false for empty kerb with no sign that anyone parks there

    @classmethod
    def of(cls, span: Span, sections: Array, slot_id: int) -> "Slot":
        quarter = (span.stop - span.start) // 4
        before, after = (
            Pose(x + (near + span.style.depth / 2) * out_x, y + (near + span.style.depth / 2) * out_y, yaw)
            for near, index in zip(span.near, (span.start + quarter, span.stop - 1 - quarter))
            for x, y, yaw, out_x, out_y, *_ in [sections[index].item()]
        )
        pose = before.towards(after, 0.5)
        if span.length > 2 * span.style.space:  # it follows the kerb, which need not be parallel to our path
            turn = math.remainder(math.atan2(after.y - before.y, after.x - before.x) - pose.yaw, math.pi)
            pose = pose._replace(yaw=wrapped(pose.yaw + turn))
        return cls(slot_id, pose, span.length, span.style.depth, span.capacity, span.confidence)

    @property
    def free(self) -> bool:
        return self.capacity > 0

    @property
    def kind(self) -> str:
        if not self.free:
            return "parked"
        return "free" if self.confirmed else "unconfirmed"

    def entry(self) -> dict[str, Any]:
        """As files hold it."""
        sizes = {"length": self.length} | ({"depth": self.depth, "capacity": self.capacity} if self.free else {})
        fields = {"id": self.id, **self.pose._asdict(), **sizes, "confidence": self.confidence}
        return {key: round(value, 3) for key, value in fields.items()}

    def corners(self) -> Array:
        """Rows of x and y, anticlockwise."""
        signs = ((1, 1), (-1, 1), (-1, -1), (1, -1))
        return np.array([(self.pose @ Pose(x * self.length / 2, y * self.depth / 2))[:2] for x, y in signs])

    def holds(self, points: Array, margin: float) -> Array:
        """Whether each row of x and y lies within the slot's length, and within `margin` of its depth."""
        local = ((points - self.pose[:2]) @ [1, 1j]) * np.exp(-1j * self.pose.yaw)
        return (np.abs(local.real) < self.length / 2) & (np.abs(local.imag) < self.depth / 2 + margin)

    def overlaps(self, other: "Slot") -> bool:
        """Whether they are of one kind, and too near each other to be two."""
        return self.free == other.free and self.pose.distance(other.pose) < (self.length + other.length) / 2 - DOOR / 2
