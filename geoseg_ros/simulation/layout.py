"""A real street's geometry, read from a layout file, as a scene."""

from functools import cached_property
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.random import Generator
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, PositiveInt, model_validator
from scipy.interpolate import CubicSpline
from scipy.spatial import KDTree

from geoseg_ros.arrays import Array
from geoseg_ros.files import read_json, validated
from geoseg_ros.geometry.camera import Side
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import props
from geoseg_ros.simulation.ground import Ground, Polygon, line, oriented, pave
from geoseg_ros.simulation.motion import TICK
from geoseg_ros.simulation.render import KERB, ROW, Layer, are_raised
from geoseg_ros.simulation.scene import Kind, Mover, Scene, TruePlace
from geoseg_ros.simulation.solids import Solid, moved, table

SETBACK = 6.0  # metres from the kerb to a frontage
CLEARANCE = 4.0  # metres that a frontage keeps from every road and object

Metres = Annotated[float, Field(ge=-10_000, le=10_000)]
Size = Annotated[float, Field(gt=0, le=50)]
Seconds = Annotated[float, Field(ge=0, le=3600)]
Point = tuple[Metres, Metres]


def _in_order(track: list[tuple[float, ...]]) -> list[tuple[float, ...]]:
    if any(later[0] <= earlier[0] for earlier, later in zip(track, track[1:])):
        raise ValueError("its times must rise")
    return track


Track = Annotated[list[tuple[Seconds, Metres, Metres, float]], Field(min_length=2), AfterValidator(_in_order)]


class _Strict(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, extra="forbid")


class Thing(_Strict):
    kind: str
    size: tuple[Size, Size, Size]
    pose: tuple[Metres, Metres, float] | None = None
    track: Track | None = None

    @model_validator(mode="after")
    def _can_be_drawn(self) -> "Thing":
        if self.kind not in props.KINDS:
            raise ValueError(f"`{self.kind}` is none of {', '.join(props.KINDS)}")
        if (self.pose is None) == (self.track is None):
            raise ValueError("give either a pose or a track")
        return self


class Place(_Strict):
    x: Metres
    y: Metres
    yaw: float
    length: Annotated[float, Field(gt=0, le=10_000)]
    side: Side
    capacity: PositiveInt | None = None
    offset: float | None = None


class Layout(_Strict):
    """The format is in docs/drives.md."""

    path: Track
    road: Annotated[list[list[Annotated[list[Point], Field(min_length=3)]]], Field(min_length=1)]
    lane_lines: list[list[Point]] = []
    objects: list[Thing] = []
    truth: dict[Kind, list[Place]]

    @model_validator(mode="after")
    def _goes_somewhere(self) -> "Layout":
        if self.length < 1 or self.path[-1][0] - self.path[0][0] < 1:
            raise ValueError("the path is shorter than a metre or a second")
        return self

    @classmethod
    def load(cls, path: Path | str) -> "Layout":
        return validated(cls, read_json(Path(path)), path)

    @cached_property
    def length(self) -> float:
        """Of the path, in metres."""
        return float(_travelled(np.array(self.path)[:, 1:3])[-1])


def layout_scene(layout: Layout, rng: Generator) -> Scene:
    path, start = _unwrapped(layout.path), layout.path[0][0]
    poses = CubicSpline(path[:, 0], path[:, 1:])(np.arange(start, path[-1, 0], TICK))
    road = [[np.array(ring) for ring in polygon] for polygon in layout.road]
    ground = _ground(road, _paint(layout, rng), poses, rng)

    standing, movers, taken = [table([])], [], [poses[:, :2]]
    for thing in layout.objects:
        solids = props.sized(rng, thing.kind, thing.size)
        track = _unwrapped(thing.track or [(start, *(thing.pose or ()))])
        lifts = KERB * are_raised(*ground, np.ascontiguousarray(track[:, 1:3]))
        taken.append(track[:, 1:3])
        if thing.track:
            movers.append(Mover(solids, np.column_stack([track[:, 0] - start, track[:, 1:], lifts])))
        else:
            standing.append(moved(solids, Pose(*track[0, 1:]), lifts[0]))
    standing.append(table(_frontages(road, ground, np.vstack(taken), rng)))

    passing, places = KDTree(poses[:, :2]), []
    for kind, listed in layout.truth.items():
        for place in listed:
            details = place.model_dump(exclude={"x", "y", "yaw"}, exclude_none=True)
            pose = Pose(place.x, place.y, place.yaw)
            places.append(TruePlace(kind, pose, int(passing.query(pose[:2])[1]), details))
    return Scene(ground, np.vstack(standing), movers, places, poses, _travelled(poses[:, :2]))


