"""Pictures and poses in, slots and counts out, with no ROS in between.

picture ─ rectify ─┬─ fuse ─ thin ─ segment ─ watch ─ count
odometry ─── gate ─┘
"""

import logging
from collections import Counter, deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from geoseg_ros.arrays import Array
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking import tracker as parking
from geoseg_ros.segmentation.segmenter import Segmenter
from geoseg_ros.steps import checks
from geoseg_ros.steps.capture import Capture, Packed
from geoseg_ros.steps.count import Count
from geoseg_ros.steps.fuse import Fuse
from geoseg_ros.steps.rectify import Rectify
from geoseg_ros.steps.segment import DARK, Segment, is_dark, parking_segmenter
from geoseg_ros.steps.watch import Watch, remounted
from geoseg_ros.stereo import fusion
from geoseg_ros.survey.slots import Slot
from geoseg_ros.threads import AtOnce, cores
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.gate import OdometryGate
from geoseg_ros.timing.stopwatch import Timings
from geoseg_ros.timing.thinning import Thinning
from geoseg_ros.timing.trajectory import NOTICES, Course
from geoseg_ros.watch import watchman
from geoseg_ros.watch.faults import Fault

Observer = Callable[[Capture], None]
Queue = deque[tuple[Future[Any], Callable[[Any], None]]]  # work on other threads, and what takes its result
UNPOSED = "a frame was dropped: its stamp is out of order, or the odometry gives no pose at it"
OFF_CENTRE = "the Camera's cx is far from the image's middle: unless it is cropped, the Camera is for another size"


