"""Calibration files, as the common tools write them."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.files import read_bytes, read_json, read_yaml
from geoseg_ros.geometry.lens import ANY_SHAPE, Lens, check_centre, model_named, unmounted

Tree = dict[str, Any]
LARGEST = 2**24  # bytes; OpenCV's tools store every corner that they found
LONGEST = 32  # values of a list that are read, which is more than any that we need has
MATRIX_KEYS = ("camera_matrix", "cameraMatrix", "K")
DISTORTION_KEYS = ("distortion_coefficients", "dist_coeffs", "distCoeffs", "D")
SIZE_KEYS = ("resolution", "cameraResolution", "image_size", "imageSize")
MODEL_KEYS = ("distortion_model", "camera_model", "model")
KNOWN = (
    "we read the calibration files of ROS and OpenCV (with `camera_matrix`), of Kalibr (`cam0`), "
    "of camodocal and KITTI-360 (`projection_parameters`), and of WoodScape (`intrinsic`)"
)


def read_lens(path: Path) -> Lens:
    """At the origin, unless the file gives a mount."""
    tree = _tree(path)
    readers = dict.fromkeys(MATRIX_KEYS, _from_matrices)
    readers |= {"cam0": _from_kalibr, "projection_parameters": _from_camodocal, "intrinsic": _from_woodscape}
    if (reader := next((readers[key] for key in readers if key in tree), None)) is None:
        raise InputError(f"{path} is of no kind that we know; {KNOWN}")
    try:
        return reader(tree)
    except KeyError as error:
        raise InputError(f"the calibration {path} has no {error}") from None
    except (ValueError, TypeError, ArithmeticError) as error:
        raise InputError(f"the calibration {path} cannot be used: {error}") from None


def _tree(path: Path) -> Tree:
    if b"opencv-matrix" not in read_bytes(path, LARGEST):
        try:
            tree = read_json(path) if path.suffix.lower() == ".json" else read_yaml(path)
        except InputError as error:
            raise InputError(f"{error}; {KNOWN}") from None
        return tree if isinstance(tree, dict) else {}
    try:
        storage = cv2.FileStorage(
            path.read_text("utf-8-sig", "replace"), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
        )
        return _plain(storage.root()) or {}
    except (SystemError, RecursionError, cv2.error) as error:
        cause = " ".join(str(error.__cause__ or error).split()).rpartition("error: ")[2]  # less OpenCV's source line
        raise InputError(f"the calibration {path} cannot be used: {cause}") from None


def _plain(node: Any) -> Any:
    """An OpenCV node as YAML would give it. A matrix then has `data`, as in ROS's files."""
    if node.isMap():
        return {key: _plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_plain(node.at(index)) for index in range(min(node.size(), LONGEST))]
    return node.string() if node.isString() else None if node.isNone() else node.real()


def _numbers(tree: Tree, *keys: str) -> Array:
    """The number, list or matrix under the first of `keys` that is there."""
    key = next((key for key in keys if key in tree), keys[0])
    given = tree[key]["data"] if isinstance(tree[key], dict) else tree[key]
    try:
        values = np.array(given, float).ravel()
    except (ValueError, TypeError) as error:
        raise ValueError(f"`{key}` must hold numbers ({error})") from None
    if not np.isfinite(values).all():
        raise ValueError(f"`{key}` lacks a value, or has one that is not finite")
    return values


def _each(tree: Tree, keys: str) -> list[float]:
    return [_numbers(tree, key).item() for key in keys.split()]


def _size(tree: Tree) -> Sequence[float] | None:
    if "image_width" in tree or "image_height" in tree:
        return _each(tree, "image_width image_height")
    return _numbers(tree, *SIZE_KEYS).tolist() if any(key in tree for key in SIZE_KEYS) else None


def _matrix(fx: float, fy: float, cx: float, cy: float) -> Array:
    return np.array([fx, 0, cx, 0, fy, cy, 0, 0, 1])


def _lens(matrix: Array, size: Sequence[float] | None, model: str, distortion: Sequence[float]) -> Lens:
    camera = unmounted(matrix)
    shape = ANY_SHAPE
    if size is not None:
        if len(size) != 2 or min(size) < 1 or any(side % 1 for side in size):
            raise ValueError(f"its image size is {'x'.join(f'{side:g}' for side in size)}")
        shape = int(size[1]), int(size[0])
        check_centre(camera, shape)
    return Lens(camera, shape, model, tuple(distortion), float(matrix[1]) / camera.fx)


