"""The watch stage: labelled pictures and poses in; how far to believe each, and from where, out."""

from collections import deque
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import VEHICLE
from geoseg_ros.geometry.camera import Camera, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.watch import picture
from geoseg_ros.watch.clock import UNSURE, Route, time_offset
from geoseg_ros.watch.faults import Kind, Log
from geoseg_ros.watch.mount import HARMLESS, Follower, change
from geoseg_ros.watch.reading import TURN, Leg, corrected, read
from geoseg_ros.watch.tracks import SHORTEST_LEG, WITNESSES, Sight, follow

LONGEST_LEG = 2.0  # metres between two pictures that are tracked
SLOWEST = 0.3  # seconds between frames; beyond it tracking cannot tell, and only repeats are noticed
REST = 0.06  # seconds from one comparison's end to the next one's start, while nothing is amiss
STALE = 10.0  # seconds after which a key picture is given up
CREEP = 0.02  # metres a second, under which the odometry says that we stand
PLAIN = 0.4  # the share of the corners that usually agree, at the least
ASTONISHING = np.array([*np.radians([10, 10, 12]), 0.35, np.inf])  # no street puts one reading this far off
FURTHEST_TURN = np.radians(20)  # that is corrected
GOOD = 0.9  # the quality from which a picture counts in full
BLIND = 0.25  # and under which it does not count
HARMLESS_OFFSET = 0.02  # seconds
TIMING = 3.0  # seconds between two measurements of the time offset

Suspicions = dict[Kind, str]  # each with its detail


class Verdict(NamedTuple):
    camera: Camera  # with the mount as the drive shows it
    pose: Pose  # at the moment when the picture was really taken
    trust: float  # 1 for a good picture, down to 0 for one that must not be used
    mask: Array | None  # true where the picture shows what travels with us


