"""The mount and the time offset from a whole recording, at leisure."""

import itertools
import math
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.tracks import SHORTEST_LEG, WITNESSES
from geoseg_ros.watch import picture
from geoseg_ros.watch.clock import Offset, Route, time_offset
from geoseg_ros.watch.mount import Estimate, difference
from geoseg_ros.watch.reading import DEPTH, NO_CORRECTION, VAGUE, Leg, consensus, corrected, misfits, read
from geoseg_ros.watch.sight import Sight

LONGEST_LEG = 6.0  # metres; the few tracks that survive such a step add up over a drive
SAMPLES = 12  # legs on which each direction of view is tried
YAWS = range(0, 360, 30)  # degrees; a reading finds its way from about 20 off
PITCHES = (5, 35)
HEIGHTS = (1, 0.6, 0.8, 1.25, 1.6)  # times the given one


class Findings(NamedTuple):
    correction: Array  # as `corrected` takes it
    deviations: Array  # of yaw, pitch and roll in degrees, and of the height in metres
    offset: Offset
    depth_scale: float | None  # the depth's metres in one of the odometry's, if there is depth
    metres: float  # over which the pictures moved with the odometry


class Surveyor:
    """Is shown a drive's frames, and reads each pair of them under the mount that they come with."""

    def __init__(self) -> None:
        self.legs: list[Leg] = []
        self.driven = 0.0  # metres
        self._route = Route(frames=2**15)
        self._key: tuple[Sight, Pose] | None = None
        self._samples: list[tuple[Sight, Sight, Pose]] = []

    def add(self, sight: Sight, camera: Camera, pose: Pose) -> None:
        self.camera = camera
        key, key_pose = self._key = self._key or (sight, pose)
        if sight.stamp < key.stamp:  # a bag's later drives would be on another clock
            return
        self._route.add(sight.stamp, pose)
        if (metres := key_pose.distance(pose)) < SHORTEST_LEG:
            return
        self._key = sight, pose
        if metres > LONGEST_LEG:
            return
        self.driven += metres
        if picture.is_repeated(key, sight):
            return
        step = key_pose.inverse @ pose
        if len(self._samples) < SAMPLES and self.driven > 2 * len(self._samples):
            self._samples.append((key, sight, step))
        if (leg := read(key, sight, camera, step, NO_CORRECTION)).agreeing >= WITNESSES:
            self.legs.append(leg)

    def search(self) -> Array:
        """A rough correction, whichever way the camera looks and however high it is."""
        given = self.camera
        x, y, height = given.position
        ways = [aimed(math.radians(yaw), math.radians(pitch)) for yaw, pitch in itertools.product(YAWS, PITCHES)]
        found = self._best([given, *(replace(given, orientation=way) for way in ways)])
        found = self._best([replace(found, position=(x, y, height * factor)) for factor in HEIGHTS])
        turn = cv2.Rodrigues(found.rotation @ given.rotation.T)[0].ravel()
        return np.array([*turn, math.log(found.position[2] / height), 0])

    def findings(self) -> Findings:
        estimate = Estimate(self.legs, NO_CORRECTION)
        found = corrected(self.camera, estimate.correction(NO_CORRECTION))
        nudges = np.diag(np.where(estimate.shown, estimate.deviations, VAGUE))[:4]
        deviations = np.linalg.norm([difference(found, corrected(found, nudge)) for nudge in nudges], axis=0)
        offset = time_offset(self.legs, estimate.reading, self._route)
        scale = math.exp(estimate.values[DEPTH]) if estimate.shown[DEPTH] else None
        return Findings(estimate.correction(NO_CORRECTION), deviations, offset, scale, estimate.metres)

    def _best(self, cameras: list[Camera]) -> Camera:
        """The first stays unless another is clearly better."""
        trials = [self._tried(camera) for camera in cameras]
        support, best = max(trials, key=lambda trial: trial[0])
        return best if support > 1.2 * trials[0][0] else trials[0][1]

    def _tried(self, camera: Camera) -> tuple[float, Camera]:
        """Where the samples' readings lead from this mount, and how many tracks support it there."""
        values = NO_CORRECTION
        for _ in range(2):
            legs = [read(key, sight, camera, step, values) for key, sight, step in self._samples]
            readings = [leg.reading for leg in legs]
            values = consensus(readings, values).values
        fits = 1 / (1 + misfits(readings, values) / 20)
        return float(fits @ [leg.agreeing for leg in legs]), corrected(camera, values)
