"""What counts as a parking space."""

import math
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, model_validator

from geoseg_ros.parking.constants import BUS_LENGTH, CAR_LENGTH, CAR_WIDTH

# These may change during a drive.
THRESHOLDS = ("clearance", "space_length", "lane_reach", "reach", "bay_width", "count_unconfirmed")
FURTHEST_REACH = 8.0


class Style(NamedTuple):
    """A way to park. Lengths run along our path, and depths out from it."""

    length: float  # of a car
    depth: float
    longest: float  # of any vehicle
    space: float  # the length of a space
    end_on: bool


class ParkingSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    side: Literal["auto", "left", "right"] = Field("auto", description="the side to watch; auto follows the camera")
    vehicle_width: float = Field(1.9, ge=0.3, le=3.5, description="our own vehicle's width in metres")
    section_width: float = Field(0.2, ge=0.1, le=1, description="metres of path a section")
    clearance: float = Field(2.0, ge=1, le=6, description="metres of road that a free section has beside our flank")
    space_length: float = Field(6.0, ge=2, le=20, description="metres of free sections that make a parallel space")
    lane_reach: float = Field(8.0, ge=1, le=8, description="wider road is a space only next to a parked vehicle")
    reach: float = Field(
        7.5, ge=1, le=FURTHEST_REACH, description="metres from our flank within which a vehicle or a space must begin"
    )
    bay_angle: float = Field(
        0, ge=0, le=150, description="degrees from our heading into the bays; 0 finds parallel and perpendicular ones"
    )
    bay_width: float = Field(2.5, ge=1.5, le=5, description="a perpendicular or angled bay's width in metres")
    count_unconfirmed: bool = Field(False, description="also count empty kerb with no sign that anyone parks there")

    @model_validator(mode="after")
    def _consistent(self) -> "ParkingSettings":
        if self.reach <= self.clearance:
            raise ValueError("reach must be more than clearance")
        if 0 < self.bay_angle < 30:
            raise ValueError("bay_angle must be 0 or from 30 to 150 degrees")
        return self

    @property
    def slant(self) -> float:
        """The metres along our path that a section leans for each metre out."""
        return 1 / math.tan(math.radians(self.bay_angle)) if self.bay_angle else 0.0

    @property
    def styles(self) -> tuple[Style, ...]:
        """The first is assumed where no vehicle shows another."""
        return _styles(self.bay_angle, self.space_length, self.bay_width)


@lru_cache(maxsize=8)
def _styles(bay_angle: float, space_length: float, bay_width: float) -> tuple[Style, ...]:
    sin = math.sin(math.radians(bay_angle or 90))
    side_on = Style(CAR_LENGTH, CAR_WIDTH, BUS_LENGTH, space_length, False)
    end_on = Style(CAR_WIDTH / sin, CAR_LENGTH * sin, 1.5 * CAR_WIDTH / sin, bay_width / sin, True)
    return (end_on,) if bay_angle else (side_on, end_on)
