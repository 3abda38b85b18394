"""Calibration files of ROS's `camera_calibration`, of OpenCV and of Kalibr."""

from pathlib import Path
from typing import Any

import cv2

from geoseg_ros.errors import InputError
from geoseg_ros.files import read_yaml
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.lens import Lens

MODELS = {"fisheye": "equidistant", "equi": "equidistant", "radtan": "plumb_bob", "none": "plumb_bob"}


def read_lens(path: Path) -> Lens:
    """With no mount yet."""
    text = path.read_text("utf-8-sig", errors="replace")
    fields = {} if "opencv-matrix" in text else read_yaml(path)
    try:
        if not fields:
            return _from_opencv(cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY))
        return _from_kalibr(fields) if "cam0" in fields else _from_ros(fields)
    except KeyError as error:
        raise InputError(f"the calibration {path} has no {error}") from None
    except (ValueError, TypeError, SystemError, cv2.error) as error:
        cause = " ".join(str(error.__cause__ or error).split()).rpartition("error: ")[2]  # less OpenCV's source line
        raise InputError(f"the calibration {path} cannot be used: {cause}") from None


def _lens(intrinsics: Any, size: Any, model: str, distortion: Any) -> Lens:
    (fx, fy, cx, cy), (width, height) = map(float, intrinsics), map(int, size)
    camera = Camera(fx, fy, cx, cy, (0, 0, 0), (0, 0, 0, 1))
    if min(width, height) < 1:
        raise ValueError(f"its image size is {width}x{height}")
    return Lens(camera, (height, width), MODELS.get(model, model), tuple(map(float, distortion)))


def _from_ros(fields: Any) -> Lens:
    fx, _, cx, _, fy, cy, *_ = fields["camera_matrix"]["data"]
    size, distortion = (fields["image_width"], fields["image_height"]), fields["distortion_coefficients"]["data"]
    return _lens((fx, fy, cx, cy), size, fields["distortion_model"], distortion)


def _from_kalibr(chain: Any) -> Lens:
    if "cam1" in chain:
        raise ValueError("it holds several cameras; copy the one to use into a file of its own, as cam0")
    if (fields := chain["cam0"])["camera_model"] != "pinhole":
        raise ValueError(f"its camera_model is `{fields['camera_model']}`, and only `pinhole` is supported")
    return _lens(fields["intrinsics"], fields["resolution"], fields["distortion_model"], fields["distortion_coeffs"])


def _from_opencv(storage: Any) -> Lens:
    def matrix(*names: str) -> Any:
        for name in names:
            if not (node := storage.getNode(name)).empty():
                if not (node.isMap() and node.getNode("rows").isInt() and node.getNode("cols").isInt()):
                    raise ValueError(f"`{name}` must be a matrix with whole numbers for `rows` and `cols`")
                return node.mat().ravel()
        raise KeyError(names[0])

    fx, _, cx, _, fy, cy, *_ = matrix("camera_matrix", "cameraMatrix", "K")
    distortion = matrix("dist_coeffs", "distortion_coefficients", "distCoeffs", "D")
    size = [storage.getNode(f"image_{side}").real() for side in ("width", "height")]
    # The file names no model, but only the fisheye functions write four coefficients.
    model = {4: "equidistant", 5: "plumb_bob"}.get(len(distortion), "rational_polynomial")
    return _lens(
        (fx, fy, cx, cy), size if storage.getNode("image_width").isInt() else matrix("resolution"), model, distortion
    )
