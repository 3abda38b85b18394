"""The camera against the odometry: does the picture move as we do?"""