def _unwrapped(rows: list[tuple[float, ...]] | Track) -> Array:
    track = np.array(rows)
    track[:, 3] = np.unwrap(track[:, 3])
    return track


def _travelled(points: Array) -> Array:
    return np.append(0, np.cumsum(np.hypot(*np.diff(points, axis=0).T)))


def _walk(points: Array, metres: Array) -> Array:
    """The points so many metres along a polyline."""
    return np.column_stack([np.interp(metres, _travelled(points), column) for column in points.T])


def _paint(layout: Layout, rng: Generator) -> list[Polygon]:
    """A layout does not say which lines are dashed, so about half are."""
    strokes: list[Polygon] = []
    for points in (np.array(points) for points in layout.lane_lines if len(points) > 1):
        if rng.random() < 0.5:
            strokes += map(line, points, points[1:])
        else:
            dashes = np.arange(0, _travelled(points)[-1], 9)
            strokes += map(line, _walk(points, dashes), _walk(points, dashes + 3))
    return strokes


def _ground(road: list[list[Array]], paint: list[Polygon], poses: Array, rng: Generator) -> Ground:
    """The centre line is straight, and runs the way that we mostly drive, so that few edges share a slab."""
    heading = np.angle(np.exp(2j * poses[:, 2]).sum()) / 2
    turn = np.array([[np.cos(heading), -np.sin(heading)], [np.sin(heading), np.cos(heading)]])
    everything = np.vstack([poses[:, :2], *(ring for polygon in [*road, *paint] for ring in polygon)])
    origin = everything[np.argmin(everything @ turn[:, 0])]
    rows = np.zeros(1, ROW)
    rows["x"], rows["y"] = origin
    rows["cos"], rows["sin"] = turn[:, 0]
    pave(rng, rows)
    layers = {
        layer: [[(ring - origin) @ turn for ring in polygon] for polygon in polygons]
        for layer, polygons in ((Layer.ROAD, road), (Layer.PAINT, paint))
    }
    return Ground.of(rows, 1.0, layers)


def _frontages(road: list[list[Array]], ground: Ground, taken: Array, rng: Generator) -> list[Solid]:
    """Houses, walls and hedges that face the road, wherever there is room for them."""
    rings = [np.vstack([ring, ring[0]]) for polygon in road for ring in oriented(polygon)]
    kerbs = [_walk(ring, np.arange(0, _travelled(ring)[-1] + 1)) for ring in rings]  # a point a metre
    clear_of, solids = KDTree(np.vstack([taken, *kerbs])), []
    plot = np.array([complex(x, y) for x in (-4, 0, 4) for y in range(0, 16, 3)])
    for kerb in kerbs:
        corners = kerb[::9] @ [1, 1j]
        for start, end in zip(corners, corners[1:]):
            facing = np.exp(1j * np.angle(start - end))  # its y points away from the road
            middle = (start + end) / 2 + 1j * SETBACK * facing
            spots = (middle + plot * facing).view(float).reshape(-1, 2)
            if clear_of.query(spots)[0].min() > CLEARANCE and are_raised(*ground, spots).all():
                solids += props.placed(props.frontage(rng, 8), Pose(middle.real, middle.imag, np.angle(facing)))
    return solids
