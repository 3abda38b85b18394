"""Disparity and depth of a rectified stereo pair."""

import cv2
import numpy as np

from geoseg_ros.arrays import Array


def match(left: Array, right: Array, disparities: int = 64) -> Array:
    """The left image's disparity in pixels, negative where unknown."""
    matcher = cv2.StereoSGBM_create(
        0, disparities, 5, P1=200, P2=800, disp12MaxDiff=1, uniquenessRatio=10, speckleWindowSize=50, speckleRange=2
    )
    # The matcher skips the first `disparities` columns, so give it some to skip.
    pair = [cv2.copyMakeBorder(image, 0, 0, disparities, 0, cv2.BORDER_CONSTANT) for image in (left, right)]
    return matcher.compute(*pair)[:, disparities:].astype(np.float32) / 16


def depth_from_disparity(disparity: Array, focal_baseline: float, smallest: float = 0.0) -> Array:
    """Metres along the optical axis, NaN where the disparity is invalid."""
    valid = (disparity > 0) & (disparity >= smallest) & (disparity < np.inf)
    return np.float32(focal_baseline) / np.where(valid, disparity, np.float32(np.nan))
