"""A drive down a made-up street or a real layout: what the sensors give, and the truth."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, get_args

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Shape, Side
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.simulation import motion, render
from geoseg_ros.simulation.layout import Layout, layout_scene
from geoseg_ros.simulation.mounts import MOUNTS, rays_of
from geoseg_ros.simulation.scene import Kind
from geoseg_ros.simulation.scenery import street_scene
from geoseg_ros.simulation.solids import face_table
from geoseg_ros.simulation.street import Street
from geoseg_ros.simulation.weather import WEATHERS, Weather

BASELINE = 0.4  # metres, of the stereo pair that the disparity stands for


@dataclass(frozen=True)
class Conditions:
    """What is None is drawn from the seed."""

    seed: int = 0
    side: Side = "right"
    mount: str = "mirror"
    weather: str | None = None
    rate: float = 15.0  # frames a second
    dropped: float = 0.02  # the share of frames that are lost
    unsteadiness: float = 1.0  # scales body motion, weaving and the odometry's errors
    label_errors: float = 0.0  # the share of all surfaces whose label is wrong, and stays so from frame to frame


class Shot(NamedTuple):
    labels: Array
    disparity: Array
    depth: Array  # what the disparity says
    image: Array  # empty if no picture was asked for


class Drive:
    def __init__(self, street: Street | Layout, conditions: Conditions, legs: Sequence[motion.Leg] = ()) -> None:
        """A layout is driven as it was recorded, so it takes no `legs`."""
        rng = np.random.default_rng([conditions.seed, 1])
        self.street, self.conditions = street, conditions
        self.lens = MOUNTS[conditions.mount](rng, conditions.side)
        self.camera, self.shape, self.is_raw = self.lens.camera, self.lens.shape, bool(self.lens.distortion)
        self.weather_name = conditions.weather or list(WEATHERS)[conditions.seed % len(WEATHERS)]
        if isinstance(street, Layout):
            self.scene = layout_scene(street, rng)
        else:
            self.scene = street_scene(street, conditions.side, conditions.unsteadiness, legs, rng)
        self._along, self._poses = self.scene.along, self.scene.poses
        self.times = np.arange(len(self._along)) * motion.TICK
        self._furthest = np.maximum.accumulate(self._along)
        self.odometry = self._reckon(rng)
        frames = np.arange(0.013, self.times[-1], 1 / conditions.rate)
        self.frame_times = frames[rng.random(len(frames)) >= conditions.dropped]
        self._weather = Weather(self.weather_name, rng)
        self._noise = rng.uniform(-1, 1, (256, 256))
        self._faces, self._rays = face_table(), rays_of(self.lens)
        self._shadows: tuple[Any, Array, Array] | None = None

    @classmethod
    def random(cls, length: float, conditions: Conditions, bay_angle: float = 0.0) -> "Drive":
        street = Street(np.random.default_rng([conditions.seed, 0]), bay_angle, winding=1 / 60)
        return cls(street.mixed(length), conditions)

    def time_at(self, along: float) -> float:
        """When we first reach so many metres along the street."""
        return float(self.times[min(int(np.searchsorted(self._furthest, along)), len(self.times) - 1)])

    def true_depth(self, time: float, view: Camera, shape: Shape) -> Array:
        """What a pinhole `view` in the camera's place would measure, with no error."""
        return self._cast(time, view.rays(shape))[3]["depth"]

    def viewpoint(self, time: float) -> tuple[Array, Array]:
        """The camera's place, and the body's rotation, with pitch and roll that the odometry does not know."""
        x, y, yaw = (np.interp(time, self.times, column) for column in self._poses.T)
        sway = np.radians(self.conditions.unsteadiness) * np.sin(time * np.array([[7.3, 1.9], [5.1, 1.3]]))
        rotation = Rotation.from_euler("ZYX", [yaw, *(sway * [[0.25], [0.4]]).sum(axis=1)]).as_matrix()
        return rotation @ self.camera.position + [x, y, 0], rotation

    def reckoned(self, time: float) -> Pose:
        """The odometry's pose."""
        return Pose(*(np.interp(time, self.times, column) for column in self.odometry.T))

    def shot(self, time: float, picture: bool = True) -> Shot:
        along, scene = float(np.interp(time, self.times, self._along)), self.scene
        eye, rays, solids, hits, labels = self._cast(time, self._rays)
        disparity = self._weather.measure(hits["depth"], self.camera.fx * BASELINE)
        depth = np.float32(self.camera.fx * BASELINE) / np.where(disparity > 0, disparity, np.float32(np.nan))
        given = labels
        if self.conditions.label_errors:
            given = labels.copy()
            render.mislabel(eye, rays, hits, self._noise, self._error_threshold, given)
        if not picture:
            return Shot(given, disparity, depth, np.empty(0))
        key = time if len(scene.moving_near(eye[:2], time)) else along // 10
        if self._shadows is None or self._shadows[0] != key:
            self._shadows = key, *self._weather.shadows(solids, eye[:2])
        light = *self._shadows[1:], self._weather.light, self._weather.wetness
        rows, _, edges, starts = scene.ground
        radiance = render.shade(rows, edges, starts, eye, rays, hits, labels, solids, self._noise, *light)
        speed = abs(np.interp(time + 1, self.times, self._along) - along)
        return Shot(given, disparity, depth, self._weather.photograph(radiance, time, 3 if speed > 9 else 1))

    def truth(self) -> dict[str, Any]:
        """The contents of `truth.json`: each place where the odometry puts it as we pass. Counts are of our side."""
        lists: dict[str, list[dict[str, Any]]] = {kind: [] for kind in get_args(Kind)}
        for kind, world, tick, details in self.scene.places:
            pose = Pose(*self.odometry[tick]) @ Pose(*self._poses[tick]).inverse @ world
            lists[kind].append({key: round(float(value), 3) for key, value in pose._asdict().items()} | details)
        side = self.conditions.side
        counts = {
            f"{kind}_count": sum(place.get("capacity", 1) for place in lists[kind] if place.get("side", side) == side)
            for kind in ("free", "parked")
        }
        return {"format": 1, "simulated": True, "frame_id": "odom", **counts, **lists}

    @cached_property
    def _error_threshold(self) -> float:
        return float(np.quantile(cv2.resize(self._noise, None, fx=4, fy=4), 1 - self.conditions.label_errors))

    def _reckon(self, rng: np.random.Generator) -> Array:
        """Odometry from the origin, with a wrong wheel size, a gyro bias and noise."""
        error = self.conditions.unsteadiness
        steps = np.diff(self._poses[:, 0] + 1j * self._poses[:, 1], prepend=complex(*self._poses[0, :2]))
        metres = np.abs(steps)
        drift = np.cumsum(error * (rng.normal(0, 2e-4) * metres + rng.normal(0, 4e-4, len(steps)) * metres**0.5))
        scale = 1 + error * (rng.uniform(-0.005, 0.005) + rng.normal(0, 0.02, len(steps)))
        turn = drift - self._poses[0, 2]
        positions = np.cumsum(steps * scale * np.exp(1j * turn))
        return np.column_stack([positions.real, positions.imag, self._poses[:, 2] + turn])

    def _cast(self, time: float, body_rays: Array) -> tuple[Array, Array, Array, Array, Array]:
        """The eye, the rays and the solids in the world, then each pixel's hit and label."""
        along, scene = float(np.interp(time, self.times, self._along)), self.scene
        eye, rotation = self.viewpoint(time)
        rays = (body_rays.reshape(-1, 3) @ rotation.T).reshape(body_rays.shape)
        solids = np.vstack([scene.standing_near(eye[:2]), scene.moving_near(eye[:2], time)])
        solids = solids[np.argsort(np.hypot(*(solids[:, :2] - eye[:2]).T))]  # near ones hide the rest early
        hits, labels = np.empty(rays.shape[:2], render.HIT), np.empty(rays.shape[:2], np.uint8)
        render.cast_ground(*scene.ground, eye, rays, along, hits, labels)
        render.cast_solids(eye, rays, solids, self._faces, self._noise, hits, labels)
        return eye, rays, solids, hits, labels
