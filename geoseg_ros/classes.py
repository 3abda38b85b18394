"""The five parking classes. Their values are public and fixed."""

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError

ROAD, VEHICLE, MARKING, HORIZONTAL, VERTICAL = range(5)
UNLABELLED = 255
PARKING_CLASSES = ("road", "vehicle", "lane_marking", "horizontal_background", "vertical_background")


def check_labels(labels: Array) -> None:
    unknown = labels[(labels < 0) | ((labels >= len(PARKING_CLASSES)) & (labels != UNLABELLED))]
    if unknown.size:
        raise InputError(f"the labels hold {unknown[0]}; they must be the parking classes 0 to 4, or {UNLABELLED}")
