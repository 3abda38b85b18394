"""What a segmenter works on: a picture at the model's size, with its 3D points where they are known."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape, same_proportions
from geoseg_ros.geometry.ground import level_points

LARGEST_SIDE = 8192


@dataclass(frozen=True)
class Frame:
    image: Array  # BGR, 8 bits
    depth: Array | None = None  # metres along the optical axis, NaN where unknown
    camera: Camera | None = None

    @classmethod
    def checked(cls, image: Array, depth: Array | None, camera: Camera | None) -> "Frame":
        """A frame from what callers give: grey, BGR or BGRA, and depth of any size or float type."""
        image = np.atleast_3d(image)
        if image.dtype != np.uint8 or image.ndim != 3 or image.shape[2] not in (1, 3, 4):
            raise InputError(f"an image must be 8-bit grey or BGR, not {image.dtype} {image.shape}")
        check_sides(image.shape[:2])
        if image.shape[2] != 3:
            image = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR if image.shape[2] == 1 else cv2.COLOR_BGRA2BGR)
        if depth is not None:
            if camera is None:
                raise InputError("depth needs a camera: pass camera=Camera(...)")
            check_depth(depth)
        return cls(image, depth, camera)

    @property
    def shape(self) -> Shape:
        return self.image.shape[0], self.image.shape[1]

    def resized(self, shape: Shape) -> "Frame":
        """This frame at another size, with depths that are not positive and finite made NaN."""
        depth = None if self.depth is None else known_depth(nearest(self.depth.astype(np.float32, copy=False), shape))
        camera = self.camera and self.camera.resized(self.shape, shape)
        return Frame(scaled(self.image, shape), depth, camera)

    def grid(self, cell: int) -> Shape:
        return self.shape[0] // cell, self.shape[1] // cell

    def centres(self, cell: int) -> tuple[Array, Array]:
        """The row and the column of each cell's middle pixel, in reading order."""
        ys, xs = (np.arange(cells) * cell + cell // 2 for cells in self.grid(cell))
        return np.repeat(ys, len(xs)), np.tile(xs, len(ys))

    def colours(self, cell: int) -> Array:
        """The picture with one pixel a cell."""
        return scaled(self.image, self.grid(cell))

    def points(self, cell: int = 1) -> Array | None:
        """Across, along and height at each cell's centre: 3 x rows x columns."""
        if self.depth is None or self.camera is None:
            return None
        return level_points(self.depth, self.camera, cell)


def check_sides(shape: Shape) -> None:
    if not 8 <= min(shape) <= max(shape) <= LARGEST_SIDE:
        raise InputError(f"an image's sides must be 8 to {LARGEST_SIDE} pixels, not {shape}")


def check_depth(depth: Array) -> None:
    if depth.ndim != 2 or depth.dtype.kind != "f" or not depth.size:
        raise InputError(f"depth must be a 2D array of metres as floats, not {depth.dtype} {depth.shape}")


def check_lined_up(depth: Array, shape: Shape) -> None:
    """Depth may have another size than its picture of `shape`, but not other proportions."""
    if not same_proportions(depth.shape, shape):
        raise InputError(f"depth of {depth.shape[::-1]} pixels does not line up with a picture of {shape[::-1]}")


def known_depth(depth: Array) -> Array:
    """A float32 copy in which what is not positive and finite is NaN."""
    known = depth.astype(np.float32, order="C")
    _forget_unknown(known.ravel())
    return known


@kernel
def _forget_unknown(depths: Array) -> None:
    for i in range(len(depths)):
        depths[i] = depths[i] if (depths[i] > 0) & (depths[i] < np.inf) else np.float32(np.nan)


def nearest(plane: Array, shape: Shape) -> Array:
    """Resize without mixing values, as labels and depths need."""
    return plane if plane.shape == shape else cv2.resize(plane, shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)


def scaled(image: Array, shape: tuple[int, ...]) -> Array:
    """Resize without aliasing. Halving is OpenCV's fast path."""
    while len(image) >= 2 * shape[0] and image.shape[1] >= 2 * shape[1]:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return image if image.shape[:2] == shape else cv2.resize(image, shape[::-1])


def working_shape(shape: Shape, pixels: int, multiple: int) -> Shape:
    """The shape of about `pixels` pixels, in whole multiples, with the proportions of `shape`."""
    scale = math.sqrt(pixels / (shape[0] * shape[1])) if pixels else 1.0
    rows, columns = (multiple * max(1, round(side * scale / multiple)) for side in shape)
    return rows, columns
