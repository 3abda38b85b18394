"""The one configuration of the nodes and of `replay`, and its file in ROS parameter form."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from geoseg_ros.errors import InputError
from geoseg_ros.files import read_yaml, validated
from geoseg_ros.geometry.camera import Vector, aimed
from geoseg_ros.geometry.rotation import Quaternion
from geoseg_ros.parking.settings import ParkingSettings

ROS_OWN = ("use_sim_time", "qos_overrides", "start_type_description_service")
DEEPEST = 6  # levels of namespaces

Degrees = Annotated[float, Field(ge=-360, le=360)]


class Config(ParkingSettings):
    model: str = Field("parking", description="a model file, or the name of a shipped model")
    threads: int = Field(1, ge=1, le=64, description="threads of the segmentation")
    camera_position: Vector | None = Field(None, description="x, y, z in the base frame; unset uses the transforms")
    camera_orientation: Quaternion | None = Field(None, description="x, y, z, w of the optical frame")
    camera_angles: tuple[Degrees, Degrees, Degrees] | None = Field(
        None, description="or yaw (left), pitch (down) and roll in degrees"
    )
    time_offset: float = Field(0.0, ge=-2, le=2, description="seconds to add to a picture's stamp for the odometry's")
    base_frame: str = Field("base_link", description="the vehicle's frame; on the ground, or above a base_footprint")
    calibration: str = Field("", description="a raw camera's calibration file, in place of its CameraInfo")
    image_kind: Literal["auto", "raw", "rectified"] = Field(
        "auto", description="auto is raw if the lens distorts and a bag's topic is not named rect"
    )
    camera_frame: Literal["auto", "raw", "rectified"] = Field(
        "auto", description="whose axes the mount has: the raw view's, which the CameraInfo's R turns, or the rectified"
    )
    mask: str = Field("", description="a picture of the raw view that is black where our own vehicle shows")
    camera_watch: bool = Field(True, description="hold the camera to the odometry: correct it, and name its faults")
    depth_source: Literal["auto", "topic", "motion", "none"] = Field(
        "auto", description="auto uses a topic if there is one, and else motion for a raw sideways camera"
    )
    max_stamp_offset: float = Field(0.015, ge=0, le=0.5, description="seconds between an image and its depth")
    bit_depth: int = Field(16, ge=8, le=16, description="the bits in use in a 16-bit image")
    slot_log: str = Field("", description="a file to which parking_node appends each finished slot as a line of JSON")

    @model_validator(mode="after")
    def _whole_mount(self) -> "Config":
        if self.camera_orientation and self.camera_angles:
            raise ValueError("give camera_orientation or camera_angles, not both")
        if (self.camera_position is None) != (self.orientation is None):
            raise ValueError(
                "give camera_position with camera_angles or camera_orientation, or none of them; "
                "`geoseg calibrate` finds the angles from the position"
            )
        return self

    @property
    def orientation(self) -> Quaternion | None:
        """Of the camera's optical frame, however it was given."""
        return aimed(*map(math.radians, self.camera_angles)) if self.camera_angles else self.camera_orientation

    @classmethod
    def of(cls, parameters: dict[str, Any], source: object) -> "Config":
        ours = {key: value for key, value in parameters.items() if str(key).partition(".")[0] not in ROS_OWN}
        return validated(cls, ours, source)

    @classmethod
    def load(cls, path: Path | None, namespace: str = "", **overrides: Any) -> "Config":
        """From a parameter file, with the overrides that are not None."""
        given = {key: value for key, value in overrides.items() if value is not None}
        return cls.of((read_parameters(path, namespace) if path else {}) | given, path or "settings")

    def depth_from_motion(self, raw: bool, sideways: bool = True) -> bool:
        return self.depth_source == "motion" or (self.depth_source == "auto" and raw and sideways)


def read_parameters(path: Path, namespace: str = "") -> dict[str, Any]:
    """All of a file's sections as one, whatever nodes they name. A `namespace` leaves out those of the others."""
    if not (sections := list(_sections(read_yaml(path), path))):
        raise InputError(f"{path} has no `ros__parameters` section under `/**` or a node's name")
    if own := namespace.strip("/"):
        sections = [(name, each) for name, each in sections if name.rpartition("/")[0] in ("", "*", "**", own)]
        if not sections:
            raise InputError(f"{path} has no section for the namespace /{own}")
    parameters: dict[str, Any] = {}
    for key, value in (item for _, section in sections for item in section.items()):
        if parameters.setdefault(key, value) != value:
            raise InputError(f"{path} gives `{key}` two values: {parameters[key]} and {value}")
    return parameters


def _sections(tree: dict[Any, Any], path: Path, name: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """Each with the name that it stands under, such as `left/**`. A value outside them would have no effect."""
    for key, branch in tree.items():
        if key == "ros__parameters" and isinstance(branch, dict | None):
            yield name.strip("/"), branch or {}
        elif isinstance(branch, dict) and name.count("/") < DEEPEST:
            yield from _sections(branch, path, f"{name}/{str(key).strip('/')}")
        else:
            place = f"under `{name}`" if name else "at the top"
            raise InputError(
                f"{path}: `{key}` stands {place}, outside any `ros__parameters` section; "
                "check the indentation, and that the section has two underscores"
            )
