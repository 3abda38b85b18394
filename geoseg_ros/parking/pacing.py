"""A vehicle that drives beside us at our speed hides the ground in every view, so no view disproves it."""

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import VEHICLE

LONGER_THAN_A_BUS = 13.0  # metres


class PaceDetector:
    """Parked vehicles' outline sweeps through the picture. This finds one that stands still in it."""

    def __init__(self) -> None:
        self._outline = np.empty(0, bool)
        self._metres = 0.0

    def paced_for(self, labels: Array, travelled: float) -> float:
        """The metres for which a vehicle has kept pace with us, or 0."""
        outline = labels[::4, ::4] == VEHICLE
        area = np.count_nonzero(outline)
        same = outline.shape == self._outline.shape and np.count_nonzero(outline ^ self._outline) < 0.06 * area
        if same and area > 0.1 * outline.size:
            self._metres += travelled
        else:
            self._outline, self._metres = outline, 0.0
        return self._metres if self._metres > LONGER_THAN_A_BUS else 0.0
