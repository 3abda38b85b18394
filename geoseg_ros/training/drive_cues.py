"""What a drive tells about its pictures for nothing: heights, the ground that we drove over, and other views."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from geoseg_ros.arrays import Array
from geoseg_ros.classes import HORIZONTAL, MARKING, ROAD, VEHICLE, VERTICAL
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.training.varied import Varied

GROUND = [ROAD, MARKING, HORIZONTAL]
STANDING = [VEHICLE, VERTICAL]
DOUBT = 0.2  # the likelihood of a class that a cue speaks against. Cues err, so a sure teacher overrules them
REACH = 15.0  # metres within which the ground is taken to be level
RAISED = 0.4  # metres: higher than a kerb and the depth's error
LEVEL = 0.05
TRACK = 0.8  # metres from our path that our wheels cover
NEIGHBOURS = 2  # kept frames before and after one that vote on it


class Sighting(NamedTuple):
    frame: Frame
    pose: Pose
    beliefs: Array  # the teacher's


def informed_beliefs(drive: Varied, beliefs: Sequence[Array]) -> Iterator[Array]:
    """For each kept frame. Only what is near along the drive is asked, since odometry drifts and breaks."""
    sightings = [Sighting(kept.frame, kept.pose, each) for kept, each in zip(drive.kept, beliefs)]
    driven, *track = np.transpose(drive.track)
    for index, kept in enumerate(drive.kept):
        around = range(max(0, index - NEIGHBOURS), min(len(sightings), index + NEIGHBOURS + 1))
        neighbours = [sightings[i] for i in around if i != index and abs(drive.kept[i].along - kept.along) < REACH]
        stretch = kept.along + np.arange(-REACH, REACH, TRACK / 4)
        yield informed(sightings[index], neighbours, np.column_stack([np.interp(stretch, driven, x) for x in track]))


def informed(sighting: Sighting, neighbours: Sequence[Sighting], path: Array) -> Array:
    """The teacher's beliefs, times each cue's likelihood. `path` holds points that we drove over, densely."""
    ground, near = ground_points(sighting.frame, sighting.pose)
    beliefs = agreed(sighting.beliefs, ground, near, neighbours)
    driven = KDTree(path).query(ground, distance_upper_bound=TRACK)[0] < TRACK
    beliefs[HORIZONTAL, near & driven] *= DOUBT
    if (points := sighting.frame.points()) is not None:
        close = np.hypot(points[0], points[1]) < REACH
        beliefs[GROUND] *= np.where(close & (points[2] > RAISED), DOUBT, 1)
        beliefs[STANDING] *= np.where(close & (points[2] < LEVEL), DOUBT**0.5, 1)  # depth often misses thin things
    return beliefs


def agreed(beliefs: Array, ground: Array, near: Array, neighbours: Sequence[Sighting]) -> Array:
    """Whether ground is road or not is put to the vote of all views that see ground there."""
    beliefs = beliefs + np.float32(1e-6)
    votes = beliefs[GROUND]
    for other in neighbours:
        votes += near * seen_by(other, ground)
    off_road = votes[2] / votes.sum(axis=0)
    total = beliefs[GROUND].sum(axis=0)
    beliefs[[ROAD, MARKING]] *= total * (1 - off_road) / (beliefs[ROAD] + beliefs[MARKING])
    beliefs[HORIZONTAL] = total * off_road
    return beliefs


def ground_points(frame: Frame, pose: Pose) -> tuple[Array, Array]:
    """Where each pixel's ray meets level ground, in the odometry's frame, and whether that is within reach."""
    camera = _camera(frame)
    rays = camera.rays(frame.shape)
    offsets = rays[..., :2] * camera.position[2] / np.maximum(-rays[..., 2:], 1e-6)
    points = (offsets + camera.position[:2]) @ pose.matrix[:2, :2].T + pose[:2]
    return points, np.linalg.norm(offsets, axis=2) < REACH


def seen_by(other: Sighting, ground: Array) -> Array:
    """Another view's beliefs in the ground classes at these points; 0 where it does not see them."""
    projection = _camera(other.frame).projection @ other.pose.inverse.matrix
    u, v, depth = np.moveaxis(ground @ projection[:, :2].T + projection[:, 3], 2, 0)
    sees = (depth > 0.1) & (depth < REACH)
    columns, rows = (np.divide(x, depth, out=np.full_like(x, -9), where=sees).astype(np.float32) for x in (u, v))
    return np.array([cv2.remap(plane, columns, rows, cv2.INTER_LINEAR) for plane in other.beliefs[GROUND]])


def _camera(frame: Frame) -> Camera:
    assert frame.camera is not None
    return frame.camera
