"""What another set's classes mean to a model."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import MARKING, PARKING_CLASSES, ROAD, VERTICAL
from geoseg_ros.errors import InputError
from geoseg_ros.files import read_yaml, shipped, validated


def meanings_of(
    labelled: Sequence[str], classes: Sequence[str], loose: Mapping[str, Sequence[int]] | None = None
) -> Array:
    """How well each of a model's `classes` answers each label value of a set: 256 x classes.

    `loose` names the set's classes that could be any of several, or none, of the model's.
    """
    meanings = np.zeros((256, len(classes)), np.float32)
    parking = tuple(classes) == PARKING_CLASSES
    known = {name: index for index, name in enumerate(classes)}
    if parking:
        known |= read_class_map(shipped("config/class_map.yaml"))
    for value, name in enumerate(labelled):
        if name not in known and not parking:
            raise InputError(f"the folder's class `{name}` is not among the model's: {', '.join(classes)}")
        usual = [known.get(name, known.get(name.lower(), VERTICAL))]
        meanings[value, list((loose or {}).get(name, usual))] = 1
    if parking and not meanings[:, MARKING].any():
        meanings[:, MARKING] = meanings[:, ROAD] / 2  # right, but not to be preferred to road
    return meanings


def read_class_map(path: Path) -> dict[str, int]:
    """The parking class of each name that the file lists, in lower case."""
    classes: dict[str, int] = {}
    for target, names in validated(dict[str, list[str]], read_yaml(path), path).items():
        if target not in PARKING_CLASSES:
            raise InputError(f"{path}: `{target}` is none of the parking classes, {', '.join(PARKING_CLASSES)}")
        index = PARKING_CLASSES.index(target)
        for name in names:
            if classes.setdefault(name.strip().lower(), index) != index:
                raise InputError(f"{path} lists `{name}` under two classes")
    return classes
