"""The five parking classes. Their values are public and fixed."""

ROAD, VEHICLE, MARKING, HORIZONTAL, VERTICAL = range(5)
UNLABELLED = 255
PARKING_CLASSES = ("road", "vehicle", "lane_marking", "horizontal_background", "vertical_background")
