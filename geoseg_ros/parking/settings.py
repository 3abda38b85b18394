"""What counts as a parking space."""

import math
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator

THRESHOLDS = ("clearance", "space_length", "lane_reach", "reach", "bay_width")  # may change during a drive


class Layout(NamedTuple):
    """The settings as the kernels need them. Lengths run along our path, distances out from our flank."""

    slant: float  # metres along the path that a section leans for each metre out
    clearance: float  # the nearest that a space's border may be
    reach: float  # the furthest
    lane: float  # from here on a border may be another driving lane's
    space_length: float
    shortest_vehicle: float  # anything shorter is a fragment
    longest_vehicle: float  # anything longer is a row
    vehicle_pitch: float  # from one vehicle of a row to the next
    vehicle_depth: float


class ParkingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    side: Literal["auto", "left", "right"] = Field("auto", description="the side to watch; auto follows the camera")
    vehicle_width: float = Field(1.9, ge=0.3, le=3.5, description="our own vehicle's width in metres")
    section_width: float = Field(0.2, ge=0.1, le=1, description="metres of path a section")
    clearance: float = Field(2.0, ge=1, le=6, description="metres of road that a free section has beside our flank")
    space_length: float = Field(6.0, ge=2, le=20, description="metres of free sections that make a parallel space")
    lane_reach: float = Field(3.6, ge=1, le=8, description="wider road is a space only next to a parked vehicle")
    reach: float = Field(4.5, ge=1, le=8, description="metres from our flank within which borders and vehicles count")
    bay_angle: float = Field(
        0, ge=0, le=150, description="degrees from our heading into the bays; 0 is parallel parking"
    )
    bay_width: float = Field(2.5, ge=1.5, le=5, description="a perpendicular or angled bay's width in metres")

    @model_validator(mode="after")
    def _consistent(self) -> "ParkingSettings":
        if self.reach <= self.clearance:
            raise ValueError("reach must be more than clearance")
        if 0 < self.bay_angle < 30:
            raise ValueError("bay_angle must be 0 or from 30 to 150 degrees")
        return self

    @property
    def layout(self) -> Layout:
        if not self.bay_angle:
            return Layout(0.0, self.clearance, self.reach, self.lane_reach, self.space_length, 1.8, 8.0, 5.2, 1.8)
        sin, cos = math.sin(math.radians(self.bay_angle)), math.cos(math.radians(self.bay_angle))
        depth, pitch = 4.5 * sin, self.bay_width / sin
        clearance, reach, lane = self.clearance + depth - 1.8, self.reach + depth - 1.3, self.lane_reach + depth - 1.3
        return Layout(cos / sin, clearance, reach, lane, pitch, 0.9 / sin, 3.2 / sin, pitch, depth)
