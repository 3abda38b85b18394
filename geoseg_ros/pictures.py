"""Picture files, labels in colour, and sheets of pictures."""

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
TILE = 320  # pixels of a sheet's pictures
LINE = 20  # and of a line of its text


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
    colours[: len(classes)] = PARKING_COLOURS if classes == PARKING_CLASSES else _distinct(len(classes))
    return colours


def _distinct(count: int) -> Array:
    """Each next colour is the one that looks least like grey and like all before it."""
    cube = (51 * np.indices((6, 6, 6)).reshape(3, -1).T).astype(np.uint8)
    lab = cv2.cvtColor(cube[None], cv2.COLOR_BGR2Lab)[0].astype(float)
    gaps = np.hypot(*(lab[:, 1:] - 128).T)
    chosen = []
    for _ in range(count):
        chosen.append(gaps.argmax())
        gaps = np.minimum(gaps, np.linalg.norm(lab - lab[chosen[-1]], axis=1))
    return cube[chosen]


def overlay(image: Array, labels: Array, classes: Sequence[str] = PARKING_CLASSES, tint: float = 0.35) -> Array:
    """The BGR image, at the labels' size, tinted by class."""
    image = cv2.resize(image, labels.shape[::-1], interpolation=cv2.INTER_AREA)
    return cv2.addWeighted(image, 1 - tint, palette(tuple(classes)).take(labels, axis=0), tint, 0)


def thumbnail(picture: Array) -> Array:
    """Scaled to fit a sheet's tile."""
    scale = TILE / max(picture.shape[:2])
    size = [max(1, round(side * scale)) for side in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_NEAREST)


def sheet(rows: Sequence[Sequence[tuple[str, Array]]]) -> Array:
    """Rows of BGR pictures, each under its title."""
    strips = []
    for row in rows:
        tiles = [thumbnail(picture) for _, picture in row]
        strip = np.full((LINE + max(map(len, tiles)) + 4, (TILE + 4) * max(map(len, rows)), 3), 255, np.uint8)
        for left, (title, _), tile in zip(range(2, strip.shape[1], TILE + 4), row, tiles):
            strip[LINE : LINE + len(tile), left : left + tile.shape[1]] = tile
            _write(strip[:LINE, left : left + TILE], title)
        strips.append(strip)
    return np.vstack(strips)


def legend(picture: Array, classes: Sequence[str]) -> Array:
    """The picture with the classes' colours and names under it."""
    across = max(1, picture.shape[1] // (TILE // 2 + 20))
    key = np.full((LINE * -(-len(classes) // across), picture.shape[1], 3), 255, np.uint8)
    for index, (name, colour) in enumerate(zip(classes, palette(tuple(classes)))):
        entry = key[index // across * LINE :, index % across * (TILE // 2 + 20) :][:LINE]
        entry[3:-3, 2:18] = 0
        entry[4:-4, 3:17] = colour
        _write(entry[:, 22:], name)
    return np.vstack([picture, key])


def _write(area: Array, text: str) -> None:
    cv2.putText(area, text, (0, LINE - 6), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
