"""A camera out of CameraInfo and the mount."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from geoseg_ros.arrays import Array
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError, NoMountError
from geoseg_ros.geometry.camera import Camera, Quaternion, Shape, Vector, same_proportions
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.lens_file import read_lens
from geoseg_ros.messages import Message, fields
from geoseg_ros.messages.fields import Fields


class Mount(NamedTuple):
    position: Vector
    orientation: Quaternion


class Calibration:
    """The latest CameraInfo and the static transforms. Neither is synchronised with images."""

    def __init__(self, config: Config) -> None:
        self.info: Message | None = None
        self._base = config.base_frame
        position = config.camera_position
        orientation = config.orientation
        self.given_mount = Mount(position, orientation) if position and orientation else None
        self._parents: dict[str, tuple[str, Array]] = {}
        self._cached: tuple[object, Camera] | None = None
        self._from_file = read_lens(Path(config.calibration).expanduser()) if config.calibration else None

    def add_info(self, info: Message) -> None:
        self.info = info

    def add_transforms(self, message: Message) -> None:
        for link in message.transforms:
            move = link.transform.translation
            turn = link.transform.rotation
            matrix = np.eye(4)
            if 0.9 < np.linalg.norm(quaternion := [turn.x, turn.y, turn.z, turn.w]) < 1.1:
                matrix[:3] = np.column_stack([Rotation.from_quat(quaternion).as_matrix(), [move.x, move.y, move.z]])
                self._parents[link.child_frame_id.lstrip("/")] = link.header.frame_id.lstrip("/"), matrix
        self._cached = None

    @property
    def distorts(self) -> bool:
        return bool(self._from_file or np.any(self._info.d) or self._info.distortion_model == "equidistant")

    @property
    def shape(self) -> Shape:
        """Of the images, unless they are binned."""
        return self._from_file.shape if self._from_file else _window(self._info)[2:]

    @property
    def rectification(self) -> Array:
        """Takes the axes of the camera's frame to those of the rectified view."""
        return np.reshape(self._info.r, (3, 3)) if np.any(self._info.r) else np.eye(3)

    def camera(self, shape: Shape) -> Camera:
        """The mounted camera of a rectified image of `shape`."""
        info = self._info
        key = shape, info.header.frame_id, _window(info), *info.p, *info.k, *info.r
        if self._cached is None or self._cached[0] != key:
            camera = self._mounted(self._rectified(shape), info.header.frame_id)
            if not np.allclose(self.rectification @ self.rectification.T, np.eye(3), atol=0.01):
                raise InputError("the CameraInfo's R is not a rotation")
            camera = camera.turned(self.rectification.T)
            camera.check_mount()
            self._cached = key, camera
        return self._cached[1]

    def lens(self, shape: Shape, frame_id: str) -> Lens:
        """The mounted lens of a raw image of `shape` from the optical frame `frame_id`."""
        if self._from_file:
            lens = self._from_file.resized(shape)
        else:
            distortion = tuple(map(float, self._info.d))
            lens = Lens(self._cropped(self._info.k, shape), shape, self._info.distortion_model, distortion)
        return replace(lens, camera=self._mounted(lens.camera, frame_id))

    def resized_info(self, stamp: int, old: Shape, new: Shape) -> Fields:
        """The CameraInfo of the rectified image after resizing, which needs no mount."""
        head = fields.header(stamp, self._info.header.frame_id)
        return fields.camera_info(head, self._rectified(old).resized(old, new), new, self.rectification)

    @property
    def _info(self) -> Message:
        if self.info is None:
            raise InputError("no calibration: no CameraInfo has arrived")
        return self.info

    def _rectified(self, shape: Shape) -> Camera:
        return self._cropped(np.reshape(self._info.p, (3, 4))[:, :3] if self._info.p[0] else self._info.k, shape)

    def _cropped(self, matrix: Array, shape: Shape) -> Camera:
        """The whole sensor's intrinsics, cropped and binned to `shape`, with no mount yet."""
        left, top, rows, columns = _window(self._info)
        if not same_proportions((rows, columns), shape):
            raise InputError(f"the CameraInfo is for {columns}x{rows} pixels, but the image is {shape[1]}x{shape[0]}")
        fx, _, cx, _, fy, cy, *_ = np.ravel(matrix).tolist()
        return Camera(fx, fy, cx - left, cy - top, (0, 0, 0), (0, 0, 0, 1)).resized((rows, columns), shape)

    def _mounted(self, camera: Camera, frame_id: str) -> Camera:
        mount = self.given_mount or self._mount(frame_id.lstrip("/"))
        return replace(camera, position=mount.position, orientation=mount.orientation)

    def _mount(self, frame: str) -> Mount:
        root, camera = self._from_root(frame)
        base_root, base = self._from_root(self._base)
        if root != base_root:
            raise NoMountError(
                f"no camera mount: /tf_static does not link `{self._base}` to `{frame}`; "
                "set camera_position and camera_angles, or let `geoseg calibrate` find the angles"
            )
        pose = np.linalg.solve(base, camera)
        return Mount(tuple(pose[:3, 3]), tuple(Rotation.from_matrix(pose[:3, :3]).as_quat()))

    def _from_root(self, frame: str) -> tuple[str, Array]:
        pose = np.eye(4)
        for _ in self._parents:  # a bound, since frames may wrongly form a loop
            if frame in self._parents:
                frame, link = self._parents[frame]
                pose = link @ pose
        return frame, pose


def _window(info: Message) -> tuple[int, int, int, int]:
    """Left, top, rows and columns of the sensor that the image shows. Binning follows from the image's size."""
    roi = info.roi
    return roi.x_offset, roi.y_offset, roi.height or info.height, roi.width or info.width
