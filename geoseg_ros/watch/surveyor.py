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
from geoseg_ros.watch import picture
from geoseg_ros.watch.clock import Offset, Route, time_offset
from geoseg_ros.watch.mount import STREET, Estimate, difference
from geoseg_ros.watch.reading import DEPTH, NO_CORRECTION, TURN, VAGUE, Leg, consensus, corrected, read
from geoseg_ros.watch.tracks import SHORTEST_LEG, WITNESSES, Sight

LONGEST_LEG = 6.0  # metres; the few tracks that survive such a step add up over a drive
SAMPLES = 12  # legs on which each direction of view is tried
YAWS = range(0, 360, 30)  # degrees; a reading finds its way from about 20 off
PITCHES = (5, 35)


class Findings(NamedTuple):
    correction: Array  # as `corrected` takes it
    deviations: Array  # of yaw, pitch and roll in degrees, and of the height in metres
    offset: Offset
    depth_scale: float  # the depth's metres in one of the odometry's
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
        """A rough correction, whichever way the camera looks. The given way stays unless it is clearly worse."""
        given = self.camera
        others = [aimed(math.radians(yaw), math.radians(pitch)) for yaw, pitch in itertools.product(YAWS, PITCHES)]
        trials = [self._tried(replace(given, orientation=orientation)) for orientation in (given.orientation, *others)]
        agreeing, best = max(trials, key=lambda trial: trial[0])
        found = best if agreeing > 1.3 * trials[0][0] else trials[0][1]
        return np.array([*cv2.Rodrigues(found.rotation @ given.rotation.T)[0].ravel(), 0, 0])

    def findings(self) -> Findings:
        estimate = Estimate(self.legs, NO_CORRECTION)
        found = corrected(self.camera, estimate.correction(NO_CORRECTION))
        nudges = np.diag(np.where(estimate.noise < STREET, estimate.deviations, VAGUE))[:4]
        deviations = np.linalg.norm([difference(found, corrected(found, nudge)) for nudge in nudges], axis=0)
        offset = time_offset(self.legs, estimate.reading, self._route)
        return Findings(
            estimate.correction(NO_CORRECTION), deviations, offset, math.exp(estimate.values[DEPTH]), estimate.metres
        )

    def _tried(self, camera: Camera) -> tuple[int, Camera]:
        """Where the samples' readings lead from this mount, and how many tracks agree with it there."""
        values = NO_CORRECTION.copy()
        for _ in range(2):
            legs = [read(key, sight, camera, step, values) for key, sight, step in self._samples]
            values[TURN] = consensus([leg.reading for leg in legs], NO_CORRECTION).values[TURN]
        near = [leg for leg in legs if np.linalg.norm((leg.reading.values - values)[TURN]) < math.radians(10)]
        return sum(leg.agreeing for leg in near), corrected(camera, values)
