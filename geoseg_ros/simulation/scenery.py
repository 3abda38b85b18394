"""A made-up street put into the world: its centre line, its ground, what stands on it, and our way down it."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy.interpolate import PchipInterpolator

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Side
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import motion, props
from geoseg_ros.simulation.ground import LINE_WIDTH, Ground, Polygon, pave, rectangle
from geoseg_ros.simulation.render import MARGIN, ROW, STEP, Layer
from geoseg_ros.simulation.scene import SIGHT, Mover, Scene, TruePlace
from geoseg_ros.simulation.solids import Solid, table
from geoseg_ros.simulation.street import FAR, STRIP_EDGE, Place, Street
from geoseg_ros.simulation.traffic import NARROWEST_LANE

FAR_KERB = -8.5  # the other side of the street, if we never move out


def street_scene(street: Street, side: Side, unsteadiness: float, legs: Sequence[motion.Leg], rng: Generator) -> Scene:
    scenery = _Scenery(street, side, rng)
    along = motion.progress(legs or motion.town_legs(rng, street.length))
    poses = scenery.steer(along, unsteadiness, rng)
    return Scene(scenery.ground(), scenery.standing(), scenery.movers(along), scenery.places(along), poses, along)


def _runs(where: Array) -> Array:
    """Rows of the start and the stop of each run of true values."""
    return np.flatnonzero(np.diff(where, prepend=False, append=False)).reshape(-1, 2)


class _Scenery:
    def __init__(self, street: Street, side: Side, rng: Generator) -> None:
        self.street = street
        self.sign = 1.0 if side == "left" else -1.0
        self.along = np.arange(-MARGIN, street.length + MARGIN, STEP)
        self.rows = np.zeros(len(self.along), ROW)
        self._lay_centre_line(rng)
        self._kerb_line = self._lay_kerb()
        self._kerb = np.interp(self.along, *self._kerb_line.T)
        self._far_kerb = FAR_KERB - max(away for _, away in street.course)
        self._course = [
            (-MARGIN, street.course[0][1]),
            *street.course,
            (street.course[-1][0] + street.length + MARGIN, street.away),
        ]
        self._away = PchipInterpolator(*np.transpose(self._course))
        self._furniture = self._furnish(rng)

    def to_world(self, along: Array, across: Array, yaw: Array) -> Array:
        """Rows of x, y and yaw in the world."""
        rows = self.rows[np.rint((along + MARGIN) / STEP).astype(int)]
        rest = (along + MARGIN + STEP / 2) % STEP - STEP / 2
        x = rows["x"] + rest * rows["cos"] - self.sign * across * rows["sin"]
        y = rows["y"] + rest * rows["sin"] + self.sign * across * rows["cos"]
        return np.column_stack([x, y, np.arctan2(rows["sin"], rows["cos"]) + self.sign * yaw])

    def steer(self, along: Array, unsteadiness: float, rng: Generator) -> Array:
        """True poses: our flank is 0.6 to 1.3 m from our lane's edge, and we weave."""
        weave, wave = 0.12 * unsteadiness, along / 9 + rng.uniform(0, 6)
        across = STRIP_EDGE - 0.95 - rng.uniform(0.6, 1.3) - self._away(along) + weave * np.sin(wave)
        slope = weave / 9 * np.cos(wave) - self._away(along, 1)
        stretch = 1 - across * np.interp(along, self.along, self._curvature)
        poses = self.to_world(along, across, np.arctan(slope / stretch))
        poses[:, 2] = np.unwrap(poses[:, 2])
        return poses

    def ground(self) -> Ground:
        along, kerb = self.along, self._kerb
        road = np.vstack([self._kerb_line, [(along[-1], self._far_kerb), (along[0], self._far_kerb)]])
        edge_line = self._bands((kerb > -0.5) & (along / 2 % 1 < self.rows["dash"]), -1.18, LINE_WIDTH)
        layers: dict[Layer, list[Polygon]] = {
            Layer.ROAD: [[road]],
            Layer.PAINT: edge_line + self._lane_lines() + self.street.paint,
            Layer.STRIP: self._bands(kerb < 6, -1.1, 7.1),
            Layer.FLUSH: [rectangle(start, end, 2 * STRIP_EDGE, FAR) for start, end in self.street.flush],
        }
        return Ground.of(self.rows, self.sign, layers)

    def standing(self) -> Array:
        solids = table(self.street.solids + self._furniture)
        solids[:, [0, 1, 3]] = self.to_world(solids[:, 0], solids[:, 1], solids[:, 3])
        return solids

    def movers(self, ours: Array) -> list[Mover]:
        furthest, movers = np.maximum.accumulate(ours), []
        for user in self.street.road_users:
            lane, solids = user.lane, table(user.solids)
            solids[:, 1] *= self.sign
            first, meeting, last = np.searchsorted(furthest, [lane.start - SIGHT, user.meeting, lane.end + SIGHT])
            ticks = np.arange(first, last)
            along = user.along(ours[ticks], (ticks - meeting) * motion.TICK)
            half = props.extent(user.solids) / 2
            for start, stop in _runs((lane.start + half < along) & (along < lane.end - half)):
                flat = np.zeros(stop - start)
                x, y, yaw = self.to_world(along[start:stop], flat + lane.across, flat).T
                movers.append(
                    Mover(solids, np.column_stack([ticks[start:stop] * motion.TICK, x, y, np.unwrap(yaw), flat]))
                )
        return movers

    def places(self, ours: Array) -> list[TruePlace]:
        """What still stands in a queue as we draw level may be taken for parked."""
        queueing = [
            Place("maybe_parked", user.home, user.lane.across, props.extent(user.solids))
            for user in self.street.road_users
            if user.queues and user.home < user.meeting + 5 and user.lane.width >= NARROWEST_LANE
        ]
        furthest, places = np.maximum.accumulate(ours), []
        for place in self.street.places + queueing:
            tick = min(int(np.searchsorted(furthest, place.along)), len(ours) - 1)
            pose = Pose(*self.to_world(*np.array([[place.along], [place.across], [0.0]]))[0])
            details = {"length": round(place.length, 3)} | ({"capacity": place.spaces} if place.spaces else {})
            places.append(TruePlace(place.kind, pose, tick, details))
        return places

    def _lane_lines(self) -> list[Polygon]:
        """Both sides of our lane, wherever we keep to one. A cycle lane's line is solid."""
        lines, dashed = [], self.along / 9 % 1 < 0.4
        for (start, away), (end, next_away) in zip(self._course, self._course[1:]):
            if away == next_away:
                rows = self._rows(start, end)
                lines += self._bands(dashed[rows], -4.96 - away, LINE_WIDTH, start)
                if away:
                    lines += self._bands(dashed[rows] | (away < NARROWEST_LANE), -1.18 - away, LINE_WIDTH, start)
        return lines

    def _bands(self, where: Array, near: float, width: float, first: float = -MARGIN) -> list[Polygon]:
        """A rectangle for each run of rows, which start at `first` metres along."""
        return [rectangle(start, end, near, near + width) for start, end in first + STEP * _runs(where)]

    def _lay_centre_line(self, rng: Generator) -> None:
        bends = self.street.winding * np.sin(self.along / rng.uniform(25, 50) + rng.uniform(0, 6)) ** 3
        self._curvature = self.street.curvature + bends
        heading = self.sign * np.cumsum(self._curvature) * STEP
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
                solids += props.placed(house, Pose(middle, self._far_kerb - 2.5, np.pi))
                if kerb < FAR:
                    kerb = max(kerb, usual_kerb)
                    if rng.random() < 0.88:
                        solids += props.placed(props.frontage(rng, length), Pose(middle, kerb + pavement))
                    for _ in range(rng.poisson(1.1)):
                        spot = Pose(start + rng.uniform(0, length), kerb + rng.uniform(0.7, pavement - 0.4))
                        thing = props.FURNITURE[rng.integers(len(props.FURNITURE))](rng)
                        solids += props.placed(thing, spot, self.street.kerb_height(spot.x))
                start += length
        return solids
