"""Parked vehicles and free stretches, as users get them."""

from typing import Any, NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.settings import Layout
from geoseg_ros.parking.spans import Span


class Slot(NamedTuple):
    id: int
    pose: Pose  # of its centre, heading the way that we drove
    length: float  # along the street
    depth: float  # across it
    capacity: int  # the spaces in it; 0 for a parked vehicle
    confidence: float

    @property
    def free(self) -> bool:
        return self.capacity > 0

    @property
    def kind(self) -> str:
        return "free" if self.free else "parked"

    def entry(self) -> dict[str, Any]:
        """As files hold it."""
        sizes = {"length": self.length} | ({"depth": self.depth, "capacity": self.capacity} if self.free else {})
        fields = {"id": self.id, **self.pose._asdict(), **sizes, "confidence": self.confidence}
        return {key: round(value, 3) for key, value in fields.items()}

    def corners(self) -> Array:
        """Rows of x and y, anticlockwise."""
        signs = ((1, 1), (-1, 1), (-1, -1), (1, -1))
        return np.array([(self.pose @ Pose(x * self.length / 2, y * self.depth / 2))[:2] for x, y in signs])

    def overlaps(self, other: "Slot", share: float = 0.8) -> bool:
        """Whether they are of one kind, and nearer than `share` of the distance at which they would touch."""
        return self.free == other.free and self.pose.distance(other.pose) < share * (self.length + other.length) / 2


def slot_of(span: Span, sections: Array, layout: Layout, slot_id: int) -> Slot:
    own, border = sections[span.start : span.stop], span.border
    depth = min(border, layout.vehicle_depth + 0.3) if span.free else layout.vehicle_depth
    out = border - depth / 2 if span.free else border + depth / 2
    before, after = (
        Pose(x + out * out_x, y + out * out_y, yaw)
        for x, y, yaw, out_x, out_y, *_ in own[[(len(own) - 1) // 2, len(own) // 2]].tolist()
    )
    capacity = int(span.length / layout.space_length) if span.free else 0
    return Slot(slot_id, before.towards(after, 0.5), float(span.length), depth, capacity, span.confidence)
