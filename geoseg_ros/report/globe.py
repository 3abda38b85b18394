"""From the odometry's frame to longitude and latitude. Points are complex: x + iy, or longitude + i latitude."""

from typing import Any

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.replay.journal import Journal

DEGREE = np.radians(6_378_137.0)  # metres along the equator
AROUND = 30.0  # metres of way before and after a place, whose fixes align it
LONGEST_GAP = 5.0  # seconds between two fixes that are interpolated


class Globe:
    """Odometry drifts, so each place is aligned with the fixes of the 60 m around it."""

    def __init__(self, journal: Journal) -> None:
        times, latitudes, longitudes = np.reshape(sorted(journal.fixes), (-1, 3)).T
        ours = np.array([snapshot.time for snapshot in journal.snapshots])
        gaps = np.diff(times, prepend=-np.inf, append=np.inf)[np.searchsorted(times, ours)]
        is_fixed = gaps <= LONGEST_GAP
        self._ways = np.array([snapshot.way for snapshot in journal.snapshots])[is_fixed]
        self._track = (journal.track @ [1, 1j])[is_fixed]
        self._degrees = np.interp(ours[is_fixed], times, longitudes + 1j * latitudes) if times.size else times

    @property
    def origin(self) -> complex | None:
        """Its first fix, if it has enough of them."""
        return complex(self._degrees[0]) if len(self._degrees) >= 3 else None

    def degrees(self, points: Any, way: float) -> Array | None:
        """Of points that we passed at that `way`. None where there are too few fixes."""
        near = slice(*np.searchsorted(self._ways, (way - AROUND, way + AROUND)))
        ours = self._track[near]
        if len(ours) < 3:
            return None
        origin = self._degrees[near].mean()
        theirs = to_metres(self._degrees[near], origin)
        turn = np.exp(1j * np.angle(np.vdot(ours - ours.mean(), theirs)))
        return to_degrees((np.asarray(points) - ours.mean()) * turn, origin)


def to_metres(degrees: Array, origin: complex) -> Array:
    """East and north of `origin`."""
    return DEGREE * ((degrees - origin).real * np.cos(np.radians(origin.imag)) + 1j * (degrees - origin).imag)


def to_degrees(metres: Array, origin: complex) -> Array:
    return origin + (metres.real / np.cos(np.radians(origin.imag)) + 1j * metres.imag) / DEGREE


def position(degrees: Any) -> dict[str, float]:
    """As files hold it."""
    return (
        {}
        if degrees is None
        else {"latitude": round(degrees.imag.item(), 7), "longitude": round(degrees.real.item(), 7)}
    )


def feature(degrees: Array, properties: dict[str, Any], closed: bool = True) -> dict[str, Any]:
    """A GeoJSON polygon, or a line."""
    line = np.column_stack([degrees.real, degrees.imag]).round(7).tolist()
    kind, coordinates = ("Polygon", [[*line, line[0]]]) if closed else ("LineString", line)
    return {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}, "properties": properties}
