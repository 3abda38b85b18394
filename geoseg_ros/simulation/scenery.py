"""A street put into the world: its centre line, its ground, and what stands on its pavements."""

import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Side
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import props
from geoseg_ros.simulation.render import FAR_KERB, GROUND, MARGIN, STEP, Paving
from geoseg_ros.simulation.solids import Solid
from geoseg_ros.simulation.street import FAR, KERB_HEIGHT, STRIP_EDGE, Street


class Scenery:
    def __init__(self, street: Street, side: Side, rng: Generator) -> None:
        self.street = street
        self.sign = 1.0 if side == "left" else -1.0
        self.along = np.arange(-MARGIN, street.length + MARGIN, STEP)
        self.ground = np.zeros(len(self.along), GROUND)
        self._lay_centre_line(rng)
        self._lay_kerb()
        furniture = self._furnish(rng)
        solids = np.array(street.solids + furniture)
        self._solids = solids[np.argsort(solids[:, 0])]

    def to_world(self, along: Array, across: Array, yaw: Array) -> Array:
        """Rows of x, y and yaw in the world."""
        rows = self.ground[np.rint((along + MARGIN) / STEP).astype(int)]
        rest = (along + MARGIN + STEP / 2) % STEP - STEP / 2
        x = rows["x"] + rest * rows["cos"] - self.sign * across * rows["sin"]
        y = rows["y"] + rest * rows["sin"] + self.sign * across * rows["cos"]
        return np.column_stack([x, y, np.arctan2(rows["sin"], rows["cos"]) + self.sign * yaw])

    def standing(self, along: float, reach: float) -> Array:
        """The solids within `reach` along the street, as rows with x, y and yaw in the world."""
        first, last = np.searchsorted(self._solids[:, 0], [along - reach, along + reach])
        return self._in_world(self._solids[first:last])

    def moving(self, along: float) -> Array:
        """The solids of the vehicles that drive beside us when we are at `along`."""
        solids: list[Solid] = []
        for mover in self.street.movers:
            start, end = mover.piece.start, mover.piece.end
            middle = (start + end) / 2
            if start + 2.5 < (there := middle + mover.pace * (along - middle)) < end - 2.5:
                solids += props.placed(mover.solids, Pose(there))
        return self._in_world(np.reshape(solids, (-1, len(Solid._fields))))

    def _in_world(self, solids: Array) -> Array:
        moved = solids.copy()
        moved[:, [0, 1, 3]] = self.to_world(solids[:, 0], solids[:, 1], solids[:, 3])
        return moved

    def _lay_centre_line(self, rng: Generator) -> None:
        bends = self.street.winding * np.sin(self.along / rng.uniform(25, 50) + rng.uniform(0, 6)) ** 3
        heading = self.sign * np.cumsum(self.street.curvature + bends) * STEP
        ground = self.ground
        ground["cos"], ground["sin"] = np.cos(heading), np.sin(heading)
        ground["x"], ground["y"] = np.cumsum(ground["cos"]) * STEP, np.cumsum(ground["sin"]) * STEP

    def _rows(self, start: float, end: float) -> slice:
        return slice(*np.searchsorted(self.along, [start, end]))

    def _lay_kerb(self) -> None:
        kerb = self.ground["kerb"]
        kerb[:] = STRIP_EDGE
        for piece in self.street.pieces:
            rows = self._rows(piece.start, piece.end)
            inside = np.minimum(self.along[rows] - piece.start, piece.end - self.along[rows])
            rounded = STRIP_EDGE + piece.corner - np.sqrt(np.maximum(piece.corner**2 - inside**2, 0))
            kerb[rows] = np.where(inside < piece.corner, rounded, piece.kerb)

    def _furnish(self, rng: Generator) -> list[Solid]:
        """Pave the street block by block, and line it with furniture and houses."""
        solids: list[Solid] = []
        start, usual_kerb = -MARGIN + 10, STRIP_EDGE + self.street.strip_depth
        while start < self.street.length + MARGIN - 60:
            end = start + rng.uniform(15, 45)
            self._pave(rng, self.ground[self._rows(start - 10, end + 60)][int(10 / STEP) :])
            pavement = rng.uniform(2.2, 5)
            while start < end:
                length = rng.uniform(4, 10)
                kerb = self.ground["kerb"][self._rows(start - 0.5, start + length + 0.5)].max()
                middle, house = start + length / 2, props.frontage(rng, length)
                solids += props.placed(house, Pose(middle, FAR_KERB - 2.5, np.pi))
                if kerb < FAR:
                    kerb = max(kerb, usual_kerb)
                    if rng.random() < 0.88:
                        solids += props.placed(props.frontage(rng, length), Pose(middle, kerb + pavement))
                    for _ in range(rng.poisson(1.1)):
                        spot = Pose(start + rng.uniform(0, length), kerb + rng.uniform(0.7, pavement - 0.4))
                        thing = props.FURNITURE[rng.integers(len(props.FURNITURE))](rng)
                        solids += props.placed(thing, spot, KERB_HEIGHT)
                start += length
        return solids

    @staticmethod
    def _pave(rng: Generator, block: Array) -> None:
        hard = [Paving.SLABS, Paving.SLABS, Paving.COBBLES, Paving.ASPHALT]
        block["strip"] = rng.choice([Paving.ASPHALT, Paving.COBBLES], p=[0.8, 0.2])
        block["verge"] = rng.choice([*hard, Paving.GRASS, Paving.GRASS])
        block["pavement"] = rng.choice([*hard, Paving.GRASS])
        block["verge_width"] = rng.uniform(0.6, 1.8)
        block["dash"] = rng.choice([0.0, 0.0, 0.5, 1.0])
        block["road_tone"], block["strip_tone"] = rng.uniform(0.22, 0.5) + rng.normal(0, 0.025, 2)
        block["pavement_tone"], block["kerb_tone"] = rng.uniform(0.25, 0.65), rng.uniform(0.35, 0.7)
        block["warmth"], block["tile"] = rng.uniform(-0.03, 0.16), rng.uniform(0.25, 0.6)
