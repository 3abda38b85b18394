"""Pairing by stamp, poses at a stamp, and the odometry gate."""

SECOND = 10**9  # stamps are nanoseconds
BACK = 1 * SECOND  # a stamp further back than this is not late: the clock has jumped
