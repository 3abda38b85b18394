"""The real pictures that `parking` is fitted on. No `test` picture is read, nor a drive's frames near one."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.bags.topics import Topics
from geoseg_ros.classes import HORIZONTAL, MARKING, PARKING_CLASSES, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.config import Config
from geoseg_ros.labelled.class_map import meanings_of
from geoseg_ros.labelled.folder import LabelledFolder, Sample
from geoseg_ros.pictures import pictures_in, read_picture
from geoseg_ros.replay.run import Replay
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.training.paste import obstacle_cutouts
from geoseg_ros.training.varied import Varied, varied_frames

# The general-purpose sets show cars from the side, but do not tell road from pavement.
LOOSE: dict[str, dict[str, list[int]]] = {
    "stanford": {"road": [ROAD, HORIZONTAL], "object": [VERTICAL, VEHICLE], "water": [], "mountain": []},
    "msrc21": {"road": [ROAD, HORIZONTAL], "water": [], "aeroplane": [], "boat": []},
}
STREET_SCENES = {"car", "road", "bicycle", "building", "vertical_background"}
OBSTACLES = {"person", "rider", "pedestrian", "bicyclist", "bicycle", "motorcycle", "chair"}
PAINTED, BARE = 250, 251  # label values of road with and without a marking
OWN_ROOF = 0.76  # of the rows of a picture in `side_views`, below which it shows its own vehicle


def labelled(path: Path) -> list[Sample]:
    """No set tells markings from road, but for the pictures that have a mask in `lane_markings`."""
    folder = LabelledFolder(path)
    meanings = meanings_of(folder.classes, PARKING_CLASSES, LOOSE.get(path.name))
    meanings[:, MARKING] = 0.8 * meanings[:, ROAD]
    meanings[[PAINTED, BARE], [MARKING, ROAD]] = 1
    masks = {mask.stem: mask for mask in pictures_in(path / "train/lane_markings")}
    samples = []
    for sample in folder.samples("train"):
        if STREET_SCENES & {folder.classes[value] for value in np.unique(sample.labels) if value != UNLABELLED}:
            own = replace(sample, name=f"{path.name}/{sample.name}", meanings=meanings)
            samples += [_with_markings(own, masks[sample.name])] * 3 if sample.name in masks else [own]
    return samples


def _with_markings(sample: Sample, mask: Path) -> Sample:
    """The masks are coarse, so their rims stay either."""
    painted = cv2.resize(read_picture(mask, cv2.IMREAD_GRAYSCALE), sample.labels.shape[::-1])
    road = sample.classes == ROAD
    labels = np.select([road & (painted > 160), road & (painted == 0)], [PAINTED, BARE], sample.labels.astype(int))
    return replace(sample, labels=labels.astype(np.uint8))


def obstacles(path: Path) -> list[Array]:
    folder = LabelledFolder(path)
    values = [value for value, name in enumerate(folder.classes) if name in OBSTACLES]
    return [cutout for sample in folder.samples("train") for cutout in obstacle_cutouts(sample, values)]


def side_views(folder: Path) -> list[Sample]:
    """They have no labels. Each pixel above the vehicle's own roof has the value 0, which allows every class."""
    meanings = np.zeros((256, len(PARKING_CLASSES)), np.float32)
    meanings[0] = 1
    samples = []
    for path in pictures_in(folder):
        image = read_picture(path)
        labels = np.zeros(image.shape[:2], np.uint8)
        labels[int(OWN_ROOF * len(labels)) :] = UNLABELLED
        samples.append(Sample(f"side_views/{path.stem}", Frame(image), labels, meanings))
    return samples


def frames_of(drive: Path, apart: float) -> Varied:
    return varied_frames(Replay(drive / "bag", Config.load(None), Topics()), 1000, apart)


def with_geometry(samples: list[Sample], drives: Path) -> list[Sample]:
    """`nuscenes_side` holds frames of the drives, named DRIVE_INDEX. The bags have their depth and camera."""
    names = [sample.name.partition("/")[2].rpartition("_") for sample in samples]
    kept = {drive: frames_of(drives / f"nuscenes_{drive}", 0).kept for drive in {name[0] for name in names}}
    frames = [kept[drive][int(index)].frame for drive, _, index in names]
    return [
        replace(sample, frame=replace(frame.resized(sample.frame.shape), image=sample.frame.image))
        for sample, frame in zip(samples, frames)
    ]
