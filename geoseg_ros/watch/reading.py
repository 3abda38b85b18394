"""What one pair of pictures says about the mount, and what many such readings agree on.

A reading corrects the given mount by five numbers: a rotation vector in `base_link` axes, the logarithm of the
height's factor, and that of the factor by which the depth is too long. The odometry's metre is the unit.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.rotation import about, quaternion_of
from geoseg_ros.watch.sight import Sight

TURN, HEIGHT, DEPTH = slice(0, 3), 3, 4
BANK = 0  # the turn around the direction of travel, which only the road's plane shows
NO_CORRECTION = np.zeros(5)
UNKNOWNS = 8  # the five, and how the body turned between the pictures without the odometry knowing
VAGUE = np.array([*np.radians([15, 15, 15]), 0.4, 0.4])  # what is assumed of the five before any reading
WILDEST = 1.2  # that any of them may become, so that nonsense cannot run away
SWAY = np.radians([0.4, 0.4, 0.15])  # the usual unknown turn between two pictures
GYRO = np.radians(0.03)  # the odometry's own error in one turn
# The fit first stays near its start, where a few reflections cannot pull it away, and looks further only if it must.
LENIENCIES = ((6.0, 3.0, 2.0, 1.0, 1.0), (16.0, 8.0, 4.0, 2.0, 1.0, 1.0))
TRACKING_ERROR = 0.3  # pixels
ROUGHNESS = 0.03  # the relative error of a point's depth, and of its lying on the road's plane
FURTHEST = 15.0  # metres of depth to which the road is taken for a plane
WIDEST = 7.0  # and metres to the side: further out lie side streets and yards, with slopes of their own
VAGUEST = np.radians(1.7)  # the deviation of a leg's direction of travel, above which it does not show it
LONGER = np.array([0, 0, 0, -1.0, 1.0])  # what a reading shows of a step that was longer than the odometry says
# How the truth differs from frame to frame: the body leans, the road tilts, and one step is measured long or short.
SCATTER = np.diag(np.square([*np.radians([0.7, 0.7, 0.7]), 0.02, 0.01])) + 0.02**2 * np.outer(LONGER, LONGER)


@dataclass(frozen=True)
class Reading:
    values: Array
    information: Array  # the inverse of their covariance; singular where the pictures say nothing

    @cached_property
    def covariance(self) -> Array:
        return np.linalg.inv(self.information + np.diag(VAGUE**-2))

    @cached_property
    def deviations(self) -> Array:
        return np.sqrt(np.diag(self.covariance))


class Leg(NamedTuple):
    """The way between two pictures."""

    began: float
    ended: float
    metres: float  # by the odometry
    share: float  # the metres of the drive that it stands for, since not every pair of pictures is read
    turn: float  # radians, by the pictures
    turn_weight: float  # the inverse of its variance
    reading: Reading
    tried: int  # corners that were sought
    agreeing: int  # those that moved as a standing point does

    @property
    def shows_direction(self) -> bool:
        """That of travel. A leg that does not, as from one strip of the picture, would only mislead."""
        return bool(np.hypot(*self.reading.deviations[1:3]) <= VAGUEST)


def corrected(camera: Camera, values: Array) -> Camera:
    return _corrected(camera, tuple(values)) if values.any() else camera


@lru_cache(maxsize=8)
def _corrected(camera: Camera, values: tuple[float, ...]) -> Camera:
    x, y, height = camera.position
    orientation = quaternion_of(about(values[TURN]) @ camera.rotation)
    return replace(camera, position=(x, y, height * np.exp(values[HEIGHT])), orientation=orientation)


def read(sight: Sight, later: Sight, camera: Camera, step: Pose, start: Array) -> Leg:
    """Robust least squares from `start`, over the tracks that begin in `sight` and a grid of its road's depths."""
    tracks = sight.tracks_to(later, corrected(camera, start), step)
    points = np.vstack([tracks.starts, _road_grid(sight)])
    ends = np.full(points.shape, np.nan)
    ends[: len(tracks.ends)] = tracks.ends
    normalised = (np.hstack([points, ends]) - 2 * [camera.cx, camera.cy]) / (2 * [camera.fx, camera.fy])
    table = np.column_stack([normalised, sight.nearness(points), sight.is_road(points)])

    expected = np.concatenate([start, np.zeros(3)])
    prior = np.diag(np.concatenate([VAGUE, SWAY]) ** -2)
    motion = step.inverse.matrix
    for leniencies in LENIENCIES:
        values = expected.copy()
        for leniency in leniencies:
            normal, slope, agreeing = _normal_equations(values, table, camera.mount, motion, camera.fx, leniency)
            values -= np.linalg.solve(normal + prior, slope + prior @ (values - expected))
            values = values.clip(-WILDEST, WILDEST)
        if agreeing >= 0.6 * len(tracks.ends):
            break
    own = normal[:5, :5] - normal[:5, 5:] @ np.linalg.solve((normal + prior)[5:, 5:], normal[5:, :5])
    reading = Reading(values[:5], np.linalg.solve(np.eye(5) + own @ SCATTER, own))
    metres = math.hypot(step.x, step.y)
    doubt = np.linalg.inv(normal + prior)[7, 7]
    shown = max(1 - doubt * prior[7, 7], 1e-3)  # the share of a missed turn that gets past the prior
    turn = step.yaw - values[7] / shown
    turn_weight = 1 / (doubt / shown + GYRO**2)
    return Leg(sight.stamp, later.stamp, metres, metres, turn, turn_weight, reading, tracks.tried, agreeing)


