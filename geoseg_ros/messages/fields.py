"""The fields of outgoing messages as plain dictionaries, from which rclpy's or rosbags' messages are made."""

import math
from typing import Any

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.camera import Camera, Shape
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.timing import SECOND

Fields = dict[str, Any]


def header(stamp: int, frame_id: str) -> Fields:
    return {"stamp": {"sec": stamp // SECOND, "nanosec": stamp % SECOND}, "frame_id": frame_id}


def xyzw(*values: float) -> Fields:
    return dict(zip("xyzw", map(float, values)))


def pose(planar: Pose, z: float = 0.0) -> Fields:
    return {
        "position": xyzw(planar.x, planar.y, z),
        "orientation": xyzw(0, 0, math.sin(planar.yaw / 2), math.cos(planar.yaw / 2)),
    }


def image(head: Fields, pixels: Array, encoding: str) -> Fields:
    data = np.ascontiguousarray(pixels).reshape(-1).view(np.uint8)
    height, width = pixels.shape[:2]
    return {
        "header": head,
        "height": height,
        "width": width,
        "encoding": encoding,
        "step": len(data) // height,
        "data": data,
    }


def disparity(head: Fields, pixels: Array, focal: float, baseline: float) -> Fields:
    """Negative pixels are invalid."""
    return {
        "header": head,
        "image": image(head, pixels.astype(np.float32), "32FC1"),
        "f": float(focal),
        "t": float(baseline),
        "valid_window": {"height": pixels.shape[0], "width": pixels.shape[1]},
        "max_disparity": float(pixels.shape[1]),
        "delta_d": 1 / 16,
    }


def camera_info(head: Fields, camera: Camera, shape: Shape, rotation: Array, centre: Array | None = None) -> Fields:
    """Of a rectified image. `rotation` turns the header's frame into the view, which is from `centre` in it."""
    shift = np.zeros(3) if centre is None else 0 - camera.matrix @ rotation @ centre
    return {
        "header": head,
        "height": shape[0],
        "width": shape[1],
        "distortion_model": "plumb_bob",
        "d": np.zeros(5),
        "k": camera.matrix.ravel(),
        "r": np.ravel(rotation).astype(float),
        "p": np.column_stack([camera.matrix, shift]).ravel(),
    }
