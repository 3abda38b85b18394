"""A convolutional network, in ONNX form, as the first stage."""

from functools import lru_cache

import cv2
import numpy as np
import onnxruntime

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.ground import level_rays
from geoseg_ros.segmentation.frame import Frame, nearest

GEOMETRY_STEP = 4  # pixels of the image a pixel of the geometry input


class Network:
    """The first input is RGB in 0..1, 1 x 3 x rows x columns; the first output is class scores at any size.

    A first input of 8 bits is BGRA instead, 1 x rows x columns x 4.
    A second input, if it is named `geometry`, gets `geometry_planes`.
    """

    def __init__(self, onnx: bytes, threads: int = 1) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        options.add_session_config_entry("session.force_spinning_stop", "1")  # threads spin only during a frame
        try:
            self._session = onnxruntime.InferenceSession(onnx, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class
            raise InputError(f"the ONNX network cannot be loaded: {' '.join(str(error).split())}") from None
        image, *others = self._session.get_inputs()
        if len(image.shape) != 4 or [other.name for other in others] not in ([], ["geometry"]):
            raise InputError("the ONNX network must take one image, 1 x 3 x rows x columns, and at most `geometry`")
        self._image = image.name
        self._encode = bgra_pixels if image.type == "tensor(uint8)" else rgb_planes
        self._takes_geometry = bool(others)
        self._fixed_shape = tuple(image.shape[2:]) if all(isinstance(n, int) for n in image.shape[2:]) else None

    def __call__(self, frame: Frame) -> Array:
        """Log probabilities up to a constant a pixel: classes x rows x columns."""
        if self._fixed_shape:
            frame = frame.resized(self._fixed_shape)
        inputs = {self._image: self._encode(frame.image)[None]}
        if self._takes_geometry:
            inputs["geometry"] = geometry_planes(frame, frame.grid(GEOMETRY_STEP))[None]
        try:
            return self._session.run(None, inputs)[0][0]
        except Exception as error:  # as above
            raise InputError(f"the ONNX network cannot run: {' '.join(str(error).split())}") from None


def bgra_pixels(image: Array) -> Array:
    return cv2.cvtColor(image, cv2.COLOR_BGR2BGRA)


def rgb_planes(image: Array) -> Array:
    planes = np.empty((3, *image.shape[:2]), np.float32)
    for plane, channel in zip(planes, cv2.split(image)[::-1]):
        np.multiply(channel, np.float32(1 / 255), out=plane)
    return planes


def geometry_planes(frame: Frame, shape: Shape) -> Array:
    """The ray's elevation, whether that is known, height above the ground, and whether that is known."""
    planes = np.zeros((4, *shape), np.float32)
    if frame.camera is None:
        return planes
    camera = frame.camera.resized(frame.shape, shape)
    planes[0] = _elevations(camera, shape)
    planes[1] = 1
    if frame.depth is not None:
        height = level_rays(camera, shape)[2] * nearest(frame.depth, shape) + camera.position[2]
        planes[3] = known = ~np.isnan(height)
        planes[2] = np.where(known, 2 * np.tanh(1.5 * height), 0)
    return planes


@lru_cache(maxsize=8)
def _elevations(camera: Camera, shape: Shape) -> Array:
    across, along, up = level_rays(camera, shape)
    return np.tanh(5 * np.arctan2(up, np.hypot(across, along)))
