"""The one configuration of the nodes and of `replay`, and its file in ROS parameter form."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, model_validator

from geoseg_ros.errors import InputError
from geoseg_ros.files import read_yaml, validated
from geoseg_ros.geometry.camera import Quaternion, Vector
from geoseg_ros.parking.settings import ParkingSettings

ROS_OWN = ("use_sim_time", "qos_overrides", "start_type_description_service")


class Config(ParkingSettings):
    model: str = Field("parking", description="a model file, or the name of a shipped model")
    threads: int = Field(1, ge=1, le=64, description="threads of the model's first-stage network")
    camera_position: Vector | None = Field(None, description="x, y, z in the base frame; unset uses /tf_static")
    camera_orientation: Quaternion | None = Field(None, description="x, y, z, w of the optical frame")
    base_frame: str = Field("base_link", description="the vehicle's frame, whose origin is on the ground")
    calibration: str = Field("", description="a raw camera's calibration file, in place of its CameraInfo")
    mask: str = Field("", description="a picture of the raw view that is black where our own vehicle shows")
    depth_source: Literal["auto", "topic", "motion", "none"] = Field(
        "auto", description="auto uses a topic if there is one, and else motion for a raw sideways camera"
    )
    max_stamp_offset: float = Field(0.015, ge=0, le=0.5, description="seconds between an image and its depth")
    bit_depth: int = Field(16, ge=8, le=16, description="the bits in use in a 16-bit image")

    @model_validator(mode="after")
    def _whole_mount(self) -> "Config":
        if (self.camera_position is None) != (self.camera_orientation is None):
            raise ValueError("give both camera_position and camera_orientation, or neither")
        return self

    @classmethod
    def of(cls, parameters: dict[str, Any], source: object) -> "Config":
        return validated(cls, {k: v for k, v in parameters.items() if not str(k).startswith(ROS_OWN)}, source)

    @classmethod
    def load(cls, path: Path | None, **overrides: Any) -> "Config":
        """From a parameter file, whatever node names it uses, with the overrides that are not None."""
        parameters: dict[str, Any] = {}
        if path is not None:
            if not (sections := list(_parameter_sections(read_yaml(path)))):
                raise InputError(f"{path} has no `ros__parameters` section under `/**` or a node's name")
            for key, value in (item for section in sections for item in section.items()):
                if parameters.setdefault(key, value) != value:
                    raise InputError(f"{path} gives `{key}` two values: {parameters[key]} and {value}")
        return cls.of(parameters | {k: v for k, v in overrides.items() if v is not None}, path or "settings")


def _parameter_sections(tree: Any) -> Iterator[dict[str, Any]]:
    for key, branch in tree.items() if isinstance(tree, dict) else ():
        if key == "ros__parameters" and isinstance(branch, dict):
            yield branch
        else:
            yield from _parameter_sections(branch)