def consensus(readings: Sequence[Reading], start: Array) -> Reading:
    """The mean of the readings, in which those far from the rest hardly count. What none shows stays at `start`."""
    values = np.array([reading.values for reading in readings])
    information = np.array([reading.information for reading in readings])
    prior = np.diag(VAGUE**-2)
    pulls = np.einsum("nij,nj->ni", information, values)
    weights = np.ones(len(readings))
    for leniency in (64, 16, 8, 8):
        total = np.einsum("n,nij->ij", weights, information)
        mean = np.linalg.solve(total + prior, weights @ pulls + prior @ start)
        weights = 1 / (1 + np.einsum("ni,ni->n", pulls - information @ mean, values - mean) / leniency) ** 2
    return Reading(mean, total)


def misfits(readings: Sequence[Reading], values: Array) -> Array:
    """Each reading's squared distance from `values`, in its own deviations."""
    offsets = np.array([reading.values for reading in readings]) - values
    return np.einsum("ni,nij,nj->n", offsets, np.array([reading.information for reading in readings]), offsets)


def _road_grid(sight: Sight) -> Array:
    grid = np.mgrid[8 : sight.grey.shape[1] : 16, 4 : len(sight.grey) : 12].reshape(2, -1).T
    return grid[sight.is_road(grid) & (sight.nearness(grid) > 1 / FURTHEST)]


@inlined
def _rotated(by: Array, x: float, y: float, z: float) -> tuple[float, float, float]:
    """Rodrigues' formula for the rotation vector `by`, to the third order."""
    square = by[0] ** 2 + by[1] ** 2 + by[2] ** 2
    sine, versine = 1 - square / 6, 0.5 - square / 24
    a, b, c = by[1] * z - by[2] * y, by[2] * x - by[0] * z, by[0] * y - by[1] * x
    return (
        x + sine * a + versine * (by[1] * c - by[2] * b),
        y + sine * b + versine * (by[2] * a - by[0] * c),
        z + sine * c + versine * (by[0] * b - by[1] * a),
    )


