"""A bag through the same stages as the nodes."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from geoseg_ros.arrays import Array
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.frames import depth_of, parking_segmenter, view_of
from geoseg_ros.messages.images import from_millimetres, to_bgr, to_millimetres
from geoseg_ros.messages.odometry import PoseQueue
from geoseg_ros.messages.pairing import Pair, Pairer
from geoseg_ros.parking import tracker
from geoseg_ros.parking.view import View
from geoseg_ros.replay.bag import Bag
from geoseg_ros.replay.journal import Journal
from geoseg_ros.replay.topics import TRANSFORMS, Topics, choose
from geoseg_ros.replay.truth import Score, Truth, score
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.segmenter import at_working_size

Watcher = Callable[[Pose, View, Array | None], None]  # is shown each frame's pose, view and picture


class Replay:
    """`run` fills `tracker` and `journal`. A message that cannot be used is skipped and counted in `problems`."""

    def __init__(self, path: Path, config: Config, asked: Topics) -> None:
        self.config, self.bag = config, Bag(path)
        self.topics = choose(self.bag, asked, config.depth_source != "none")
        if config.depth_source == "topic" and not self.topics.depth:
            raise InputError("depth_source is `topic`, but the bag has no disparity or depth for this camera")
        self.tracker, self.journal = tracker.ParkingTracker(config), Journal()
        self.poses: PoseQueue[Pair] = PoseQueue()
        self.frames = 0
        self.problems: Counter[str] = Counter()
        self.milliseconds: dict[str, Counter[float]] = defaultdict(Counter)
        self._segmenter = None if self.topics.labels else parking_segmenter(config)
        self._calibration, self._pairer = Calibration(config), Pairer(config.max_stamp_offset)

    def run(self, watch: Watcher | None = None) -> None:
        self._watch = watch
        topics = self.topics
        self._read_calibration()
        if self._segmenter:
            self._segmenter.warm_up()
        tracker.warm_up()
        handlers = {
            topics.picture: self._pairer.add_picture,
            topics.depth: self._pairer.add_depth,
            topics.info: self._calibration.add_info,
            topics.odom: self._add_odometry,
            topics.fix: lambda fix: self.journal.add_fix(fix),
        }
        for record in self.bag.records([topic for topic in handlers if topic]):
            with self._noting_problems():
                handlers[record.topic](record.message())
            self._advance(final=False)
        self._advance(final=True)
        if not self.frames:
            cause = "the odometry's stamps do not cover the images' stamps"
            raise InputError(self.problems.most_common(1)[0][0] if self.problems else cause)
        if self.poses.unposed > 2:
            self.problems["no odometry at a frame's stamp"] = self.poses.unposed

    def score(self, truth: Truth) -> dict[str, Score]:
        return score(self.tracker.slots, truth, self.journal.track, self.tracker.side, self.config.layout.space_length)

    def _read_calibration(self) -> None:
        """Ahead of the images, since a bag may hold it once and late."""
        assert self.topics.info is not None
        self._calibration.add_info(info := self.bag.first(self.topics.info))
        static = [t for t, kind in self.bag.topics.items() if kind == TRANSFORMS and t.endswith("tf_static")]
        for record in self.bag.records(static if self._calibration.given_mount is None else []):
            self._calibration.add_transforms(record.message())
        self._calibration.camera((info.roi.height or info.height, info.roi.width or info.width))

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
        view, image = self._view(pair)
        with self._timing("parking"):
            self.tracker.update(view, pose)
        self.journal.add(stamp_of(pair.picture), pose, view, image, self.tracker)
        self.frames += 1
        if self._watch:
            self._watch(pose, view, image)

    def _view(self, pair: Pair) -> tuple[View, Array | None]:
        if self._segmenter is None:
            return view_of(pair, self._calibration), None
        with self._timing("decoding"):
            image = to_bgr(pair.picture, self.config.bit_depth)
            camera, depth = self._calibration.camera(image.shape[:2]), None
            with self._noting_problems():
                depth = depth_of(pair, image.shape[:2])
        with self._timing("segmentation"):
            frame = at_working_size(Frame.checked(image, depth, camera), self._segmenter.settings)
            labels = self._segmenter.segment(frame).labels
        depth = None if frame.depth is None else from_millimetres(to_millimetres(frame.depth))  # as it is sent live
        return View.of(labels, depth, camera.resized(image.shape[:2], frame.shape)), frame.image

    @contextmanager
    def _noting_problems(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems[str(error)] += 1

    @contextmanager
    def _timing(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.milliseconds[stage][round(1000 * (time.perf_counter() - start), 1)] += 1