class Pipeline:
    """Call `step` for each frame, and read `free_count`, `parked_count` and `slots` at any time.

    Where frames and poses come apart, as in a bag, `add_frame` and `add_pose` take them in any order.
    """

    def __init__(
        self,
        camera: Camera | Lens | None = None,
        config: str | Path | Config | None = None,
        *,
        segmenter: Segmenter | None = None,
        observer: Observer | None = None,
        lag: int = 0,
    ) -> None:
        """`config` is a parameter file. With no `camera`, the images are raw, of its `calibration` and mount.

        `segmenter` replaces its `model`. `observer` is shown each frame once it is counted. `lag` frames may be
        decoded, and as many segmented, on other threads; the counts are behind by those until `catch_up`.
        """
        self.config = config if isinstance(config, Config) else Config.load(Path(config) if config else None)
        self.problems: Counter[str] = Counter()  # how often each came up
        self.timings = Timings()
        self.earlier_drives: list[list[Slot]] = []  # the slots from before each time that the stamps went back

        self._camera = checks.checked_camera(camera, self.config)
        self._gate: OdometryGate[Packed] = OdometryGate(self._follow, self.config.time_offset)
        self._rectify = Rectify(self.config)
        self._may_fuse = self.config.depth_from_motion(isinstance(self._camera, Lens))
        self._fuse = Fuse()
        self._thinning = Thinning()
        self._segmenter = segmenter
        self._watch = Watch(self.config)
        self._count = Count(self.config)

        self._observer = observer
        self._lag = lag
        self._workers = ThreadPoolExecutor(min(2, cores())) if lag else AtOnce()
        self._decoding: Queue = deque()
        self._segmenting: Queue = deque()
        self._shape: Shape | None = None  # of the first frame that was stepped

    @property
    def free_count(self) -> int:
        return self.tracker.free_count

    @property
    def parked_count(self) -> int:
        return self.tracker.parked_count

    @property
    def slots(self) -> list[Slot]:
        return self.tracker.slots

    @property
    def unconfirmed(self) -> list[Slot]:
        """Empty kerb with no sign that anyone parks there. It is in `slots` only with `count_unconfirmed`."""
        return self.tracker.unconfirmed

    @property
    def faults(self) -> list[Fault]:
        """What was wrong with the camera or the odometry in this drive. One that lasts has not `ended`."""
        return self._watch.watchman.log.faults

    @property
    def tracker(self) -> parking.ParkingTracker:
        return self._count.tracker

    def step(self, stamp: float, bgr_image: Array, pose: Sequence[float], depth: Array | None = None) -> None:
        """Add a frame. Input that cannot be used raises a ValueError, and changes nothing.

        `stamp` is in seconds, `pose` is x, y and yaw of `base_link` in the odometry's frame, and `depth` is metres
        along the optical axis, NaN where unknown.
        """
        image = checks.checked_image(bgr_image)
        depth = checks.checked_depth(depth, image.shape[:2])
        if isinstance(self._camera, Camera):
            capture = Capture(checks.checked_stamp(stamp), self._camera, image.copy(), depth)
        else:  # rectifying makes the copy
            lens = self._camera.resized(image.shape[:2])
            capture = Capture(checks.checked_stamp(stamp), lens.camera, image, depth, lens=lens)
        self._step(capture, image.shape[:2], checks.checked_pose(pose))

    def step_labels(self, stamp: float, labels: Array, pose: Sequence[float], depth: Array | None = None) -> None:
        """As `step`, with another segmenter's parking classes in place of the image."""
        if not isinstance(self._camera, Camera):
            raise InputError("labels must be of a rectified picture: give the Pipeline that picture's Camera")
        labels = checks.checked_labels(labels)
        depth = checks.checked_depth(depth, labels.shape)
        capture = Capture(checks.checked_stamp(stamp), self._camera, depth=depth, labels=labels)
        self._step(capture, labels.shape, checks.checked_pose(pose))

    def warm_up(self) -> None:
        """Load the model and every kernel now, so that the first frame does not wait."""
        self._segment.segmenter.warm_up()
        if self._may_fuse:
            fusion.warm_up()
        watchman.warm_up()
        parking.warm_up()

    def add_pose(self, stamp: int, pose: Pose) -> None:
        self._gate.add_pose(stamp, pose)
        self._advance()

    def add_frame(self, capture: Capture) -> None:
        if capture.image is not None:
            _ = self._segment  # a model that cannot be loaded is the caller's error, not a frame's problem
        capture = self._rectified(capture)
        self.add_packed(Packed(capture.stamp, lambda: None, lambda _: capture))

    def add_packed(self, frame: Packed) -> None:
        """A frame that is decoded only if it is needed."""
        self._gate.add(frame.stamp, frame)
        self._advance()

    def catch_up(self, lag: int = 0) -> None:
        """Count the frames that are on other threads, but for the newest `lag` of each kind of work."""
        for queue in (self._decoding, self._segmenting):
            while len(queue) > lag:
                work, go_on = queue.popleft()
                try:
                    go_on(work.result())
                except InputError as error:  # of an earlier frame than the caller's
                    self.problems[str(error)] += 1

    def close(self) -> None:
        """Count the last frames, and let go of the threads and the model. The results stay."""
        self.catch_up()
        self._workers.shutdown()
        vars(self).pop("_segment", None)

    def _advance(self) -> None:
        """Take each frame whose pose is now known through the steps. Stereo fusion needs all, counted or not."""
        for frame, pose in self._gate.posed():
            counts = self._thinning.keeps(frame.stamp, pose)
            if counts or self._may_fuse:
                work = self._started("decoding", frame.decode)
                self._decoding.append((work, partial(self._on_decoded, frame, pose, counts)))
                self.catch_up(self._lag)
        if self._gate.unposed:
            self.problems[UNPOSED] = self._gate.unposed

    def _on_decoded(self, frame: Packed, pose: Pose, counts: bool, decoded: Any) -> None:
        capture = self._rectified(frame.capture(decoded))
        capture = remounted(capture._replace(pose=pose), self._watch.watchman.correction)
        lacks_depth = isinstance(self._camera, Lens) and capture.depth is None
        if capture.image is not None and self.config.depth_from_motion(lacks_depth, capture.camera.looks_sideways):
            with self.timings.of("stereo fusion"):
                capture = self._fuse(capture, counts)
        if counts and capture.image is None:
            self._finish(capture)
        elif counts:
            self._segmenting.append((self._started("segmentation", partial(self._segment, capture)), self._finish))

    def _rectified(self, capture: Capture) -> Capture:
        if self.config.depth_source == "none":
            capture = capture._replace(depth=None)
        if capture.lens is None:
            return capture
        with self.timings.of("rectification"):
            return self._rectify(capture)

    def _started(self, step: str, work: Callable[[], Any]) -> Future[Any]:
        def timed() -> Any:
            with self.timings.of(step):
                return work()

        return self._workers.submit(timed)

    def _finish(self, capture: Capture) -> None:
        if capture.image is not None and is_dark(capture.image):
            self.problems[DARK] += 1
        with self.timings.of("camera watch"):
            capture = self._watch(capture)
        with self.timings.of("parking"):
            self._count(capture)
        if self._observer:
            self._observer(capture)

    def _follow(self, course: Course) -> None:
        """The odometry broke, or time went back."""
        self.catch_up()
        ended = self.tracker
        self._thinning = Thinning()
        self._fuse.follow(course)
        self._watch.follow(course)
        self._count.follow(course)
        self.problems[NOTICES[course]] += 1
        if course is Course.RESTARTS:
            self.earlier_drives.append(ended.slots)

    @cached_property
    def _segment(self) -> Segment:
        """Made on first use, since labels need no model."""
        return Segment(self._segmenter or parking_segmenter(self.config))

    def _step(self, capture: Capture, shape: Shape, pose: Pose) -> None:
        """A Camera holds no size, so only a change of size can be noticed. Each problem is logged once."""
        self._shape = self._shape or shape
        if capture.lens is None and shape != self._shape:
            raise InputError(f"the frames had {self._shape[::-1]} pixels, but this one has {shape[::-1]}")
        known = set(self.problems)
        named = len(self.faults)
        if capture.lens is None and abs(capture.camera.cx / shape[1] - 0.5) > 0.2:
            self.problems[OFF_CENTRE] += 1
        self.add_pose(capture.stamp, pose)
        self.add_frame(capture)
        for problem in [*(self.problems.keys() - known), *self.faults[named:]]:
            logging.getLogger(__name__).warning("at %.3f s: %s", capture.stamp / SECOND, problem)
