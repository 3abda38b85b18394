"""Varied frames of a drive as a labelled folder, whose labels are a model's drafts."""

from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

import cv2
import numpy as np
from scipy.spatial.distance import pdist, squareform

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.errors import InputError
from geoseg_ros.files import write_text
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.labelled.folder import FolderWriter
from geoseg_ros.pictures import overlay, palette
from geoseg_ros.replay.run import Replay
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.steps.capture import Capture

APART = 1.0  # metres between frames that are considered


class Candidate(NamedTuple):
    frame: Frame
    labels: Array
    thumbnail: Array


class Varied:
    """Keeps `count` frames of a stream: with each one more, one of the two most alike goes."""

    def __init__(self, count: int) -> None:
        self.kept: list[Candidate] = []
        self._count = count
        self._pose = Pose(np.inf)

    def __call__(self, capture: Capture) -> None:
        if capture.image is None or self._pose.distance(capture.pose) < APART:
            return
        self._pose = capture.pose
        view = capture.view
        thumbnail = cv2.resize(overlay(capture.image, view.labels), (12, 9), interpolation=cv2.INTER_AREA).ravel()
        self.kept.append(Candidate(Frame(capture.image, view.depth, view.camera), view.labels, thumbnail))
        if len(self.kept) > self._count:
            distances = squareform(pdist([candidate.thumbnail for candidate in self.kept]))
            np.fill_diagonal(distances, np.inf)
            del self.kept[int(distances.min(axis=1).argmin())]


def export_drafts(replay: Replay, count: int, folder: Path) -> int:
    """Also writes `drafts.zip`, the labels in the "Segmentation mask 1.1" form that CVAT imports."""
    if replay.inputs.topics.labels:
        raise InputError("drafts come from a model and an image topic, not from --labels-topic")
    writer = FolderWriter(folder, PARKING_CLASSES)
    varied = Varied(count)
    replay.run(varied)
    colours = palette(PARKING_CLASSES)
    names = [f"frame_{index:04}" for index in range(len(varied.kept))]
    legend = [f"{name}:{r},{g},{b}::" for name, (b, g, r) in zip(PARKING_CLASSES, colours)]
    with ZipFile(folder / "drafts.zip", "w") as archive:
        archive.writestr(
            "labelmap.txt", "\n".join(["# label:color_rgb:parts:actions", "background:0,0,0::", *legend, ""])
        )
        archive.writestr("ImageSets/Segmentation/default.txt", "\n".join([*names, ""]))
        for name, (frame, labels, _) in zip(names, varied.kept):
            writer.add("train", name, frame, colours[labels])
            archive.write(folder / "train/labels" / f"{name}.png", f"SegmentationClass/{name}.png")
    write_text(
        folder / "README.txt", "The labels are model-labelled drafts. Correct them, or paint what is unsure black.\n"
    )
    return len(names)
