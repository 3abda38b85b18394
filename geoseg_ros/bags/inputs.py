"""What a bag gives the stages: its topics, its camera, and where depth and motion come from."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import DISPARITY, OUR_OUTPUT, Topics, choose, is_depth
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Shape
from geoseg_ros.geometry.rectification import view_for
from geoseg_ros.messages.calibration import RECTIFIED, Calibration
from geoseg_ros.messages.camera_info import rotation_of
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.messages.motion import TRANSFORMS, Motion
from geoseg_ros.messages.transforms import Frames, frame_of
from geoseg_ros.timing import SECOND

READ_AHEAD = 30 * SECOND  # of /tf, to learn which of its links are fixed
TRIES = 30  # pictures, to find one that is not damaged


class Inputs:
    """The calibration is read ahead of the images, since a bag may hold it once and late."""

    def __init__(self, bag: Bag, config: Config, asked: Topics) -> None:
        self.calibration = calibration = Calibration(config)
        wants_depth = config.depth_source in ("auto", "topic")
        self.topics = topics = choose(bag, asked, wants_depth, _read_transforms(bag, calibration.frames))
        if topics.info:
            calibration.info_topic = topics.info
            calibration.add_info(bag.first(topics.info))
        elif not config.calibration:
            raise InputError(
                "the bag has no calibration: record the CameraInfo topic, or set `calibration` for a raw camera"
            )
        calibration.picture_frame = frame_of(bag.first(topics.picture))
        self.shape = _shape_of(bag, topics.picture)

        is_open = config.image_kind == "auto" and not topics.labels
        self.seems_raw = is_open and not RECTIFIED.search(topics.picture) and calibration.distorts
        self.is_raw = self.seems_raw or (config.image_kind == "raw" and not topics.labels)
        self.lens = calibration.lens(self.shape) if self.is_raw else None
        self.camera = view_for(self.lens)[0] if self.lens else calibration.camera(self.shape)
        (self.lens.camera if self.lens else self.camera).check_mount()

        self.unused_depth = self._unused_depth(bag, asked) if wants_depth else ""  # and why
        if self.unused_depth:
            self.topics = replace(topics, depth=None)
        if config.depth_source == "topic" and not self.topics.depth:
            raise InputError(f"depth_source is `topic`, but {self.unused_depth or 'the bag has no disparity or depth'}")
        self.from_motion = not (topics.labels or self.topics.depth) and config.depth_from_motion(
            self.is_raw, self.camera.looks_sideways
        )
        self._remarks = {
            "the image is raw" + " (if it is rectified, set image_kind)" * self.seems_raw: self.is_raw,
            "depth from motion": self.from_motion,
            f"no depth topic is read, as depth_source is {config.depth_source}": not wants_depth,
        }

    def __str__(self) -> str:
        return "; ".join([str(self.topics), *(remark for remark, holds in self._remarks.items() if holds)])

    def fixed_frame(self, bag: Bag) -> str:
        """The frame in which the vehicle moves."""
        motion = Motion(self.calibration.frames)
        for record in bag.records([self.topics.odom or ""]):
            with suppress(InputError):
                if motion.poses(record.message()):
                    break
        return motion.frame_id

    def other_reading(self) -> tuple[Array, str] | None:
        """How the mount would seem turned if the CameraInfo's R were meant the other way, and that `camera_frame`."""
        if self.is_raw or np.allclose(rotation := rotation_of(self.calibration.info), np.eye(3)):
            return None
        return (rotation, "rectified") if np.allclose(self.calibration.rectification, rotation) else (rotation.T, "raw")

    def _unused_depth(self, bag: Bag, asked: Topics) -> str:
        depth = self.topics.depth
        if depth is None:
            others = [topic for topic in bag.topics if not OUR_OUTPUT.search(topic) and is_depth(bag, topic)]
            if not others:
                return ""
            return (
                f"the depth on {', '.join(others)} is not used, as it is not of the picture's frame "
                f"`{self.calibration.frame}`: register it to the picture, or name it with --depth-topic if it is"
            )
        is_disparity = bag.topics[depth] == DISPARITY
        if self.is_raw and not self.topics.info and (is_disparity or RECTIFIED.search(depth)):
            return f"the depth on {depth} is not used, as it is rectified and no CameraInfo says how"
        if is_disparity and not asked.depth and self.calibration.centre.any() and bag.first(depth).t > 0:
            return f"the depth on {depth} is not used, as it is the first camera's and the picture is the second's"
        return ""


def _read_transforms(bag: Bag, frames: Frames) -> set[str]:
    """Into `frames`. Gives the topics on which the vehicle moves."""
    topics = [topic for topic, kind in bag.topics.items() if kind == TRANSFORMS]
    for record in bag.records([topic for topic in topics if topic.endswith("tf_static")]):
        with suppress(InputError):
            frames.add_static(record.message())
    moving = set()
    motion = Motion(frames)
    start = None
    for record in bag.records([topic for topic in topics if not topic.endswith("tf_static")]):
        start = start or record.time
        if record.time > start + READ_AHEAD:
            break
        with suppress(InputError):
            if motion.poses(record.message()):
                moving.add(record.topic)
    return moving


def _shape_of(bag: Bag, picture: str) -> Shape:
    for record in islice(bag.records([picture]), TRIES):
        with suppress(InputError):
            return to_bgr(record.message()).shape[:2]
    return to_bgr(bag.first(picture)).shape[:2]  # which names the cause
