"""A raw image as a virtual pinhole camera in the same place would have taken it."""

import math
from dataclasses import replace

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Shape, aimed
from geoseg_ros.geometry.lens import Lens

VIEW = (240, 320)
LARGEST_VIEW = 2 * 320 * 240  # pixels; the models work at half of that
WIDEST_FOCAL = 125.0  # 104 degrees across
FISHEYE = math.radians(65)  # a lens that sees further off its axis has room for the view to turn in
TILT = math.radians(18)  # shows the ground from about half the camera's height out, and the cars' roofs


def view_for(lens: Lens) -> tuple[Camera, Shape]:
    """A fisheye gives the kerb view. An ordinary lens that is about upright keeps its own, less the distortion."""
    own = lens.camera
    if lens.half_field > FISHEYE or own.rotation[2, 1] > -2 * abs(own.rotation[2, 0]):
        return kerb_view(lens), VIEW
    rows = lens.shape[0] * own.fx / own.fy  # with square pixels
    scale = min(1.0, math.sqrt(LARGEST_VIEW / (rows * lens.shape[1])))
    shape = round(scale * rows), round(scale * lens.shape[1])
    focal = shape[1] / 2 / math.tan(lens.half_field)
    return replace(own.resized(lens.shape, shape), fx=focal, fy=focal), shape


def kerb_view(lens: Lens) -> Camera:
    """An upright view that is square to the direction of travel, so that motion runs along its rows.

    A lens that looks along the street, or is too narrow to look square, keeps its own heading.
    """
    own = lens.camera
    focal = max(WIDEST_FOCAL, VIEW[1] / 2 / math.tan(min(lens.half_field, FISHEYE)))
    heading = own.heading
    tilt = -math.asin(own.rotation[2, 2])
    looks_down = own.rotation[2, 2] < -0.9
    if looks_down:  # which has no heading: take the side that it is mounted on
        heading = math.copysign(math.pi / 2, own.position[1])
    if own.looks_sideways or looks_down:
        view = _centred(own, focal, math.copysign(math.pi / 2, heading), TILT)
        if np.isfinite(lens.pixels(view.rays(VIEW)[::8, ::8])).mean() > 0.6:
            return view
    return _centred(own, focal, heading, min(TILT, tilt) if lens.half_field > FISHEYE else tilt)


def axis_view(lens: Lens) -> Camera:
    """The view along the optical axis, for a lens whose mount is not known."""
    return replace(kerb_view(lens), orientation=lens.camera.orientation)


def _centred(camera: Camera, focal: float, heading: float, tilt: float) -> Camera:
    return Camera(focal, focal, (VIEW[1] - 1) / 2, (VIEW[0] - 1) / 2, camera.position, aimed(heading, tilt))


class Rectifier:
    """What the lens does not see, and what `mask` (a grey picture of the raw view) shows black, comes out black."""

    def __init__(self, lens: Lens, view: Camera, mask: Array | None = None, shape: Shape = VIEW) -> None:
        self.camera = view
        self.rotation = view.rotation.T @ lens.camera.rotation  # takes the lens's axes to the view's
        self._rays = view.rays(shape)
        self._halvings = max(0, int(math.log2(lens.focal / view.fx)))  # so that the picture does not alias
        halved = lens.shape[0] >> self._halvings, lens.shape[1] >> self._halvings
        pixels = self._pixels(lens.resized(halved))
        if mask is not None:
            pixels[cv2.remap(cv2.resize(mask, halved[::-1]), pixels, None, cv2.INTER_LINEAR) < 128] = -9
        self._maps = cv2.convertMaps(pixels, None, cv2.CV_16SC2)
        self._hidden = pixels[..., 0] < 0
        self._depth_maps: tuple[Lens, Array, Array] | None = None

    def __call__(self, raw: Array) -> Array:
        for _ in range(self._halvings):
            raw = cv2.resize(raw, (raw.shape[1] // 2, raw.shape[0] // 2), interpolation=cv2.INTER_AREA)
        return cv2.remap(raw, *self._maps, cv2.INTER_LINEAR)

    def depth(self, depth: Array, lens: Lens) -> Array:
        """Metres along the view's axis, out of those along the axis of a `lens` in the same place."""
        lens = lens.resized(depth.shape)
        if self._depth_maps is None or self._depth_maps[0] != lens:
            along = self._rays @ lens.camera.rotation[:, 2]
            along[self._hidden | (along < 0.05)] = np.nan
            self._depth_maps = lens, self._pixels(lens), (1 / along).astype(np.float32)
        _, pixels, scale = self._depth_maps
        return cv2.remap(depth, pixels, None, cv2.INTER_NEAREST, borderValue=np.nan) * scale

    def _pixels(self, lens: Lens) -> Array:
        return np.nan_to_num(lens.pixels(self._rays), nan=-9).astype(np.float32)
