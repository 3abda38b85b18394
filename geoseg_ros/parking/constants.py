"""Every constant of the parking stage. Lengths are in metres."""

# Seeing
CELL = 0.1  # a side of the grid's cells; a post is about this thick
SIGHT = 18.0  # no camera is trusted further
VIEW_STEP = 0.15  # a view from nearer to the last one would only repeat it
FRESH_VIEW = 1.0  # after this much way, a view's mistakes are new ones
BLIND = 6.0  # the way between two views over which a vehicle could go unseen
RANGE_ERROR = 0.03  # of a measured distance, as a share of it
LABEL_ERROR = 0.25  # the share of views that may miss a thing, or imagine one
GLIMPSE = 0.1  # the evidence that half convinces; a fresh view from a third of `SIGHT` gives 1
SURFACE = 0.7  # how thick a vehicle's side comes out in the grid
STEEPEST = 0.08  # a road that seems to tilt more than this against our wheels is mismeasured

# Vehicles
BUMPER = 0.45  # every vehicle is solid from end to end at this height, and no car reaches four times that
CAR_LENGTH = 4.5
CAR_WIDTH = 1.8
SIZE_SPREAD = 0.12  # the standard deviation of both, as a share
BUS_LENGTH = 13.0
DOOR = 0.4  # the least that drivers leave between two vehicles
KERB_GAP = 2 * DOOR  # a vehicle whose far side is nearer than this to the kerb stands at it

# Streets
LANE_WIDTH = 3.0  # of a narrow driving lane; no parking strip is as wide
KERB_SLOPE = 0.25  # a kerb that runs away from our path faster than this is a corner
NEIGHBOURHOOD = 30.0  # how far along its kerb one parked vehicle shows that people park there
REMEMBERED = 200.0  # how much of our path is kept, and so the furthest that we can reverse

# What an explanation costs, in the square metres of evidence that it must account for
VEHICLE_COST = 0.6
LANE_COST = 1.0  # more for one that stands away from the kerb
STEP_COST = 0.8  # of a step or an opening in the kerb line
STYLE_COST = 2.5  # of a change between side-on and end-on parking
CONTRADICTION = 2.0  # for each metre of a vehicle that was seen through
