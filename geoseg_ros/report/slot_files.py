"""`slots.json`, `slots.csv` and `slots.geojson`."""

import csv
import io
import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from geoseg_ros.files import claim, write_text
from geoseg_ros.replay.journal import Journal
from geoseg_ros.replay.run import Replay, Trip
from geoseg_ros.scoring.truth import Score
from geoseg_ros.survey.slots import Slot

FORMAT = 1
COLUMNS = ("kind", "id", "x", "y", "yaw", "length", "depth", "capacity", "confidence", "time", "side")
FILES = {  # and how each starts
    "slots.json": b'{\n "format": 1,\n "frame_id"',
    "slots.csv": ",".join(COLUMNS[:9]).encode(),
    "slots.geojson": b'{"type": "FeatureCollection", "features": [',
    "report.html": b'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
}
EARTH_RADIUS = 6_378_137.0


def claim_folder(folder: Path, names: Iterable[str] = FILES) -> None:
    """Refuse to replace files that no earlier replay wrote."""
    for name in names:
        claim(folder / name, partial(_starts_with, FILES[name]))


def _starts_with(start: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def write_slots(replay: Replay, trip: Trip, scores: dict[str, Score], folder: Path) -> None:
    tracker, journal, faults = trip
    results = {
        "format": FORMAT,
        "frame_id": replay.frame_id,
        "complete": replay.complete,
        "free_count": tracker.free_count,
        "parked_count": tracker.parked_count,
        "free": [slot.entry() for slot in tracker.slots if slot.kind == "free"],
        "parked": [slot.entry() for slot in tracker.slots if not slot.free],
        "unconfirmed": [slot.entry() for slot in tracker.unconfirmed],
        "faults": [fault.entry() for fault in faults],
        "config": replay.config.model_dump(),
    } | ({"scores": {kind: score.summary() for kind, score in scores.items()}} if scores else {})
    write_text(folder / "slots.json", json.dumps(results, indent=1) + "\n")

    writer = csv.DictWriter(table := io.StringIO(), COLUMNS)
    writer.writeheader()
    writer.writerows({"kind": slot.kind} | slot.entry() for slot in tracker.slots)
    write_text(folder / "slots.csv", table.getvalue())

    (folder / "slots.geojson").unlink(missing_ok=True)  # an earlier drive's would pass for this one's
    if journal.fixes:
        features = [feature for feature in map(_Globe(journal).feature, tracker.slots) if feature]
        write_text(folder / "slots.geojson", json.dumps({"type": "FeatureCollection", "features": features}) + "\n")


class _Globe:
    """Odometry drifts, so each slot is aligned with the fixes of the 60 m around it."""

    def __init__(self, journal: Journal) -> None:
        fixes = np.array(sorted(journal.fixes))
        stamps = np.array([s.stamp for s in journal.snapshots], float)
        self._tree = KDTree(journal.track)
        self._track = journal.track @ [1, 1j]
        self._places = np.array([np.interp(stamps, fixes[:, 0], degrees, np.nan, np.nan) for degrees in fixes.T[1:]])

    def feature(self, slot: Slot) -> dict[str, Any] | None:
        passed = self._tree.query(slot.pose[:2])[1]
        near = np.arange(max(0, passed - 20), min(len(self._track), passed + 21))
        if len(near := near[~np.isnan(self._places[0, near])]) < 3:
            return None
        latitude, longitude = self._places[:, near]
        metres = np.radians(EARTH_RADIUS) * np.array([np.cos(np.radians(latitude.mean())), 1])  # a degree east, north
        ours = self._track[near]
        theirs = longitude * metres[0] + 1j * latitude * metres[1]
        turn = np.exp(1j * np.angle(np.vdot(ours - ours.mean(), theirs - theirs.mean())))
        corners = (slot.corners() @ [1, 1j] - ours.mean()) * turn + theirs.mean()
        ring = (np.column_stack([corners.real, corners.imag]) / metres).round(7).tolist()
        geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
        return {"type": "Feature", "geometry": geometry, "properties": {"kind": slot.kind} | slot.entry()}
