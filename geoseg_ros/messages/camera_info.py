"""What a CameraInfo says of a picture, with no mount: its pinhole, or its lens."""

from dataclasses import replace

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape, same_proportions
from geoseg_ros.geometry.lens import Lens, check_centre, model_named, unmounted
from geoseg_ros.geometry.lens_models import NAMES, PINHOLES
from geoseg_ros.messages import Message


def distorts(info: Message) -> bool:
    """A fisheye does so even with coefficients of zero."""
    return bool(np.any(info.d)) or NAMES.get(info.distortion_model.lower(), "plumb_bob") not in PINHOLES


def pinhole_of(info: Message, shape: Shape) -> Camera:
    """Of a rectified picture."""
    return _cropped(info, np.reshape(info.p, (3, 4))[:, :3] if info.p[0] else info.k, shape)


def lens_of(info: Message, shape: Shape) -> Lens:
    """Of a raw picture."""
    camera = _cropped(info, info.k, shape)
    model = model_named(info.distortion_model) if distorts(info) else "plumb_bob"
    return Lens(camera, shape, model, tuple(map(float, info.d)), float(info.k[1] / info.k[0]))


def rotation_of(info: Message) -> Array:
    """R, which takes the raw view's axes to the rectified view's."""
    rotation = np.reshape(info.r, (3, 3)) if np.any(info.r) else np.eye(3)
    if not (np.allclose(rotation @ rotation.T, np.eye(3), atol=0.01) and np.linalg.det(rotation) > 0):
        raise InputError("the CameraInfo's R is not a rotation")
    return rotation


def centre_of(info: Message) -> Array:
    """Where P's last column puts the camera, in the rectified view's axes: a stereo pair's second is off the origin."""
    projection = np.reshape(info.p, (3, 4))
    if not (projection[:, 3].any() and info.p[0] and info.p[5] and np.isfinite(projection).all()):
        return np.zeros(3)
    x, y, z = projection[:, 3]
    return -np.array([(x - info.p[2] * z) / info.p[0], (y - info.p[6] * z) / info.p[5], z])


def _cropped(info: Message, matrix: Array, shape: Shape) -> Camera:
    """The whole sensor's `matrix` for a picture of `shape`: cropped to the region of interest, and binned."""
    camera = unmounted(matrix)
    sensor = (info.height, info.width) if info.height and info.width else shape
    binning = max(1, info.binning_y), max(1, info.binning_x)
    for centre, size, bins in zip((camera.cy, camera.cx), sensor, binning):
        if abs(centre * bins - size / 2) < abs(centre - size / 2) / 2:
            raise InputError(
                f"the CameraInfo contradicts its binning: the principal point ({camera.cx:.0f}, {camera.cy:.0f}) is "
                f"that of the binned picture, but must be that of the whole {sensor[1]}x{sensor[0]} sensor"
            )
    check_centre(camera, sensor)
    roi = info.roi
    window = roi.height or sensor[0], roi.width or sensor[1]
    binned = window[0] // binning[0], window[1] // binning[1]
    if not (same_proportions(window, shape) or same_proportions(binned, shape)):
        raise InputError(
            f"the CameraInfo is for {binned[1]}x{binned[0]} pixels, but the image is {shape[1]}x{shape[0]}"
        )
    return replace(camera, cx=camera.cx - roi.x_offset, cy=camera.cy - roi.y_offset).resized(window, shape)
