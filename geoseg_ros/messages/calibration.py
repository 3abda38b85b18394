"""The mounted camera or lens, out of a CameraInfo or a calibration file, and the transforms or the parameters."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError, NoMountError
from geoseg_ros.geometry.camera import Camera, Shape, Vector
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.lens_file import read_lens
from geoseg_ros.geometry.rotation import Quaternion, quaternion_of
from geoseg_ros.messages import Message, camera_info, fields
from geoseg_ros.messages.depth import is_disparity
from geoseg_ros.messages.fields import Fields
from geoseg_ros.messages.transforms import Frames, frame_of

RECTIFIED = re.compile(r"(?<![a-z])rect")  # by name: such topics often still carry distortion coefficients
OUR_INFO = re.compile(r"(rectified|segmentation)/camera_info$")
STEREO_TURN = math.radians(10)  # an R up to this only lines up a stereo pair


class Mount(NamedTuple):
    position: Vector
    orientation: Quaternion


class Calibration:
    """The latest CameraInfo and the fixed transforms. Neither is synchronised with images."""

    def __init__(self, config: Config) -> None:
        self.info: Message | None = None
        self.info_topic = ""
        self.picture_frame = ""  # stands in where the CameraInfo's frame id is empty or unknown
        self.frames = Frames(config.base_frame)
        position = config.camera_position
        orientation = config.orientation
        self.given_mount = Mount(position, orientation) if position and orientation else None
        self.from_file = read_lens(Path(config.calibration).expanduser()) if config.calibration else None
        self._camera_frame = config.camera_frame
        self._cached: tuple[object, Camera] | None = None

    def add_info(self, info: Message) -> None:
        self.info = info

    @property
    def distorts(self) -> bool:
        return bool(self.from_file) or camera_info.distorts(self._info)

    @property
    def frame(self) -> str:
        """The camera's optical frame."""
        named = [frame for frame in (self.info and frame_of(self.info), self.picture_frame.lstrip("/")) if frame]
        return max(named, key=lambda frame: self.frames.pose_of(frame) is not None, default="")

    @property
    def rectification(self) -> Array:
        """Takes the axes of the camera's frame to those of the rectified view.

        ROS's stereo tools project from the frame with P alone. Our nodes keep the lens's frame, and turn it with R.
        """
        rotation = camera_info.rotation_of(self._info)
        is_turned = OUR_INFO.search(self.info_topic) or np.trace(rotation) < 1 + 2 * math.cos(STEREO_TURN)
        return rotation if self._camera_frame == "raw" or (self._camera_frame == "auto" and is_turned) else np.eye(3)

    @property
    def centre(self) -> Array:
        """Where the camera is in its frame. A stereo pair shares the first camera's, but some drivers give each one."""
        centre = np.zeros(3) if self.info is None else camera_info.centre_of(self.info)
        if not centre.any():
            return centre
        centre = centre @ self.rectification
        if (own := self.frames.pose_of(self.frame)) is not None:
            for other in np.linalg.solve(own, self.frames.fixed() or [own]):
                if np.linalg.norm(other[:3, 3] + centre) < 0.1 * np.linalg.norm(centre) and other[2, 2] > 0.99:
                    return np.zeros(3)  # that is the first camera, so the frame is the second's own
        return centre

    def camera(self, shape: Shape) -> Camera:
        """The mounted camera of a rectified image of `shape`."""
        info = self._info
        layout = info.width, info.height, info.binning_x, info.binning_y, info.roi
        key = shape, self.frame, self.frames.changes, layout, *info.p, *info.k, *info.r
        if self._cached is None or self._cached[0] != key:
            camera = self._mounted(camera_info.pinhole_of(info, shape)).turned(self.rectification.T)
            camera.check_mount()
            self._cached = key, camera
        return self._cached[1]

    def lens(self, shape: Shape) -> Lens:
        """The mounted lens of a raw image of `shape`."""
        lens = self.from_file.resized(shape) if self.from_file else camera_info.lens_of(self._info, shape)
        return replace(lens, camera=self._mounted(lens.camera))

    def depth_lens(self, lens: Lens, depth: Message, topic: str) -> Lens:
        """Through which the depth of a raw image is seen: a disparity, or a depth named `rect`, is rectified."""
        if not (is_disparity(depth) or RECTIFIED.search(topic)):
            return lens
        pinhole = camera_info.pinhole_of(self._info, lens.shape)
        camera = replace(pinhole, position=lens.camera.position, orientation=lens.camera.orientation)
        return Lens(camera.turned(camera_info.rotation_of(self._info).T), lens.shape, "plumb_bob", ())

    def resized_info(self, stamp: int, old: Shape, new: Shape) -> Fields:
        """The CameraInfo of the rectified image after resizing, which needs no mount."""
        camera = camera_info.pinhole_of(self._info, old).resized(old, new)
        return fields.camera_info(fields.header(stamp, self.frame), camera, new, self.rectification, self.centre)

    @property
    def _info(self) -> Message:
        if self.info is None:
            raise InputError("no calibration: no CameraInfo has arrived")
        return self.info

    def _mounted(self, camera: Camera) -> Camera:
        mount = self.given_mount or self._mount()
        return replace(camera, position=mount.position, orientation=mount.orientation)

    def _mount(self) -> Mount:
        if (pose := self.frames.pose_of(self.frame)) is not None:
            position = pose[:3, 3] + pose[:3, :3] @ self.centre
            return Mount(tuple(position), quaternion_of(pose[:3, :3]))
        if self.from_file and any(self.from_file.camera.position):
            return Mount(self.from_file.camera.position, self.from_file.camera.orientation)
        cause = f"no fixed transform on /tf_static or /tf links `{self.frames.base}` to `{self.frame}`"
        raise NoMountError(
            f"no camera mount: {cause if self.frame else 'neither the image nor its CameraInfo has a frame id'}; "
            "set camera_position and camera_angles, or let `geoseg calibrate` find the angles"
        )
