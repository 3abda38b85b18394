"""Slots, sections and evidence as messages for RViz and for planners."""

import numpy as np
from geometry_msgs.msg import Point
from geometry_msgs.msg import Pose as PoseMessage
from sensor_msgs.msg import PointField
from visualization_msgs.msg import Marker

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields
from geoseg_ros.messages.fields import Fields
from geoseg_ros.nodes.runtime import filled
from geoseg_ros.parking.constants import CELL
from geoseg_ros.parking.evidence import BELIEF, EvidenceGrid
from geoseg_ros.parking.sections import State, points_out
from geoseg_ros.survey.slots import Slot

COLOURS = {
    State.UNKNOWN: (0.65, 0.68, 0.72),
    State.FREE: (0.1, 0.75, 0.3),
    State.NOT_FREE: (0.95, 0.7, 0.1),
    State.PARKED_CAR: (0.85, 0.2, 0.15),
}
SLOT_COLOURS = {"free": COLOURS[State.FREE], "parked": COLOURS[State.PARKED_CAR], "unconfirmed": (0.3, 0.55, 0.65)}
DRAWN_SECTIONS = 300
GRID_CELLS = 360  # a side
KINDS = "free", "parked", "unconfirmed"
PLACE = np.dtype(
    [
        *((name, "<f4") for name in ("x", "y", "z", "yaw", "length", "depth", "confidence")),
        ("id", "<u4"),
        ("time", "<f8"),
        ("capacity", "<u4"),
        ("kind", "<u2"),  # an index into `KINDS`
        ("side", "<i2"),  # 1 for left, -1 for right
    ]
)
DATATYPES = {"i2": 3, "u2": 4, "u4": 6, "f4": 7, "f8": 8}  # of a PointField


def _marker(head: Fields, group: str, number: int, shape: int, colour: tuple[float, ...], **rest: object) -> Marker:
    return filled(Marker(ns=group, id=number, type=shape), {"header": head, "color": dict(zip("rgba", colour)), **rest})


class SlotMarkers:
    """A box and a length for each slot. It remembers what it drew, to delete what has gone."""

    def __init__(self) -> None:
        self._drawn: set[tuple[str, int]] | None = None

    def __call__(self, head: Fields, slots: list[Slot]) -> Fields:
        markers = []
        for slot in slots:
            height = 0.05 if slot.free else 1.4
            box = {"pose": fields.pose(slot.pose, height / 2), "scale": fields.xyzw(slot.length, slot.depth, height)}
            text = f"{slot.length:.1f}m" + f"\n{slot.capacity}P" * slot.free + "?" * (not slot.confirmed)
            label = {"pose": fields.pose(slot.pose, height + 0.7), "scale": {"z": 0.6}, "text": text}
            markers.append(_marker(head, "slots", slot.id, Marker.CUBE, (*SLOT_COLOURS[slot.kind], 0.6), **box))
            markers.append(_marker(head, "lengths", slot.id, Marker.TEXT_VIEW_FACING, (1.0,) * 4, **label))
        drawn = {(marker.ns, marker.id) for marker in markers}
        if self._drawn is None:  # a node before this one may have left markers behind
            gone = [_marker(head, "", 0, Marker.CUBE, (), action=Marker.DELETEALL)]
        else:
            gone = [_marker(head, *key, Marker.CUBE, (), action=Marker.DELETE) for key in self._drawn - drawn]
        self._drawn = drawn
        return {"markers": gone + markers}


def summary(head: Fields, text: str, vehicle: Pose) -> Fields:
    """The counts, floating over our vehicle."""
    label = {"pose": fields.pose(vehicle, 4.0), "scale": {"z": 1.0}, "text": text.replace(", ", "\n")}
    return {"markers": [_marker(head, "counts", 0, Marker.TEXT_VIEW_FACING, (1.0,) * 4, **label)]}


def section_markers(head: Fields, sections: Array, to_odom: Pose, width: float) -> Fields:
    """For each state, lines from our flank to the border."""
    markers, recent = [], sections[-DRAWN_SECTIONS:]
    for state, colour in COLOURS.items():
        own = recent[recent["state"] == state]
        ends = np.hstack([points_out(own, 0.0), points_out(own, np.maximum(own["border"], 0.1))]).reshape(-1, 2)
        lines = {
            "pose": fields.pose(to_odom),
            "scale": {"x": 0.8 * width},
            "points": [Point(x=x, y=y) for x, y in ends.tolist()],
        }
        action = Marker.ADD if len(own) else Marker.DELETE
        markers.append(_marker(head, state.name.lower(), 0, Marker.LINE_LIST, (*colour, 0.8), action=action, **lines))
    return {"markers": markers}


def free_poses(head: Fields, slots: list[Slot]) -> Fields:
    """The centre of each space."""
    poses = [s.pose @ Pose(s.length * ((k + 0.5) / s.capacity - 0.5)) for s in slots for k in range(s.capacity)]
    return {"header": head, "poses": [filled(PoseMessage(), fields.pose(pose)) for pose in poses]}


def places(head: Fields, slots: list[Slot], to_odom: Pose) -> Fields:
    """A PointCloud2 with a point for each slot."""

    def point(slot: Slot) -> tuple[float, ...]:
        x, y, yaw = to_odom @ slot.pose
        codes = KINDS.index(slot.kind), 1 if slot.side == "left" else -1
        return x, y, 0, yaw, slot.length, slot.depth, slot.confidence, slot.id, slot.time, slot.capacity, *codes

    data = np.array([point(slot) for slot in slots], PLACE).view(np.uint8)
    layout = [
        PointField(name=name, offset=offset, datatype=DATATYPES[kind.str[1:]], count=1)
        for name, (kind, offset, *_) in (PLACE.fields or {}).items()
    ]
    sizes = {"height": 1, "width": len(slots), "point_step": PLACE.itemsize, "row_step": len(data)}
    return {"header": head, "fields": layout, **sizes, "is_dense": True, "data": data}


def occupancy(head: Fields, grid: EvidenceGrid, centre: Pose, to_odom: Pose) -> Fields:
    """Road is 0, pavement 50, vehicles and obstacles 100, and unseen ground -1."""
    corner = CELL * (np.floor(np.array(centre[:2]) / CELL) - GRID_CELLS // 2)
    starts = corner + CELL / 2 + np.outer(np.arange(GRID_CELLS), (0, CELL))
    beliefs = np.zeros((GRID_CELLS, GRID_CELLS), BELIEF)
    grid.read(starts, np.tile((CELL, 0.0), (GRID_CELLS, 1)), beliefs)
    kinds = (beliefs["vehicle"] > 0) | (beliefs["obstacle"] > 0), beliefs["road"] > 0, beliefs["road"] < 0
    values = np.select(kinds, (100, 0, 50), -1).astype(np.int8)
    info = {
        "resolution": CELL,
        "width": GRID_CELLS,
        "height": GRID_CELLS,
        "origin": fields.pose(to_odom @ Pose(*corner)),
    }
    return {"header": head, "info": info, "data": values.ravel()}
