"""What the watch is shown of each frame."""

from functools import cached_property

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import MARKING, ROAD
from geoseg_ros.geometry.camera import Camera
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.tracks import WINDOW, Picture, Tracks, follow


class Sight(Picture):
    """A labelled picture. `stamp` is in seconds, and `tracks` are those of stereo fusion that end in it."""

    def __init__(
        self, stamp: float, image: Array, labels: Array, depth: Array | None, tracks: Tracks | None = None
    ) -> None:
        super().__init__(image)
        self.stamp = stamp
        self.labels = labels
        self.depth = depth
        self.tracks = tracks

    @cached_property
    def flipped(self) -> "Sight":
        depth = None if self.depth is None else self.depth[:, ::-1]
        return Sight(self.stamp, cv2.flip(self.grey, 1), self.labels[:, ::-1], depth)

    @cached_property
    def _road(self) -> Array:
        """Less its rim, where a tracked window would hold a kerb or a vehicle's sill."""
        road = (self.labels == ROAD) | (self.labels == MARKING)
        return cv2.erode(road.view(np.uint8), np.ones((WINDOW, WINDOW), np.uint8)).view(bool)

    def is_road(self, points: Array) -> Array:
        return self._road[points[:, 1], points[:, 0]]

    def nearness(self, points: Array) -> Array:
        """The measured inverse depth, NaN where there is none."""
        return np.full(len(points), np.nan) if self.depth is None else 1 / self.depth[points[:, 1], points[:, 0]]

    def tracks_to(self, later: "Sight", camera: Camera, step: Pose) -> Tracks:
        """Stereo fusion's if it has followed this very pair."""
        if later.tracks and np.array_equal(later.tracks.origin, self.grey):
            return later.tracks
        return follow(self, later, camera, step, self.is_road(self.corners), self.nearness(self.corners))
