"""The watch stage: labelled pictures and poses in; how far to believe each, and from where, out."""

from collections import deque
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import VEHICLE
from geoseg_ros.geometry.camera import Camera, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.tracks import SHORTEST_LEG, WITNESSES
from geoseg_ros.parking.view import Margins
from geoseg_ros.watch import picture
from geoseg_ros.watch.clock import UNSURE, Route, time_offset
from geoseg_ros.watch.faults import Finding, Kind, Log
from geoseg_ros.watch.mount import HARMLESS, Follower, change
from geoseg_ros.watch.reading import TURN, Leg, corrected, read
from geoseg_ros.watch.sight import Sight

LONGEST_LEG = 2.0  # metres between two pictures that are tracked
LONGEST_SHARE = 5.0  # metres of the drive for which one reading may stand, as after a car that gave none
SLOWEST = 0.3  # seconds between frames; beyond it tracking cannot tell, and only repeats are noticed
REST = 0.06  # seconds from one comparison's end to the next one's start, while nothing is amiss
STALE = 10.0  # seconds after which a key picture is given up
CREEP = 0.02  # metres a second, under which the odometry says that we stand
PLAIN = 0.4  # the share of the corners that usually agree, at the least
ASTONISHING = np.array([*np.radians([8, 8, 12]), 0.35, np.inf])  # no street puts one reading this far off
FURTHEST_TURN = np.radians(20)  # that is corrected
GOOD = 0.9  # the quality from which a picture counts in full
POOR = 0.7  # the most for which any other counts
BLIND = 0.25  # the quality under which it does not count
HARMLESS_OFFSET = 0.02  # seconds
TIMING = 3.0  # seconds between two measurements of the time offset
LONGEST_SAY = 0.15  # seconds for which one look speaks, so that a fault needs several
OF_TRACKS = frozenset({Kind.MIRRORED, Kind.TURNED, Kind.KNOCKED})  # only tracks that agree can raise or clear these
OF_DRIVING = OF_TRACKS | {Kind.FROZEN, Kind.FROZEN_DEPTH, Kind.ODOMETRY_JUMPS}
CANNOT_TELL = Finding({}, OF_TRACKS)


class Verdict(NamedTuple):
    camera: Camera  # with the mount as the drive shows it
    pose: Pose  # at the moment when the picture was really taken
    trust: float  # 1 for a good picture, down to 0 for one that must not be used
    mask: Array | None  # true where the picture shows what travels with us
    margins: Margins


