# How other data sets' class names become the five parking classes.
# Every name that is not listed, people and bicycles included, is vertical_background.
road: [road]
vehicle: [car, truck, bus, van]
lane_marking: [lane_marking]
horizontal_background: [sidewalk, pavement, terrain, grass]