class Watchman:
    """`log` has the faults. `time_offset` is what is added to the stamps."""

    def __init__(self) -> None:
        self.log = Log()
        self.time_offset = 0.0
        self._setup: object = None  # the mount and the size of which we have learnt
        self._suspicions: Suspicions = {}
        self._quality = 1.0
        self._poor_for = 0.0  # metres; a dark lorry beside us is no fault
        self._follower = Follower()
        self._stuck = picture.Stuck()
        self.interrupt()

    @property
    def correction(self) -> Array:
        """Of the given mount, as `corrected` takes it."""
        return self._follower.correction

    def interrupt(self) -> None:
        """The next pose cannot be joined to the last. What we learnt of the camera stays."""
        self._route = Route(frames=2048)
        self._timed: deque[Leg] = deque(maxlen=400)
        self._last: tuple[Sight, Pose] | None = None
        self._key: Sight | None = None  # the picture that the next is compared with
        self._unread = 0.0  # metres since the last reading
        self._rested = -np.inf  # the stamp from which the next comparison may start
        self._timed_at = -np.inf

    def __call__(self, sight: Sight, camera: Camera, pose: Pose) -> Verdict:
        if self._setup != (setup := (camera.position, camera.orientation, sight.labels.shape)):
            self._setup = setup
            self._follower = Follower()
            self._stuck = picture.Stuck()
            self.interrupt()
        last, last_pose = self._last or (sight, pose)
        self._last = sight, pose
        self._route.add(sight.stamp, pose)
        seconds = sight.stamp - last.stamp
        metres = last_pose.distance(pose)

        if self._key is None or sight.stamp - self._key.stamp > STALE:
            self._key = sight
            self._quality = picture.quality(sight)
        elif self._route.is_jerky():
            self._key = sight
            self._suspicions = self._doubts | {Kind.ODOMETRY_JUMPS: ""}
        elif metres > CREEP * seconds:
            self._drive(
                self._key, sight, camera, is_trackable=seconds < SLOWEST and not self.log.has(Kind.ODOMETRY_JUMPS)
            )
        elif seconds < SLOWEST and last.stamp >= self._rested:
            self._stand(last, sight, camera)

        self._poor_for = self._poor_for + metres if self._quality < GOOD else 0.0
        usable = self.log.add(sight.stamp, seconds, metres, self._suspicions | self._adjustments(camera))
        pose = self._pose(sight) if self.time_offset else pose
        return Verdict(
            corrected(camera, self.correction), pose, usable * min(1.0, self._quality / GOOD), self._stuck.mask
        )

    @property
    def _doubts(self) -> Suspicions:
        """The suspicions that only a picture which moves as it should can clear."""
        return {kind: text for kind, text in self._suspicions.items() if kind in (Kind.MIRRORED, Kind.TURNED)}

    def _pose(self, sight: Sight) -> Pose:
        return self._route.pose(sight.stamp + self.time_offset)

    def _drive(self, key: Sight, sight: Sight, camera: Camera, is_trackable: bool) -> None:
        """Compare with the key picture, once we are far enough from it."""
        step = self._pose(key).inverse @ self._pose(sight)
        metres = Pose().distance(step)
        if metres < SHORTEST_LEG:
            return
        if picture.is_repeated(key, sight):
            self._suspicions = self._doubts | {Kind.FROZEN: ""}
            return
        self._key = sight
        self._unread += metres
        self._quality += (picture.quality(sight) - self._quality) * min(1, 3 * (sight.stamp - key.stamp))
        is_due = key.stamp >= self._rested or bool(self._suspicions.keys() - {Kind.SCALE})
        if picture.is_depth_repeated(key, sight):
            self._suspicions = self._doubts | {Kind.FROZEN_DEPTH: ""}
        elif is_trackable and metres < LONGEST_LEG and is_due:
            self._rested = sight.stamp + REST
            self._suspicions = self._of_motion(key, sight, camera, step) | self._of_scale()
        else:
            self._suspicions = self._doubts | self._of_scale()

    def _stand(self, last: Sight, sight: Sight, camera: Camera) -> None:
        """Traffic may pass while we stand, but the street may not."""
        self._rested = sight.stamp + REST
        starts, ends, tried = follow(last, sight, camera, Pose())
        moved = np.linalg.norm(ends - starts, axis=1) > 1.5
        street = last.labels[starts[:, 1], starts[:, 0]] != VEHICLE
        if np.count_nonzero(~moved) > tried / 4:
            self._suspicions.pop(Kind.ODOMETRY_STANDS, "")
        elif np.count_nonzero(moved & street) >= WITNESSES / 2:
            self._suspicions[Kind.ODOMETRY_STANDS] = ""

    def _of_motion(self, key: Sight, sight: Sight, camera: Camera, step: Pose) -> Suspicions:
        """Only tracks that agree raise or clear a suspicion. Too few of them prove nothing."""
        leg = read(key, sight, camera, step, self.correction)
        leg = leg._replace(share=min(self._unread, 3 * leg.metres))
        self._unread = 0.0
        is_plain = leg.agreeing >= max(WITNESSES, PLAIN * leg.tried)
        if not is_plain:
            flipped = read(key.flipped, sight.flipped, camera, step, self.correction)
            if flipped.agreeing > WITNESSES + 1.5 * leg.agreeing and not self._is_astonishing(flipped):
                return {Kind.MIRRORED: ""}
        if leg.agreeing < WITNESSES or (self._doubts and not is_plain):
            return self._doubts
        values, deviations = leg.reading.values, leg.reading.deviations
        if np.linalg.norm(np.maximum(np.abs(values) - deviations, 0)[TURN]) > FURTHEST_TURN:
            return {Kind.TURNED: f"by {np.degrees(np.linalg.norm(values[TURN])):.0f} degrees"}
        if self._quality < GOOD:  # its tracks and labels are too rough to correct anything by
            return {}
        self._follower.add(leg)
        if self._is_astonishing(leg):
            return {Kind.KNOCKED: ""}
        self._stuck.add(sight, camera, leg.share)
        self._follow_clock(leg)
        return {}

    def _is_astonishing(self, leg: Leg) -> bool:
        return bool((np.abs(leg.reading.values - self.correction) > ASTONISHING + 3 * leg.reading.deviations).any())

    def _of_scale(self) -> Suspicions:
        scale = self._follower.wrong_scale
        return {Kind.SCALE: f"1 m of odometry is {scale:.2f} m of depth"} if scale else {}

    def _follow_clock(self, leg: Leg) -> None:
        self._timed.append(leg)
        if leg.ended > self._timed_at + TIMING and self._follower.lasting and not self._follower.wrong_scale:
            self._timed_at = leg.ended
            offset = time_offset(self._timed, self._follower.lasting.reading, self._route)
            miss = abs(offset.seconds - self.time_offset)
            if offset.deviation < UNSURE and miss > HARMLESS_OFFSET + 3 * offset.deviation:
                self.time_offset = offset.seconds

    def _adjustments(self, camera: Camera) -> Suspicions:
        found = {}
        if self._quality < BLIND or self._poor_for > picture.MEMORY:
            found[Kind.BLIND if self._quality < BLIND else Kind.POOR] = ""
        if self._stuck.mask is not None:
            found[Kind.COVERED] = f"{self._stuck.mask.mean():.0%} of it"
        if (np.abs(self.correction) > HARMLESS).any():
            found[Kind.MOUNT] = change(camera, corrected(camera, self.correction))
        if abs(self.time_offset) > HARMLESS_OFFSET:
            found[Kind.CLOCK] = f"by {1000 * self.time_offset:+.0f} ms"
        return found


def warm_up() -> None:
    """Compile or load every kernel now, so that the first real frame does not wait."""
    sight = Sight(0.0, np.zeros((64, 64), np.uint8), np.zeros((64, 64), np.uint8), None)
    read(sight, sight, Camera(30, 30, 32, 32, (0, 0, 1), aimed(1.5, 0)), Pose(0.3), np.zeros(5))
