"""Picture files, and labels in colour."""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import PARKING_CLASSES
from geoseg_ros.errors import InputError
from geoseg_ros.files import written_whole

SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}
PARKING_COLOURS = [(60, 190, 60), (40, 40, 235), (255, 255, 255), (30, 215, 250), (200, 110, 40)]  # BGR


def pictures_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in SUFFIXES)


def decoded(data: Array, flags: int) -> Array | None:
    """None for bytes that are no picture, or that claim an absurd size."""
    try:
        return cv2.imdecode(data, flags)
    except cv2.error:
        return None


def read_picture(path: Path, flags: int = cv2.IMREAD_COLOR) -> Array:
    picture = decoded(np.fromfile(path, np.uint8), flags)
    if picture is None:
        raise InputError(f"{path} is not a picture that can be read")
    return picture


def write_picture(path: Path, picture: Array) -> None:
    if not cv2.haveImageWriter(path.name):
        raise InputError(f"{path} does not end in a picture format, such as .png")
    with written_whole(path) as scratch:
        cv2.imencode(path.suffix, picture)[1].tofile(scratch)


@lru_cache
def palette(classes: tuple[str, ...]) -> Array:
    """A BGR colour for each label value; black for values that are no class."""
    colours = np.zeros((256, 3), np.uint8)
    hues = [[(index * 67 % 180, 255 - 70 * (index % 2), 240) for index in range(len(classes))]]
    spread = cv2.cvtColor(np.array(hues, np.uint8), cv2.COLOR_HSV2BGR)[0]
    colours[: len(classes)] = PARKING_COLOURS if classes == PARKING_CLASSES else spread
    return colours


def overlay(image: Array, labels: Array, classes: Sequence[str] = PARKING_CLASSES) -> Array:
    """The BGR image, at the labels' size, tinted by class."""
    image = cv2.resize(image, labels.shape[::-1], interpolation=cv2.INTER_AREA)
    return cv2.addWeighted(image, 0.65, palette(tuple(classes))[labels], 0.35, 0)