class Watchman:
    """`log` has the faults. `time_offset` is what is added to the stamps."""

    def __init__(self) -> None:
        self.log = Log()
        self.time_offset = 0.0
        self._setup: object = None  # the mount and the size of which we have learnt
        self._quality = 1.0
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
        self._looked_at = -np.inf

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

        if finding := self._look(last, sight, camera, metres):
            say = max(seconds, min(sight.stamp - self._looked_at, LONGEST_SAY))
            self._looked_at = sight.stamp
            self.log.add(sight.stamp, say, finding._replace(suspected=finding.suspected | self._states(sight, camera)))
        is_good = self._quality >= GOOD and not self.log.has(Kind.POOR)
        trust = self.log.admits(metres) * (1.0 if is_good else min(self._quality, POOR))
        pose = self._pose(sight) if self.time_offset else pose
        return Verdict(corrected(camera, self.correction), pose, trust, self._stuck.mask, self._follower.margins)

    def _pose(self, sight: Sight) -> Pose:
        return self._route.pose(sight.stamp + self.time_offset)

    def _look(self, last: Sight, sight: Sight, camera: Camera, metres: float) -> Finding | None:
        """None while there is nothing new to compare."""
        seconds = sight.stamp - last.stamp
        if self._key is None or sight.stamp - self._key.stamp > STALE:
            self._key = sight
            self._quality = picture.quality(sight)
            return Finding({}, frozenset(Kind))
        if self._route.is_jerky():
            self._key = sight
            return Finding({Kind.ODOMETRY_JUMPS: ""}, OF_DRIVING)
        if metres > CREEP * seconds:
            is_trackable = seconds < SLOWEST and not self.log.has(Kind.ODOMETRY_JUMPS)
            return self._drive(self._key, sight, camera, is_trackable)
        return self._stand(last, sight, camera) if seconds < SLOWEST and last.stamp >= self._rested else None

    def _drive(self, key: Sight, sight: Sight, camera: Camera, is_trackable: bool) -> Finding | None:
        """Compare with the key picture, once we are far enough from it."""
        step = self._pose(key).inverse @ self._pose(sight)
        metres = Pose().distance(step)
        if metres < SHORTEST_LEG:
            self._key = sight if sight.tracks else key  # to fall into step with stereo fusion's legs
            return None
        if picture.is_repeated(key, sight):
            return Finding({Kind.FROZEN: ""}, OF_TRACKS)
        self._key = sight
        self._unread += metres
        if picture.is_depth_repeated(key, sight):
            return Finding({Kind.FROZEN_DEPTH: ""}, OF_TRACKS)
        if key.stamp < self._rested and not self.log.doubts & OF_TRACKS:
            return CANNOT_TELL
        self._quality += (picture.quality(sight) - self._quality) * min(1, 3 * (sight.stamp + REST - self._rested))
        self._rested = sight.stamp + REST
        return self._track(key, sight, camera, step) if is_trackable and metres < LONGEST_LEG else CANNOT_TELL

    def _stand(self, last: Sight, sight: Sight, camera: Camera) -> Finding:
        """Traffic may pass while we stand, but the street may not."""
        self._rested = sight.stamp + REST
        _, starts, ends, tried = last.tracks_to(sight, camera, Pose())
        moved = np.linalg.norm(ends - starts, axis=1) > 1.5
        street = last.labels[starts[:, 1], starts[:, 0]] != VEHICLE
        if np.count_nonzero(~moved) > tried / 4:
            return Finding({}, OF_DRIVING)
        if np.count_nonzero(moved & street) >= WITNESSES / 2:
            return Finding({Kind.ODOMETRY_STANDS: ""}, OF_DRIVING)
        return Finding({}, OF_DRIVING | {Kind.ODOMETRY_STANDS})

    def _track(self, key: Sight, sight: Sight, camera: Camera, step: Pose) -> Finding:
        leg = read(key, sight, camera, step, self.correction)
        is_good = self._quality >= GOOD
        is_plain = leg.agreeing >= max(WITNESSES, PLAIN * leg.tried)
        if not is_plain:
            flipped = read(key.flipped, sight.flipped, camera, step, self.correction)
            if flipped.agreeing > WITNESSES + 1.5 * leg.agreeing and not self._is_astonishing(flipped):
                return Finding({Kind.MIRRORED: ""})
        if leg.agreeing < PLAIN / 2 * (leg.tried - WITNESSES) and Kind.TURNED in self.log.doubts and is_good:
            return Finding({Kind.TURNED: ""})  # a turned view defeats most tracking, which bears the doubt out
        if leg.agreeing < WITNESSES or (self.log.has(Kind.MIRRORED) and not is_plain):
            return CANNOT_TELL
        turn = leg.reading.values[TURN]
        if np.linalg.norm(np.maximum(np.abs(turn) - leg.reading.deviations[TURN], 0)) > FURTHEST_TURN:
            return Finding({Kind.TURNED: f"by {np.degrees(np.linalg.norm(turn)):.0f} degrees"})
        if Kind.TURNED in self.log.doubts and not (is_plain and leg.shows_direction):
            return CANNOT_TELL
        if not is_good:  # its tracks and labels are too rough to correct anything by
            return Finding({})
        if leg.shows_direction:
            self._follower.add(leg._replace(share=min(self._unread, LONGEST_SHARE)))
            self._unread = 0.0
        if self._is_astonishing(leg):
            return Finding({Kind.KNOCKED: ""})
        self._stuck.add(sight, camera, 2 * leg.metres)
        self._follow_clock(leg)
        return Finding({})

    def _is_astonishing(self, leg: Leg) -> bool:
        return bool((np.abs(leg.reading.values - self.correction) > ASTONISHING + 3 * leg.reading.deviations).any())

    def _follow_clock(self, leg: Leg) -> None:
        self._timed.append(leg)
        if leg.ended > self._timed_at + TIMING and self._follower.lasting and not self._follower.wrong_scale:
            self._timed_at = leg.ended
            offset = time_offset(self._timed, self._follower.lasting.reading, self._route)
            miss = abs(offset.seconds - self.time_offset)
            if offset.deviation < UNSURE and miss > HARMLESS_OFFSET + 3 * offset.deviation:
                self.time_offset = offset.seconds

    def _states(self, sight: Sight, camera: Camera) -> dict[Kind, str]:
        """What many frames have shown."""
        found = {}
        if scale := self._follower.wrong_scale:
            found[Kind.SCALE] = f"1 m of odometry is {scale:.2f} m of depth"
        if self._quality < BLIND:
            found[Kind.BLIND] = ""
        elif self._quality < GOOD and (self.log.has(Kind.POOR) or np.mean(sight.labels == VEHICLE) < 0.5):
            found[Kind.POOR] = ""  # a dark lorry beside us is no fault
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