def _from_matrices(tree: Tree) -> Lens:
    """ROS's and OpenCV's."""
    distortion = _numbers(tree, *DISTORTION_KEYS).tolist()
    named = next((str(tree[key]) for key in MODEL_KEYS if key in tree), None)
    if "xi" in tree:
        model = "omni"
        distortion = _each(tree, "xi") + distortion
    elif "fisheye_model" in tree and _each(tree, "fisheye_model")[0]:
        model = "equidistant"
    elif named is not None and (named.lower() != "pinhole" or len(distortion) != 4):  # to Kalibr a fisheye is one too
        model = model_named(named)
    elif len(distortion) != 4 or "fisheye_model" in tree:
        model = "rational_polynomial" if len(distortion) > 5 else "plumb_bob"
    elif named is None and any(isinstance(tree.get(key), dict) and "dt" in tree[key] for key in DISTORTION_KEYS):
        model = "equidistant"  # of OpenCV's functions, only the fisheye's give four coefficients and no xi
    else:
        raise ValueError("four coefficients need a `distortion_model`: equidistant or plumb_bob")
    return _lens(_numbers(tree, *MATRIX_KEYS), _size(tree), model, distortion)


def _from_kalibr(tree: Tree) -> Lens:
    if "cam1" in tree:
        raise ValueError("it holds several cameras; copy the one to use into a file of its own, as cam0")
    tree = tree["cam0"]
    projection = str(tree["camera_model"]).strip().lower()
    own_counts = {"pinhole": 0, "omni": 1, "ds": 2, "eucm": 2}  # of the intrinsics that stand before fu
    if projection not in own_counts:
        raise ValueError(f"its camera_model `{projection}` is none of {', '.join(own_counts)}")
    intrinsics = _numbers(tree, "intrinsics").tolist()
    if len(intrinsics) != own_counts[projection] + 4:
        raise ValueError(f"`{projection}` takes {own_counts[projection] + 4} intrinsics, not {intrinsics}")
    model = model_named(str(tree["distortion_model"]))
    if projection != "pinhole":
        if model != "plumb_bob":
            raise ValueError(f"`{projection}` cannot have the distortion_model `{tree['distortion_model']}`")
        model = "omni" if projection == "omni" else model_named(projection)
    distortion = intrinsics[:-4] + _numbers(tree, "distortion_coeffs").tolist()
    return _lens(_matrix(*intrinsics[-4:]), _numbers(tree, "resolution").tolist(), model, distortion)


def _from_camodocal(tree: Tree) -> Lens:
    """As KITTI-360 and VINS have them too."""
    kinds = {
        "MEI": ("omni", "gamma1 gamma2 u0 v0", "xi k1 k2 p1 p2"),
        "KANNALA_BRANDT": ("equidistant", "mu mv u0 v0", "k2 k3 k4 k5"),
        "PINHOLE": ("plumb_bob", "fx fy cx cy", "k1 k2 p1 p2"),
        "PINHOLE_FULL": ("rational_polynomial", "fx fy cx cy", "k1 k2 p1 p2 k3 k4 k5 k6"),
    }
    if (kind := str(tree["model_type"]).strip().upper()) not in kinds:
        raise ValueError(f"its model_type `{tree['model_type']}` is none of {', '.join(kinds)}")
    model, intrinsics, distortion = kinds[kind]
    values = tree.get("mirror_parameters", {}) | tree.get("distortion_parameters", {}) | tree["projection_parameters"]
    if kind == "PINHOLE" and "k3" in values:
        distortion += " k3"
    return _lens(_matrix(*_each(values, intrinsics)), _size(tree), model, _each(values, distortion))


def _from_woodscape(tree: Tree) -> Lens:
    values = tree["intrinsic"]
    if values["model"] != "radial_poly" or _each(values, "poly_order") != [4]:
        raise ValueError("its model must be `radial_poly`, with a poly_order of 4")
    width, height, right, down, aspect = _each(values, "width height cx_offset cy_offset aspect_ratio")
    focal, *higher = _each(values, "k1 k2 k3 k4")
    matrix = _matrix(focal, focal * aspect, (width - 1) / 2 + right, (height - 1) / 2 + down)
    lens = _lens(matrix, (width, height), "radial_poly", [k / (focal or 1) for k in higher])
    if "extrinsic" not in tree:
        return lens
    position, orientation = (tuple(_numbers(tree["extrinsic"], key)) for key in ("translation", "quaternion"))
    return replace(lens, camera=replace(lens.camera, position=position, orientation=orientation))
