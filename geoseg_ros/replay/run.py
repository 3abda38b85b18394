"""A bag through the same stages as the nodes."""

from collections import Counter, deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from geoseg_ros.arrays import Array
from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import Message, stamp_of
from geoseg_ros.messages.frames import DARK, depth_of, is_dark, parking_segmenter, view_of
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.parking.tracker import ParkingTracker, warm_up
from geoseg_ros.parking.view import View
from geoseg_ros.replay.chain import Chain, Timings
from geoseg_ros.replay.journal import Journal
from geoseg_ros.scoring.truth import Score, Truth, score
from geoseg_ros.threads import cores
from geoseg_ros.timing.gate import PoseQueue
from geoseg_ros.timing.pairing import Pair, Pairer
from geoseg_ros.timing.trajectory import BROKEN, Course

Watcher = Callable[[Pose, View, Array | None], None]  # is shown each frame's pose, view and picture
AHEAD = 4  # frames that are segmented, on other threads, while the parking stage catches up


class Trip(NamedTuple):
    """One drive's results. A bag in which time goes back holds several."""

    tracker: ParkingTracker
    journal: Journal

    def score(self, truth: Truth) -> dict[str, Score]:
        tracker = self.tracker
        return score(tracker.slots, truth, self.journal.track, tracker.side, tracker.settings.layout.space_length)


class Replay:
    """`run` fills `trips`. A message that cannot be used is skipped and counted in `problems`."""

    def __init__(self, path: Path, config: Config, asked: Topics) -> None:
        self.config, self.bag = config, Bag(path)
        self.inputs = Inputs(self.bag, config, asked)
        self.trips = [Trip(ParkingTracker(config), Journal())]
        self.poses: PoseQueue[Pair] = PoseQueue()
        self.frames, self.timings, self.stopped = 0, Timings(), False
        self.problems: Counter[str] = Counter()
        self._calibration, self._pairer = self.inputs.calibration, Pairer(config.max_stamp_offset)
        self._chain = None
        self._workers = ThreadPoolExecutor(1 if self.inputs.from_motion else min(2, cores()))  # fusion needs the order
        self._pending: deque[tuple[int, Pose, Future[tuple[View, Array | None]]]] = deque()
        if not self.inputs.topics.labels:
            (segmenter := parking_segmenter(config)).warm_up()
            self._chain = Chain(segmenter, self.inputs.from_motion, self.timings)

    @property
    def complete(self) -> bool:
        return self.bag.complete and not self.stopped

    def run(self, watch: Watcher | None = None, stop: Callable[[], bool] = lambda: False) -> None:
        """`stop` is asked after each message."""
        self._watch, topics = watch, self.inputs.topics
        warm_up()
        handlers = {
            topics.picture: self._pairer.add_picture,
            topics.depth: self._pairer.add_depth,
            topics.info: self._calibration.add_info,
            topics.odom: self._add_odometry,
            topics.fix: lambda fix: self.trips[-1].journal.add_fix(fix),
        }
        for record in self.bag.records([topic for topic in handlers if topic]):
            with self._noting_problems():
                handlers[record.topic](record.message())
            self._advance(final=False)
            if self.frames and stop():
                self.stopped = True
                break
        self._advance(final=True)
        self._track(leave=0)
        if not self.frames:
            cause = "the odometry's stamps do not cover the images' stamps; `geoseg check` says more"
            raise InputError(self.problems.most_common(1)[0][0] if self.problems else cause)
        if self.poses.unposed > 2:
            self.problems["no odometry at a frame's stamp"] = self.poses.unposed
        self.trips = [trip for trip in self.trips if trip.journal.snapshots]

    def _add_odometry(self, message: Message) -> None:
        course = self.poses.add_odometry(message)
        if course is not Course.GOES_ON:
            self._track(leave=0)
        if course is Course.BREAKS:
            self.trips[-1].tracker.interrupt()
            self.problems[BROKEN] += 1
        elif course is Course.RESTARTS:
            self.trips.append(Trip(ParkingTracker(self.config), Journal()))
            self.problems["time went back, which starts a fresh drive: the earlier ones are in folders `drive_N`"] += 1

    def _advance(self, final: bool) -> None:
        for pair in self._pairer.pairs(self.inputs.topics.depth is not None, final):
            if self._pairer.problem:
                self.problems["a frame had no depth within max_stamp_offset, and went on without"] += 1
            self.poses.add(stamp_of(pair.picture), pair)
        for pair, pose in self.poses.posed():
            with self._noting_problems():
                self._pending.append((stamp_of(pair.picture), pose, self._viewed(pair, pose)))
            self._track(leave=AHEAD)

    def _viewed(self, pair: Pair, pose: Pose) -> Future[tuple[View, Array | None]]:
        """The calibration is read now, since a later message may change it."""
        if self._chain:
            return self._workers.submit(self._chain, *self._decoded(pair), pose)
        view = view_of(pair, self._calibration)
        return self._workers.submit(lambda: (view, None))

    def _track(self, leave: int) -> None:
        while len(self._pending) > leave:
            stamp, pose, future = self._pending.popleft()
            with self._noting_problems():
                self._process(stamp, pose, *future.result())

    def _process(self, stamp: int, pose: Pose, view: View, image: Array | None) -> None:
        if image is not None and is_dark(image):
            self.problems[DARK] += 1
        tracker, journal = self.trips[-1]
        with self.timings.of("parking"):
            tracker.update(view, pose)
        journal.add(stamp, pose, view, image, tracker)
        self.frames += 1
        if self._watch:
            self._watch(pose, view, image)

    def _decoded(self, pair: Pair) -> tuple[Array, Array | None, Camera]:
        with self.timings.of("decoding"):
            image, depth = to_bgr(pair.picture, self.config.bit_depth), None
            with self._noting_problems():
                depth = depth_of(pair, image.shape[:2])
        if not self.inputs.is_raw:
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
