"""What Python callers give the pipeline, as the steps need it. Labels and depth are copied: a frame may wait."""

import math
from collections.abc import Sequence
from numbers import Real

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import check_labels
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.pose import FURTHEST, Pose, wrapped
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.segmentation.frame import Frame, check_depth, check_lined_up, check_sides, known_depth
from geoseg_ros.timing import SECOND

LATEST = 2**32  # seconds, as far as ROS stamps go


def checked_camera(camera: Camera | Lens | None, config: Config) -> Camera | Lens:
    """With no camera, the raw one that the configuration describes."""
    if camera is None:
        calibration = Calibration(config)
        if not calibration.from_file or not (calibration.given_mount or any(calibration.from_file.camera.position)):
            raise InputError("give a Camera, or a config with a raw camera's `calibration` file and its mount")
        camera = calibration.lens(calibration.from_file.shape)
    if not isinstance(camera, Camera | Lens):
        raise InputError(f"the camera must be a Camera, not a {type(camera).__name__}")
    (camera.camera if isinstance(camera, Lens) else camera).check_mount()
    return camera


def checked_stamp(seconds: float) -> int:
    if not (isinstance(seconds, Real) and abs(seconds) < LATEST):
        raise InputError(f"a stamp must be a number of seconds, not {seconds!r}")
    return round(float(seconds) * SECOND)


def checked_pose(pose: Sequence[float]) -> Pose:
    try:
        x, y, yaw = map(float, pose)
    except (TypeError, ValueError):
        raise InputError("a pose must be three numbers: x and y in metres, and yaw in radians") from None
    if not (math.hypot(x, y) < FURTHEST and math.isfinite(yaw)):
        raise InputError(f"the odometry is lost: its pose is {(x, y, yaw)}")
    return Pose(x, y, wrapped(yaw))


def checked_image(image: Array) -> Array:
    return Frame.checked(np.ascontiguousarray(image), None, None).image


def checked_labels(labels: Array) -> Array:
    labels = np.asarray(labels)
    if labels.ndim != 2 or labels.dtype.kind not in "iu":
        raise InputError(f"labels must be a 2D array of integers, not {labels.dtype} {labels.shape}")
    check_sides(labels.shape)
    check_labels(labels)
    return labels.astype(np.uint8, order="C")


def checked_depth(depth: Array | None, shape: Shape) -> Array | None:
    if depth is None:
        return None
    depth = np.asarray(depth)
    check_depth(depth)
    check_lined_up(depth, shape)
    return known_depth(depth)
