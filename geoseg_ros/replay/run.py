"""A bag through the same stages as the nodes."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from geoseg_ros.arrays import Array
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.frames import depth_of, parking_segmenter, view_of
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.messages.odometry import PoseQueue
from geoseg_ros.messages.pairing import Pair, Pairer
from geoseg_ros.parking import tracker
from geoseg_ros.parking.view import View
from geoseg_ros.replay.bag import Bag
from geoseg_ros.replay.chain import Chain, Timings
from geoseg_ros.replay.journal import Journal
from geoseg_ros.replay.topics import RECTIFIED, TRANSFORMS, Topics, choose
from geoseg_ros.replay.truth import Score, Truth, score

Watcher = Callable[[Pose, View, Array | None], None]  # is shown each frame's pose, view and picture


class Replay:
    """`run` fills `tracker` and `journal`. A message that cannot be used is skipped and counted in `problems`."""

    def __init__(self, path: Path, config: Config, asked: Topics) -> None:
        self.config, self.bag = config, Bag(path)
        self.topics = choose(self.bag, asked, config.depth_source in ("auto", "topic"), not config.calibration)
        self.tracker, self.journal = tracker.ParkingTracker(config), Journal()
        self.poses: PoseQueue[Pair] = PoseQueue()
        self.frames, self.timings = 0, Timings()
        self.problems: Counter[str] = Counter()
        self._calibration, self._pairer = Calibration(config), Pairer(config.max_stamp_offset)

        self._is_raw, camera = self._read_calibration()
        if self._is_raw:  # a depth image of the raw view does not line up with the rectified one
            self.topics = replace(self.topics, depth=None)
        if config.depth_source == "topic" and not self.topics.depth:
            raise InputError("depth_source is `topic`, but the bag has no disparity or depth for a rectified image")
        by_default = config.depth_source == "auto" and self._is_raw and camera.looks_sideways
        self._from_motion = not self.topics.labels and (by_default or config.depth_source == "motion")
        self._chain = None
        if not self.topics.labels:
            (segmenter := parking_segmenter(config)).warm_up()
            self._chain = Chain(segmenter, self._from_motion, self.timings)

    @property
    def description(self) -> str:
        return f"{self.topics}{'; the image is raw' * self._is_raw}{'; depth from motion' * self._from_motion}"

    def run(self, watch: Watcher | None = None, most_frames: float = math.inf) -> None:
        self._watch, topics = watch, self.topics
        tracker.warm_up()
        handlers = {
            topics.picture: self._pairer.add_picture,
            topics.depth: self._pairer.add_depth,
            topics.info: self._calibration.add_info,
            topics.odom: self._add_odometry,
            topics.fix: lambda fix: self.journal.add_fix(fix),  # a fresh drive has a new journal
        }
        for record in self.bag.records([topic for topic in handlers if topic]):
            with self._noting_problems():
                handlers[record.topic](record.message())
            self._advance(final=False)
            if self.frames >= most_frames:
                break
        self._advance(final=True)
        if not self.frames:
            cause = "the odometry's stamps do not cover the images' stamps"
            raise InputError(self.problems.most_common(1)[0][0] if self.problems else cause)
        if self.poses.unposed > 2:
            self.problems["no odometry at a frame's stamp"] = self.poses.unposed

    def score(self, truth: Truth) -> dict[str, Score]:
        return score(self.tracker.slots, truth, self.journal.track, self.tracker.side, self.config.layout.space_length)

    def _read_calibration(self) -> tuple[bool, Camera]:
        """Ahead of the images, since a bag may hold it once and late. Tells whether they are raw, and their view."""
        calibration, topics = self._calibration, self.topics
        static = [t for t, kind in self.bag.topics.items() if kind == TRANSFORMS and t.endswith("tf_static")]
        for record in self.bag.records(static if calibration.given_mount is None else []):
            calibration.add_transforms(record.message())
        if topics.info:
            calibration.add_info(self.bag.first(topics.info))
        if not topics.labels and not RECTIFIED.search(topics.picture) and calibration.distorts:
            return True, calibration.rectifier(calibration.shape, self.bag.first(topics.picture).header.frame_id).camera
        return False, calibration.camera(calibration.shape)

    def _add_odometry(self, message: Message) -> None:
        if self.poses.add_odometry(message):
            self.tracker, self.journal = tracker.ParkingTracker(self.config), Journal()
            self.problems["time went back, which starts a fresh drive: the results are those of the last one"] += 1

    def _advance(self, final: bool) -> None:
        for pair in self._pairer.pairs(self.topics.depth is not None, final):
            if self._pairer.problem:
                self.problems["a frame had no depth within max_stamp_offset, and went on without"] += 1
            self.poses.add(stamp_of(pair.picture), pair)
        for pair, pose in self.poses.posed():
            with self._noting_problems():
                self._process(pair, pose)

    def _process(self, pair: Pair, pose: Pose) -> None:
        view, image = (
            self._chain(*self._decoded(pair), pose) if self._chain else (view_of(pair, self._calibration), None)
        )
        with self.timings.of("parking"):
            self.tracker.update(view, pose)
        self.journal.add(stamp_of(pair.picture), pose, view, image, self.tracker)
        self.frames += 1
        if self._watch:
            self._watch(pose, view, image)

    def _decoded(self, pair: Pair) -> tuple[Array, Array | None, Camera]:
        with self.timings.of("decoding"):
            image, depth = to_bgr(pair.picture, self.config.bit_depth), None
            with self._noting_problems():
                depth = depth_of(pair, image.shape[:2])
        if not self._is_raw:
            return image, depth, self._calibration.camera(image.shape[:2])
        with self.timings.of("rectification"):
            rectify = self._calibration.rectifier(image.shape[:2], pair.picture.header.frame_id)
            return rectify(image), None, rectify.camera

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems[str(error)] += 1
