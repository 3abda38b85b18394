"""The kerb as one long picture, stitched from the frames: the ground from above, under a view of what stands on it."""

import math

import cv2
import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from geoseg_ros.arrays import Array
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.constants import CAR_LENGTH, SIGHT
from geoseg_ros.parking.sections import points_out
from geoseg_ros.replay.journal import Snapshot
from geoseg_ros.report.kerb import Kerb

SCALE = 20  # pixels a metre
TILE = 50  # metres
WALL = 3  # metres of height in the upper band
COARSE = 4  # pixels a side of the squares that come from one frame
UNSEEN = 60  # the grey of what no frame shows


class Strip:
    def __init__(self, kerb: Kerb) -> None:
        self._kerb = kerb
        journal = kerb.trip.journal
        self._frame_ways = np.array([each.way for each in journal.snapshots])
        samples = journal.snapshots[:: 1 + len(journal.snapshots) // 20]
        grey = np.median([np.median(np.array_split(journal.picture(each), 2)[1]) for each in samples])
        gamma = np.clip(np.log(0.45) / np.log(np.clip(grey, 1, 254) / 255), 0.45, 1)  # lifts a dark drive's ground
        self._tones = (255 * np.linspace(0, 1, 256) ** gamma).astype(np.uint8)
        borders = kerb.sections["border"] if kerb.length else np.zeros(1)
        self.ground = int(np.clip(np.percentile(borders, 80) + 4, 7, 12))  # metres out in the lower band
        window = round(CAR_LENGTH / kerb.width)
        self._wall = uniform_filter1d(median_filter(np.clip(borders, 1, self.ground), window), window // 2)

    @property
    def starts(self) -> range:
        """Of the tiles, in metres."""
        return range(0, math.ceil(self._kerb.length), TILE)

    def tile(self, start: int) -> Array:
        """Each part comes from the nearest frame that shows it."""
        kerb, journal = self._kerb, self._kerb.trip.journal
        stop = min(start + TILE, self.starts.stop)
        numbers = (np.arange(start * SCALE, stop * SCALE) + 0.5) / SCALE / kerb.width - 0.5
        points = self._points(numbers)
        ways = kerb.ways[np.clip(numbers[::COARSE].round().astype(int), 0, len(kerb.ways) - 1)]
        coarse = points[COARSE // 2 :: COARSE, COARSE // 2 :: COARSE].copy()
        xs, ys, _ = cv2.split(coarse)
        near = np.flatnonzero((ways.min() - SIGHT < self._frame_ways) & (self._frame_ways < ways.max() + SIGHT))
        frames = [journal.snapshots[index] for index in near]
        costs, owners = np.full(coarse.shape[:2], np.inf), np.full(coarse.shape[:2], -1)
        for index, frame in enumerate(frames):
            u, v, z = _projected(frame, coarse)
            eye = frame.pose @ Pose(*frame.camera.position[:2])
            cost = cv2.magnitude(xs - eye.x, ys - eye.y)
            is_shown = (z > 0.2) & (u > 1) & (u < frame.shape[1] - 2) & (v > 0) & (v < frame.shape[0])
            is_better = is_shown & (cost < costs) & (np.abs(ways - frame.way) < 2 * SIGHT)
            costs[is_better], owners[is_better] = cost[is_better], index
        owners = owners.repeat(COARSE, axis=0).repeat(COARSE, axis=1)
        tile = np.full((*owners.shape, 3), UNSEEN, np.uint8)
        for index in np.unique(owners[owners >= 0]):
            columns = np.flatnonzero((owners == index).any(axis=0))
            part = np.s_[:, columns[0] : columns[-1] + 1]
            u, v, _ = _projected(frames[index], points[part])
            seen = cv2.remap(journal.picture(frames[index]), u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            cv2.copyTo(cv2.LUT(seen, self._tones), (owners[part] == index).view(np.uint8), tile[part])
        return tile

    def _points(self, numbers: Array) -> Array:
        """The x, y and z of each pixel, for columns at these fractional sections."""
        sections = self._kerb.sections
        known = np.arange(max(0, int(numbers[0])), min(int(numbers[-1]) + 2, len(sections)))
        known = known if known.size else np.array([len(sections) - 1])
        lines = np.column_stack([points_out(sections[known], 0.0), points_out(sections[known], 1.0), self._wall[known]])
        x, y, far_x, far_y, wall = (np.interp(numbers, known, values) for values in lines.T)
        up = (np.arange((self.ground + WALL) * SCALE, 0, -1)[:, None] - 0.5) / SCALE
        out = np.where(up > self.ground, wall, up)
        height = np.broadcast_to(np.maximum(0, up - self.ground), out.shape)
        return np.dstack([x + out * (far_x - x), y + out * (far_y - y), height])


def _projected(frame: Snapshot, points: Array) -> tuple[Array, Array, Array]:
    """Columns, rows and depths."""
    projection = frame.camera.projection @ frame.pose.inverse.matrix
    u, v, z = cv2.split(cv2.transform(np.ascontiguousarray(points), projection).astype(np.float32))
    ahead = cv2.max(z, 0.01)
    return u / ahead, v / ahead, z
