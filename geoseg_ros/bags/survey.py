"""What a whole bag's stamps say about its streams: rates, gaps and offsets, and the cure for each problem."""

from array import array
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.messages import stamp_of
from geoseg_ros.messages.motion import Motion
from geoseg_ros.timing import BACK, SECOND
from geoseg_ros.timing.cadence import LOSS_CURE, Cadence
from geoseg_ros.timing.trajectory import longest_gap

SLOWEST_CAMERA = 9.5  # Hz
LONGEST_STEP = 1.5  # metres between frames


class Finding(NamedTuple):
    problem: str
    cure: str
    fatal: bool = False


class Stream:
    def __init__(self, topic: str) -> None:
        self.topic = topic
        self.cadence = Cadence()
        self.stamps = array("q")
        self.delays = array("q")  # from the stamp to the recording

    def add(self, stamp: int, recorded: int) -> None:
        self.cadence.add(stamp)
        self.stamps.append(stamp)
        self.delays.append(recorded - stamp)

    def __str__(self) -> str:
        cadence = self.cadence
        figures = f"{cadence.count} messages at {cadence.rate:.1f} Hz, {cadence.missing} missing"
        return f"{self.topic}: {figures}, longest gap {cadence.longest_gap:.2f} s, recorded {self.delay:+.3f} s late"

    @property
    def delay(self) -> float:
        return float(np.median(self.delays or [0])) / SECOND


class Survey:
    def __init__(self, bag: Bag, inputs: Inputs, config: Config) -> None:
        self._bag = bag
        self._topics = topics = inputs.topics
        self._config = config
        self.streams = {topic: Stream(topic) for topic in (topics.picture, topics.depth, topics.odom) if topic}
        self._picture = self.streams[topics.picture]
        self._odom = self.streams[topics.odom or ""]
        track = array("d")
        motion = Motion(inputs.calibration.frames)
        for record in bag.records(self.streams):
            with suppress(InputError):  # the replay names these
                message = record.message()
                if record.topic != topics.odom:
                    self.streams[record.topic].add(stamp_of(message), record.time)
                    continue
                for stamp, pose in motion.poses(message):
                    self._odom.add(stamp, record.time)
                    track.extend(pose[:2])
        self._steps = np.hypot(*np.diff(np.reshape(track, (-1, 2)), axis=0).T)

    def findings(self) -> Iterator[Finding]:
        if not self._bag.complete:
            yield Finding("the bag was cut short", "nothing: it is read up to the cut")
        if unstamped := [stream for stream in self.streams.values() if len(set(stream.stamps)) < 2]:
            for stream in unstamped:
                problem = f"{stream.topic} has no two valid messages with different stamps"
                yield Finding(problem, "its driver must fill in header.stamp", stream.topic != self._topics.depth)
            return
        for stream in self.streams.values():
            if np.count_nonzero(np.diff(stream.stamps) < -BACK):
                yield Finding(f"time goes back on {stream.topic}", "record one drive a bag, after the clock is set")
            if stream.cadence.missing > 0.1 * stream.cadence.count:
                yield Finding(f"{stream.cadence.missing} messages of {stream.topic} are missing", LOSS_CURE)
        yield from self._odometry()
        if self._topics.depth:
            yield from self._depth(self.streams[self._topics.depth])

    def depth_offsets(self) -> Array:
        """Seconds from each picture to the depth that is nearest in time."""
        depths = np.sort(self.streams[self._topics.depth or ""].stamps)
        pictures = np.array(self._picture.stamps)
        around = np.searchsorted(depths, pictures)[:, None] + [-1, 0]
        offsets = depths[around.clip(0, len(depths) - 1)] - pictures[:, None]
        return offsets[np.arange(len(offsets)), np.abs(offsets).argmin(axis=1)] / SECOND

    def _odometry(self) -> Iterator[Finding]:
        picture = self._picture
        odom = self._odom
        poses = np.sort(odom.stamps)
        frames = np.array(picture.stamps)
        after = np.searchsorted(poses, frames).clip(1, len(poses) - 1)
        gaps = poses[after] - poses[after - 1]
        is_bridged = gaps <= longest_gap(float(np.median(np.diff(poses))))
        covered = np.mean((poses[0] <= frames) & (frames <= poses[-1]) & is_bridged)
        if abs(apart := picture.delay - odom.delay) > 0.5:
            problem = (
                f"the pictures' clock is {abs(apart):.2f} s {'behind' if apart > 0 else 'ahead of'} the odometry's"
            )
            yield Finding(problem, "stamp both from one clock, as with PTP or chrony", not covered)
        if covered < 0.95:
            cure = "publish odometry at 10 Hz or more for the whole drive"
            yield Finding(f"{1 - covered:.0%} of the pictures have no odometry around their stamp", cure, not covered)
        if self._steps.sum() < self._config.space_length:
            yield Finding(f"the odometry moves only {self._steps.sum():.1f} m", "drive, or check that it is in metres")
        step = np.percentile(self._steps, 90) * odom.cadence.rate / picture.cadence.rate if picture.cadence.rate else 0
        if picture.cadence.rate < SLOWEST_CAMERA or step > LONGEST_STEP:
            problem = f"at {picture.cadence.rate:.1f} Hz the pictures are up to {step:.1f} m apart"
            yield Finding(problem, f"record 10 Hz or more, and a picture every {LONGEST_STEP} m")

    def _depth(self, depth: Stream) -> Iterator[Finding]:
        offsets = self.depth_offsets()
        if (unpaired := np.mean(np.abs(offsets) > self._config.max_stamp_offset)) > 0.1:
            problem = f"{unpaired:.0%} of the pictures have no depth within max_stamp_offset"
            enough = 1.1 * np.percentile(abs(offsets), 90)
            cure = f"give {depth.topic} its picture's stamp, or set max_stamp_offset: {enough:.3f}"
            slower = depth.cadence.rate < 0.8 * self._picture.cadence.rate
            yield Finding(problem, "publish depth for every picture" if slower else cure)
