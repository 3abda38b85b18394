"""A labelled folder: `classes.yaml`, `train/` and `test/`, and perhaps a camera."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml
from pydantic import BaseModel, Field, PositiveFloat

from geoseg_ros.arrays import Array
from geoseg_ros.classes import MARKING, PARKING_CLASSES, UNLABELLED
from geoseg_ros.errors import InputError
from geoseg_ros.files import read_yaml, validated, write_text
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.labelled.class_map import meanings_of
from geoseg_ros.pictures import palette, pictures_in, read_picture, write_picture
from geoseg_ros.segmentation.frame import Frame, nearest, working_shape
from geoseg_ros.stereo.matching import depth_from_disparity, match

DISPARITY_SCALE = 256  # of the 16-bit PNGs in `disparity/`, where 0 is unknown


@dataclass(frozen=True)
class Sample:
    """`meanings[value, class]` is how well a class answers a label value; a value may allow several."""

    name: str
    frame: Frame
    labels: Array
    meanings: Array

    @property
    def classes(self) -> Array:
        """Each pixel's preferred class."""
        preferred = np.where(self.meanings.any(axis=1), self.meanings.argmax(axis=1), UNLABELLED)
        return preferred.astype(np.uint8)[self.labels]

    def resized(self, shape: Shape) -> "Sample":
        return replace(self, frame=self.frame.resized(shape), labels=nearest(self.labels, shape))

    def within(self, pixels: int) -> "Sample":
        """Shrunk to about this area if it is larger. 0 is no limit."""
        return self.resized(working_shape(self.frame.shape, pixels, 8)) if self.labels.size > pixels > 0 else self

    def mirrored(self) -> "Sample":
        image = self.frame.image
        depth = self.frame.depth
        camera = self.frame.camera
        depth = None if depth is None else cv2.flip(depth, 1)
        camera = camera and camera.mirrored(self.frame.shape)
        return replace(self, frame=Frame(cv2.flip(image, 1), depth, camera), labels=cv2.flip(self.labels, 1))


