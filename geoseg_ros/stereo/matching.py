"""Disparity and depth of a rectified stereo pair."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array

DISPARITIES = 64


def match(left: Array, right: Array) -> Array:
    """The left image's disparity in pixels, negative where unknown."""
    left, right = (cv2.copyMakeBorder(image, 0, 0, DISPARITIES, 0, cv2.BORDER_CONSTANT) for image in (left, right))
    matcher = cv2.StereoSGBM_create(
        0, DISPARITIES, 5, P1=200, P2=800, disp12MaxDiff=1, uniquenessRatio=10, speckleWindowSize=50, speckleRange=2
    )
    return matcher.compute(left, right)[:, DISPARITIES:].astype(np.float32) / 16


def depth_from_disparity(disparity: Array, focal_baseline: float, smallest: float = 0.0) -> Array:
    """Metres along the optical axis, NaN where the disparity is invalid."""
    valid = (disparity > 0) & (disparity >= smallest) & (disparity < np.inf)
    return np.float32(focal_baseline) / np.where(valid, disparity, np.float32(np.nan))
