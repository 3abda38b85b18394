"""A bag's messages into the pipeline."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.depth import depth_of
from geoseg_ros.messages.images import to_bgr, to_labels
from geoseg_ros.messages.motion import Motion
from geoseg_ros.parking.tracker import ParkingTracker, warm_up
from geoseg_ros.pipeline import UNPOSED, Observer, Pipeline
from geoseg_ros.replay.journal import Journal
from geoseg_ros.scoring.truth import Score, Truth, score
from geoseg_ros.steps.capture import Capture, Packed
from geoseg_ros.steps.segment import DARK
from geoseg_ros.timing.pairing import Pair, Pairer
from geoseg_ros.timing.trajectory import NOTICES
from geoseg_ros.watch.faults import Fault

LAG = 4  # frames that are decoded, and as many that are segmented, on other threads while we read and count
SUSPICIOUS = 0.1  # of the way with no evidence, from which a picture that seems raw is tried as a rectified one
UNCOVERED = "the odometry's stamps do not cover the images' stamps; `geoseg check` says more"


class Trip(NamedTuple):
    """One drive's results. A bag in which time goes back holds several."""

    tracker: ParkingTracker
    journal: Journal
    faults: list[Fault]

    def score(self, truth: Truth) -> dict[str, Score]:
        tracker = self.tracker
        return score(tracker.slots, truth, self.journal.track, tracker.side, tracker.settings.styles[0].space)


class Decoded(NamedTuple):
    picture: Array  # or labels
    depth: Array | None
    problem: str = ""  # of the depth


class Replay:
    """`run` fills `trips`. A message that cannot be used is skipped and counted in `problems`."""

    def __init__(self, bag: Bag | Path, config: Config, asked: Topics) -> None:
        self.config = config
        self.bag = bag if isinstance(bag, Bag) else Bag(bag)
        self.inputs = Inputs(self.bag, config, asked)
        self.pipeline = Pipeline(self.inputs.lens or self.inputs.camera, config, observer=self._on_counted, lag=LAG)
        self.problems = self.pipeline.problems
        self.timings = self.pipeline.timings
        self.trips = [Trip(self.pipeline.tracker, Journal(), self.pipeline.faults)]
        self.frames = 0
        self.stopped = False
        self._info = self.inputs.calibration.info
        self._pairer = Pairer(config.max_stamp_offset)
        self._motion = Motion(self.inputs.calibration.frames)
        if self.inputs.topics.labels:
            warm_up()
        else:
            self.pipeline.warm_up()

    @property
    def frame_id(self) -> str:
        """Of the slots."""
        return self._motion.frame_id

    @property
    def complete(self) -> bool:
        return self.bag.complete and not self.stopped

    @property
    def unsurveyed_share(self) -> float:
        """Of the way, on which the camera gave no evidence."""
        unsurveyed = sum(fault.unsurveyed for trip in self.trips for fault in trip.faults)
        return unsurveyed / max(1.0, sum(trip.journal.metres for trip in self.trips))

    def run(self, observer: Observer | None = None, stop: Callable[[], bool] = lambda: False) -> None:
        """`observer` is shown each frame once it is counted, and `stop` is asked after each message."""
        self._observer = observer
        topics = self.inputs.topics
        handlers = {
            topics.picture: lambda message: self._pairer.add_picture(stamp_of(message), message),
            topics.depth: lambda message: self._pairer.add_depth(stamp_of(message), message),
            topics.info: self._add_info,
            topics.odom: self._add_odometry,
            topics.fix: lambda message: self.trips[-1].journal.add_fix(message),
        }
        for record in self.bag.records([topic for topic in handlers if topic]):
            with self._noting_problems():
                handlers[record.topic](record.message())
            self._add_frames(final=False)
            if self.frames and stop():
                self.stopped = True
                break
        self._add_frames(final=True)
        self.pipeline.close()
        self._conclude()

    def _conclude(self) -> None:
        if self.problems[UNPOSED] <= 2 or not self.frames:  # a recording's first frames often precede its odometry
            del self.problems[UNPOSED]
        if not self.frames:
            causes = [problem for problem, _ in self.problems.most_common() if problem not in NOTICES.values()]
            raise InputError(causes[0] if causes else UNCOVERED)
        if self.problems[DARK] == self.frames:
            raise InputError(DARK)
        if self.inputs.seems_raw and self.unsurveyed_share > SUSPICIOUS and self._fits_as_rectified():
            raise InputError(
                f"the pictures on {self.inputs.topics.picture} are rectified already, in spite of that name: only so "
                "do they move with the odometry; set image_kind to rectified"
            )
        for problem in filter(None, (self.inputs.unused_depth, self._motion.problem)):
            self.problems[problem] = self.frames
        self.trips = [trip for trip in self.trips if trip.journal.snapshots]
        if len(self.trips) > 1:
            self.problems["an earlier drive of this bag is in a folder `drive_N`"] = len(self.trips) - 1

    def _fits_as_rectified(self) -> bool:
        try:
            other = Replay(self.bag, self.config.model_copy(update={"image_kind": "rectified"}), self.inputs.topics)
            other.run(stop=lambda: other.frames >= self.frames)
        except InputError:
            return False
        return not other.unsurveyed_share

    def _add_info(self, message: Message) -> None:
        self._info = message

    def _add_odometry(self, message: Message) -> None:
        for stamp, pose in self._motion.poses(message):
            self.pipeline.add_pose(stamp, pose)
        if self.pipeline.tracker is not self.trips[-1].tracker:
            self.trips.append(Trip(self.pipeline.tracker, Journal(), self.pipeline.faults))

    def _add_frames(self, final: bool) -> None:
        for pair in self._pairer.pairs(self.inputs.topics.depth is not None, final):
            if self._pairer.problem:
                self.problems["a frame had no depth within max_stamp_offset, and went on without"] += 1
            capture = partial(self._capture, pair, self._info)
            self.pipeline.add_packed(Packed(pair.stamp, partial(self._decoded, pair), capture))

    def _decoded(self, pair: Pair) -> Decoded:
        if self.inputs.topics.labels:
            labels = to_labels(pair.picture)
            return Decoded(labels, depth_of(pair.depth, labels.shape))
        image = to_bgr(pair.picture, self.config.bit_depth)
        try:
            depth = depth_of(pair.depth, image.shape[:2])
        except InputError as error:  # the picture goes on without it
            return Decoded(image, None, str(error))
        is_empty = depth is not None and np.isnan(depth[::4, ::4]).all()
        return Decoded(image, depth, "a depth image holds no valid value" if is_empty else "")

    def _capture(self, pair: Pair, info: Message, decoded: Decoded) -> Capture:
        """`info` is the CameraInfo that held when the picture came."""
        picture, depth, problem = decoded
        if problem:
            self.problems[problem] += 1
        shape = picture.shape[:2]
        calibration = self.inputs.calibration
        calibration.add_info(info)
        if self.inputs.topics.labels:
            return Capture(pair.stamp, calibration.camera(shape), depth=depth, labels=picture)
        if self.inputs.lens:
            lens = calibration.lens(shape)
            depth_lens = pair.depth and calibration.depth_lens(lens, pair.depth, self.inputs.topics.depth or "")
            return Capture(pair.stamp, lens.camera, picture, depth, lens=lens, depth_lens=depth_lens)
        return Capture(pair.stamp, calibration.camera(shape), picture, depth)

    def _on_counted(self, capture: Capture) -> None:
        trip = self.trips[-1]
        trip.journal.add(capture, trip.tracker)
        self.frames += 1
        if self._observer:
            self._observer(capture)

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems[str(error)] += 1