def held_out(samples: Sequence[Sample], every: int) -> tuple[list[Sample], list[Sample]]:
    """The rest, and one sample in `every`. Neighbours by name, often frames of one video, stay together."""
    names = sorted({sample.name for sample in samples})
    run = min(8, max(1, len(names) // (3 * every)))
    held = {name for index, name in enumerate(names) if index // run % every == 1}
    return [s for s in samples if s.name not in held], [s for s in samples if s.name in held]


class _ClassFile(BaseModel):
    classes: tuple[str, ...] = Field(min_length=2, max_length=64)
    palette: list[tuple[int, int, int]] = []  # red, green, blue of each class


class _Baseline(BaseModel):
    baseline: PositiveFloat | None = None


class LabelledFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        described = validated(_ClassFile, read_yaml(path / "classes.yaml"), path / "classes.yaml")
        self.classes = described.classes
        self._palette = described.palette
        self._camera = None
        self._baseline = None
        if (camera_file := path / "camera.yaml").exists():
            fields = read_yaml(camera_file)
            self._camera = validated(Camera, fields, camera_file)
            self._baseline = validated(_Baseline, fields, camera_file).baseline

    def samples(self, split: str, classes: tuple[str, ...] | None = None) -> Iterator[Sample]:
        """The split's samples, read one at a time, for a model with `classes`; by default the folder's own."""
        images = pictures_in(self.path / split / "images")
        if not images:
            raise InputError(f"{self.path / split / 'images'} holds no pictures")
        labels, rights, disparities = (
            {path.stem: path for path in pictures_in(self.path / split / kind)}
            for kind in ("labels", "right", "disparity")
        )
        if unlabelled := [path for path in images if path.stem not in labels]:
            raise InputError(f"{unlabelled[0]} has no label picture in {self.path / split / 'labels'}")
        meanings = meanings_of(self._names_in_use(labels.values()), classes or self.classes)
        for path in images:
            image = read_picture(path)
            depth = self._depth(image, rights.get(path.stem), disparities.get(path.stem))
            frame = Frame.checked(image, depth, self._camera)
            stored = _read_beside(labels[path.stem], image, cv2.IMREAD_UNCHANGED)
            yield Sample(path.stem, frame, self._labels(labels[path.stem], stored), meanings)

    def _names_in_use(self, label_pictures: Iterable[Path]) -> tuple[str, ...]:
        """Labels in the parking classes that never show a marking have them as road, as other sets do."""
        if self.classes == PARKING_CLASSES and not any(
            MARKING in self._labels(path, read_picture(path, cv2.IMREAD_UNCHANGED)) for path in label_pictures
        ):
            return tuple("road" if value == MARKING else name for value, name in enumerate(self.classes))
        return self.classes

    def _labels(self, path: Path, labels: Array) -> Array:
        if labels.ndim == 3 and not self._palette:
            if np.ptp(labels[..., :3], axis=2).any():
                raise InputError(f"{path} is in colour: list each class's colour under `palette` in classes.yaml")
            labels = labels[..., 0]
        if labels.ndim == 3:
            return self._from_colours(path, labels[..., 2::-1])
        unknown = labels[(labels >= len(self.classes)) & (labels != UNLABELLED)]
        if unknown.size:
            raise InputError(f"{path} holds the value {unknown[0]}, but there are {len(self.classes)} classes")
        return labels.astype(np.uint8)

    def _from_colours(self, path: Path, rgb: Array) -> Array:
        """Black is unlabelled, unless the palette gives it to a class."""
        labels = np.full(rgb.shape[:2], UNLABELLED, np.uint8)
        for value, colour in enumerate(self._palette):
            labels[(rgb == colour).all(axis=2)] = value
        unknown = rgb[(labels == UNLABELLED) & rgb.any(axis=2)]
        if unknown.size:
            raise InputError(f"{path} holds the colour {unknown[0].tolist()}, which is not in the palette")
        return labels

    def _depth(self, image: Array, right: Path | None, stored: Path | None) -> Array | None:
        if stored:
            disparity = _read_beside(stored, image, cv2.IMREAD_ANYDEPTH).astype(np.float32) / DISPARITY_SCALE
        elif right:
            disparity = match(image, _read_beside(right, image, cv2.IMREAD_COLOR))
        else:
            return None
        if self._camera is None or self._baseline is None:
            raise InputError(f"{stored or right} needs {self.path / 'camera.yaml'} with a camera and its baseline")
        return depth_from_disparity(disparity, self._camera.fx * self._baseline)


class FolderWriter:
    """Writes a new labelled folder. Depth is stored as the disparity of a nominal baseline."""

    BASELINE = 0.4

    def __init__(self, path: Path, classes: tuple[str, ...]) -> None:
        if path.exists() and any(path.iterdir()):
            raise InputError(f"{path} is not empty; labels in it would be overwritten")
        self._path = path
        self._classes = classes

    def add(self, split: str, name: str, frame: Frame, labels: Array) -> None:
        """`labels` are class indices, or the BGR colours of `pictures.palette`."""
        colours = palette(self._classes)[: len(self._classes), ::-1].tolist()
        self._write_yaml("classes.yaml", {"classes": self._classes, "palette": colours})
        pictures = {"images": frame.image, "labels": labels}
        if frame.camera:
            self._write_yaml("camera.yaml", asdict(frame.camera) | {"baseline": self.BASELINE})
            if frame.depth is not None:
                disparity = DISPARITY_SCALE * frame.camera.fx * self.BASELINE / frame.depth
                pictures["disparity"] = np.where(disparity < 65535, disparity + 0.5, 0).astype(np.uint16)
        for kind, picture in pictures.items():
            write_picture(self._path / split / kind / f"{name}.png", picture)

    def _write_yaml(self, name: str, contents: dict[str, Any]) -> None:
        write_text(self._path / name, yaml.safe_dump(contents, default_flow_style=None))


def _read_beside(path: Path, image: Array, flags: int) -> Array:
    picture = read_picture(path, flags)
    if picture.shape[:2] != image.shape[:2]:
        raise InputError(f"{path} is {picture.shape[1::-1]} pixels, but its image is {image.shape[1::-1]}")
    return picture
