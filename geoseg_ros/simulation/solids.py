"""Convex solids, from which everything that stands in a street is built."""

import itertools
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose


class Form(IntEnum):
    BOX = 0
    POST = 1
    WHEEL = 2
    BLOB = 3
    BODY = 4
    SALOON_CABIN = 5
    ESTATE_CABIN = 6
    VAN_CABIN = 7


class Solid(NamedTuple):
    """A form stretched to half sizes, at `along` and `across` the street (positive towards the kerb)."""

    along: float
    across: float
    z: float
    yaw: float
    half_length: float
    half_width: float
    half_height: float
    form: int
    finish: int
    label: int
    blue: float
    green: float
    red: float


def table(solids: list[Solid]) -> Array:
    return np.array(solids, float).reshape(-1, len(Solid._fields))


def moved(solids: Array, pose: Pose, lift: float = 0.0) -> Array:
    """A table of solids around their own origin, put at `pose`."""
    spots = (solids[:, 0] + 1j * solids[:, 1]) * np.exp(1j * pose.yaw) + complex(pose.x, pose.y)
    return np.column_stack([spots.real, spots.imag, solids[:, 2] + lift, solids[:, 3] + pose.yaw, solids[:, 4:]])


def _mirrored(*planes: tuple[float, ...]) -> list[tuple[float, ...]]:
    return [(x, sign * y, z, offset) for x, y, z, offset in planes for sign in (1, -1)]


def _faces(form: Form) -> list[tuple[float, ...]]:
    """Half spaces n . p <= offset that cut the form from the cube -1..1."""
    ring = [(np.cos(angle), np.sin(angle)) for angle in np.radians(np.arange(0, 360, 30)) if angle % (np.pi / 2)]
    corners = [(*(0.577 * np.array(signs)), 1.0) for signs in itertools.product((1, -1), repeat=3)]
    edges = [(*(0.707 * np.array(n)), 1.0) for n in itertools.product((1, 0, -1), repeat=3) if n.count(0) == 1]
    lean = _mirrored((0, 1, 0.11, 0.89), (0, 1, 0.9, 1.52))
    bumpers = [(1, 0, 0.3, 1.1), (0.25, 0, 1, 1.02), (-1, 0, 0.12, 1.06), (1, 0, -0.2, 1.13), (-1, 0, -0.2, 1.13)]
    shapes: dict[Form, list[tuple[float, ...]]] = {
        Form.BOX: [],
        Form.POST: [(x, y, 0, 1) for x, y in ring],
        Form.WHEEL: [(x, 0, z, 1) for x, z in ring],
        Form.BLOB: corners + edges,
        Form.BODY: bumpers + _mirrored((1, 0.3, 0, 1.21), (-1, 0.25, 0, 1.19), (0, 1, 0.15, 1.07)),
        Form.SALOON_CABIN: [(1, 0, 0.33, 0.67), (-1, 0, 0.27, 0.73), (0.5, 0, 1, 1.05), *lean],
        Form.ESTATE_CABIN: [(1, 0, 0.27, 0.73), (-1, 0, 0.1, 0.9), (0.4, 0, 1, 1.08), *lean],
        Form.VAN_CABIN: [(1, 0, 0.16, 0.84), *_mirrored((0, 1, 0.04, 0.96))],
    }
    return shapes[form]


def face_table() -> Array:
    """Every form's faces, forms x faces x 4; a row of zeros ends a form."""
    table = np.zeros((len(Form), 21, 4))
    for form in Form:
        faces = _faces(form)
        table[form, : len(faces)] = np.reshape(faces, (-1, 4))
    return table
