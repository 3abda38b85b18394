"""Choosing varied frames of a drive."""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial.distance import pdist, squareform
from tqdm import tqdm

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.pictures import overlay
from geoseg_ros.replay.run import Replay
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.steps.capture import Capture


class Kept(NamedTuple):
    frame: Frame
    labels: Array  # the model's
    pose: Pose
    along: float  # metres driven
    thumbnail: Array


class Varied:
    """Keeps `count` frames of a stream, at least `apart` metres apart: with one more, one of the most alike goes."""

    def __init__(self, count: int, apart: float = 1.0) -> None:
        self.kept: list[Kept] = []
        self.track: list[tuple[float, float, float]] = []  # metres driven, x and y
        self._count = count
        self._apart = apart
        self._pose = Pose(np.inf)

    def __call__(self, capture: Capture) -> None:
        step = self._pose.distance(capture.pose)
        if capture.image is None or capture.labels is None or step < self._apart:
            return
        self._pose = capture.pose
        along = self.track[-1][0] + step if self.track else 0.0
        self.track.append((along, capture.pose.x, capture.pose.y))
        frame = Frame(capture.image, capture.view.depth, capture.view.camera)
        thumbnail = cv2.resize(overlay(capture.image, capture.labels), (12, 9), interpolation=cv2.INTER_AREA).ravel()
        self.kept.append(Kept(frame, capture.labels, capture.pose, along, thumbnail))
        if len(self.kept) > self._count:
            distances = squareform(pdist([each.thumbnail for each in self.kept]))
            np.fill_diagonal(distances, np.inf)
            del self.kept[int(distances.min(axis=1).argmin())]


def varied_frames(replay: Replay, count: int, apart: float = 1.0) -> Varied:
    if replay.inputs.topics.labels:
        raise InputError("this needs the camera's pictures, so it takes no --labels-topic")
    varied = Varied(count, apart)
    with tqdm(desc="reading", unit=" frames", leave=False, disable=None) as bar:

        def observe(capture: Capture) -> None:
            varied(capture)
            bar.update()

        replay.run(observe)
    return varied