@kernel
def _misses(values: Array, table: Array, mount: Array, motion: Array, misses: Array) -> None:
    """For each point: how far it is off its epipolar line, then along it from the road's plane and from its depth,
    how far its depth is off that plane, and its parallax. What cannot be said is NaN."""
    axes, moved = np.empty((4, 3)), np.zeros((3, 4))  # the optical axes and the eye; the same from the later picture
    for i in range(3):
        axes[i, 0], axes[i, 1], axes[i, 2] = _rotated(values, mount[0, i], mount[1, i], mount[2, i])
    axes[3, 0], axes[3, 1], axes[3, 2] = mount[0, 3], mount[1, 3], mount[2, 3] * np.exp(values[3])
    for i in range(4):
        x, y, z = _rotated(values[5:], axes[i, 0], axes[i, 1], axes[i, 2])
        for k in range(3):
            later = motion[k, 0] * x + motion[k, 1] * y + motion[k, 2] * z + (i == 3) * (motion[k, 3] - axes[3, k])
            for j in range(3):
                moved[j, i] += axes[j, k] * later
    scale = np.exp(values[4])
    for n in range(len(table)):
        u, v, end_u, end_v = table[n, 0], table[n, 1], table[n, 2], table[n, 3]
        measured = table[n, 4] * scale
        plane = -(axes[0, 2] * u + axes[1, 2] * v + axes[2, 2]) / axes[3, 2] if table[n, 5] else np.nan
        if abs(axes[0, 1] * u + axes[1, 1] * v + axes[2, 1]) > WIDEST * plane:
            plane = np.nan
        z = moved[2, 0] * u + moved[2, 1] * v + moved[2, 2]
        flow_u = end_u * z - moved[0, 0] * u - moved[0, 1] * v - moved[0, 2]
        flow_v = end_v * z - moved[1, 0] * u - moved[1, 1] * v - moved[1, 2]
        line_u, line_v = moved[0, 3] - end_u * moved[2, 3], moved[1, 3] - end_v * moved[2, 3]
        length = np.sqrt(line_u**2 + line_v**2)
        parallax = (flow_u * line_u + flow_v * line_v) / length
        misses[n, 0] = (flow_u * line_v - flow_v * line_u) / length
        misses[n, 1] = parallax - plane * length
        misses[n, 2] = parallax - measured * length
        misses[n, 3] = plane / measured - 1
        misses[n, 4] = parallax


@kernel
def _normal_equations(
    values: Array, table: Array, mount: Array, motion: Array, focal: float, leniency: float
) -> tuple[Array, Array, int]:
    """Of one Gauss-Newton step, in which a miss of several times `leniency` deviations hardly counts."""
    misses = np.empty((UNKNOWNS + 1, len(table), 5))
    for i in range(UNKNOWNS + 1):
        nudged = values.copy()
        if i < UNKNOWNS:
            nudged[i] += 1e-6
        _misses(nudged, table, mount, motion, misses[i])
    normal, slope, agreeing, pixel = np.zeros((UNKNOWNS, UNKNOWNS)), np.zeros(UNKNOWNS), 0, TRACKING_ERROR / focal
    for n in range(len(table)):
        here = misses[UNKNOWNS, n]
        across, along = pixel + 0.005 * abs(here[4]), pixel + ROUGHNESS * abs(here[4])
        agreeing += abs(here[0]) < 3 * across and here[4] > 3 * pixel
        for kind, deviation in enumerate((across, along, along, ROUGHNESS)):
            off = here[kind] ** 2 + (here[0] ** 2 * (along / across) ** 2 if 0 < kind < 3 else 0.0)
            if not np.isfinite(off + misses[:, n, kind].sum()) or here[4] < -3 * pixel * leniency:
                continue
            weight = 1 / (deviation * (1 + off / (2 * leniency * deviation) ** 2)) ** 2
            for i in range(UNKNOWNS):
                gain = weight * (misses[i, n, kind] - here[kind]) * 1e6
                slope[i] += gain * here[kind]
                for j in range(UNKNOWNS):
                    normal[i, j] += gain * (misses[j, n, kind] - here[kind]) * 1e6
    return normal, slope, agreeing
