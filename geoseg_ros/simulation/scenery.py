"""A made-up street put into the world: its centre line, its ground, what stands on it, and our way down it."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Side
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import motion, props
from geoseg_ros.simulation.ground import LINE_WIDTH, Ground, Polygon, pave, rectangle
from geoseg_ros.simulation.render import MARGIN, ROW, STEP, Layer
from geoseg_ros.simulation.scene import Mover, Scene, TruePlace
from geoseg_ros.simulation.solids import Solid, table
from geoseg_ros.simulation.street import FAR, KERB_HEIGHT, STRIP_EDGE, Street

FAR_KERB = -8.5  # the other side of the street


def street_scene(street: Street, side: Side, unsteadiness: float, legs: Sequence[motion.Leg], rng: Generator) -> Scene:
    scenery = _Scenery(street, side, rng)
    along = motion.progress(legs or motion.town_legs(rng, street.length))
    poses = scenery.steer(along, unsteadiness, rng)
    return Scene(scenery.ground(), scenery.standing(), scenery.movers(along), scenery.places(along), poses, along)


class _Scenery:
    def __init__(self, street: Street, side: Side, rng: Generator) -> None:
        self.street = street
        self.sign = 1.0 if side == "left" else -1.0
        self.along = np.arange(-MARGIN, street.length + MARGIN, STEP)
        self.rows = np.zeros(len(self.along), ROW)
        self._lay_centre_line(rng)
        self._kerb_line = self._lay_kerb()
        self._kerb = np.interp(self.along, *self._kerb_line.T)
        self._furniture = self._furnish(rng)

    def to_world(self, along: Array, across: Array, yaw: Array) -> Array:
        """Rows of x, y and yaw in the world."""
        rows = self.rows[np.rint((along + MARGIN) / STEP).astype(int)]
        rest = (along + MARGIN + STEP / 2) % STEP - STEP / 2
        x = rows["x"] + rest * rows["cos"] - self.sign * across * rows["sin"]
        y = rows["y"] + rest * rows["sin"] + self.sign * across * rows["cos"]
        return np.column_stack([x, y, np.arctan2(rows["sin"], rows["cos"]) + self.sign * yaw])

    def steer(self, along: Array, unsteadiness: float, rng: Generator) -> Array:
        """True poses: our flank is 0.6 to 1.3 m from the parking strip, and we weave."""
        weave, wave = 0.12 * unsteadiness, along / 9 + rng.uniform(0, 6)
        across = STRIP_EDGE - 0.95 - rng.uniform(0.6, 1.3) + weave * np.sin(wave)
        poses = self.to_world(along, across, weave / 9 * np.cos(wave))
        poses[:, 2] = np.unwrap(poses[:, 2])
        return poses

    def ground(self) -> Ground:
        along, kerb = self.along, self._kerb
        road = np.vstack([self._kerb_line, [(along[-1], FAR_KERB), (along[0], FAR_KERB)]])
        edge_line = self._bands((kerb > -0.5) & (along / 2 % 1 < self.rows["dash"]), -1.18, LINE_WIDTH)
        centre_line = self._bands(along / 9 % 1 < 0.4, -4.96, LINE_WIDTH)
        layers: dict[Layer, list[Polygon]] = {
            Layer.ROAD: [[road]],
            Layer.PAINT: edge_line + centre_line,
            Layer.STRIP: self._bands(kerb < 6, -1.1, 7.1),
        }
        return Ground.of(self.rows, self.sign, layers)

    def standing(self) -> Array:
        solids = table(self.street.solids + self._furniture)
        solids[:, [0, 1, 3]] = self.to_world(solids[:, 0], solids[:, 1], solids[:, 3])
        return solids

    def movers(self, ours: Array) -> list[Mover]:
        movers = []
        for solids, piece, pace in self.street.movers:
            middle = (piece.start + piece.end) / 2
            along = middle + pace * (ours - middle)
            ticks = np.flatnonzero((piece.start + 2.5 < along) & (along < piece.end - 2.5))
            for run in np.split(ticks, np.flatnonzero(np.diff(ticks) > 1) + 1) if len(ticks) else ():
                flat = np.zeros(len(run))
                x, y, yaw = self.to_world(along[run], flat, flat).T
                mirrored = table(solids)
                mirrored[:, 1] *= self.sign
                movers.append(Mover(mirrored, np.column_stack([run * motion.TICK, x, y, np.unwrap(yaw), flat])))
        return movers

    def places(self, ours: Array) -> list[TruePlace]:
        furthest, places = np.maximum.accumulate(ours), []
        for place in self.street.places:
            tick = min(int(np.searchsorted(furthest, place.along)), len(ours) - 1)
            pose = Pose(*self.to_world(*np.array([[place.along], [place.across], [0.0]]))[0])
            details = {"length": round(place.length, 3)} | ({"capacity": place.spaces} if place.spaces else {})
            places.append(TruePlace("free" if place.spaces else "parked", pose, tick, details))
        return places

    def _bands(self, where: Array, near: float, width: float) -> list[Polygon]:
        """A rectangle for each run of rows."""
        borders = np.flatnonzero(np.diff(where, prepend=False, append=False)) * STEP - MARGIN
        return [rectangle(start, end, near, near + width) for start, end in borders.reshape(-1, 2)]

    def _lay_centre_line(self, rng: Generator) -> None:
        bends = self.street.winding * np.sin(self.along / rng.uniform(25, 50) + rng.uniform(0, 6)) ** 3
        heading = self.sign * np.cumsum(self.street.curvature + bends) * STEP
        rows = self.rows
        rows["along"], rows["cos"], rows["sin"] = self.along, np.cos(heading), np.sin(heading)
        rows["x"], rows["y"] = np.cumsum(rows["cos"]) * STEP, np.cumsum(rows["sin"]) * STEP

    def _rows(self, start: float, end: float) -> slice:
        return slice(*np.searchsorted(self.along, [start, end]))

    def _lay_kerb(self) -> Array:
        """The kerb's corners, as rows of along and across."""
        points, arc = [(-MARGIN, STRIP_EDGE), (0.0, STRIP_EDGE)], np.linspace(0, np.pi / 2, 12)
        for piece in self.street.pieces:
            corner = [
                (piece.corner * np.sin(a), STRIP_EDGE + piece.corner * (1 - np.cos(a))) for a in arc if piece.corner
            ]
            half = [*corner, (piece.corner, piece.kerb)]
            points += [(piece.start + inside, across) for inside, across in half]
            points += [(piece.end - inside, across) for inside, across in half[::-1]]
        return np.array([*points, (self.street.length, STRIP_EDGE), (self.along[-1], STRIP_EDGE)])

    def _furnish(self, rng: Generator) -> list[Solid]:
        """Pave the street block by block, and line it with furniture and houses."""
        solids: list[Solid] = []
        start, usual_kerb = -MARGIN + 10, STRIP_EDGE + self.street.strip_depth
        while start < self.street.length + MARGIN - 60:
            end = start + rng.uniform(15, 45)
            pave(rng, self.rows[self._rows(start - 10, end + 60)][int(10 / STEP) :])
            pavement = rng.uniform(2.2, 5)
            while start < end:
                length = rng.uniform(4, 10)
                kerb = self._kerb[self._rows(start - 0.5, start + length + 0.5)].max()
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
