"""The pipeline's steps: each is a stage with the rules around it. `Pipeline` runs them all, and each node runs one.

A step takes a `Capture` and gives it back with more in it. One that remembers earlier frames also has `follow`,
which is told of each break in the odometry.
"""
