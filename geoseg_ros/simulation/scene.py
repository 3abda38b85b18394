"""What a drive passes through, whether the street is made up or real."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation.ground import Ground
from geoseg_ros.simulation.solids import Solid, moved

SIGHT = 42.0  # metres within which solids are drawn
Kind = Literal["free", "parked", "maybe_free", "maybe_parked"]  # the lists of a truth file


class Mover(NamedTuple):
    """Solids around their own origin, which exist from the first row of `track` to the last."""

    solids: Array
    track: Array  # rows of time, x, y, unwrapped yaw, and the ground's height

    def at(self, time: float) -> Array:
        x, y, yaw, lift = (np.interp(time, self.track[:, 0], column) for column in self.track.T[1:])
        return moved(self.solids, Pose(x, y, yaw), lift)


class TruePlace(NamedTuple):
    kind: Kind
    pose: Pose
    tick: int  # at which we pass it
    details: dict[str, Any]  # its other keys in a truth file


@dataclass
class Scene:
    """In the world's frame. Solids are rows like `Solid`, with x and y for `along` and `across`."""

    ground: Ground
    standing: Array
    movers: list[Mover]
    places: list[TruePlace]
    poses: Array  # our true x, y and unwrapped yaw at every tick
    along: Array  # our metres along the street at every tick

    def standing_near(self, spot: Array) -> Array:
        return self.standing[self._tree.query_ball_point(spot, SIGHT)]

    def moving_near(self, spot: Array, time: float) -> Array:
        present = [mover.at(time) for mover in self.movers if mover.track[0, 0] <= time <= mover.track[-1, 0]]
        solids = np.vstack([np.empty((0, len(Solid._fields))), *present])
        return solids[np.hypot(*(solids[:, :2] - spot).T) < SIGHT]

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(self.standing[:, :2])
