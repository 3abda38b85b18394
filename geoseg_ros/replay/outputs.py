"""`slots.json`, `slots.csv` and `slots.geojson`."""

import csv
import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from geoseg_ros.files import write_text
from geoseg_ros.parking.slots import Slot
from geoseg_ros.replay.journal import Journal
from geoseg_ros.replay.run import Replay
from geoseg_ros.replay.truth import Score

FORMAT = 1
COLUMNS = ("kind", "id", "x", "y", "yaw", "length", "depth", "capacity", "confidence")
EARTH_RADIUS = 6_378_137.0


def entry(slot: Slot) -> dict[str, Any]:
    sizes = {"length": slot.length} | ({"depth": slot.depth, "capacity": slot.capacity} if slot.free else {})
    fields = {"id": slot.id, **slot.pose._asdict(), **sizes, "confidence": slot.confidence}
    return {key: round(value, 3) for key, value in fields.items()}


def write_slots(replay: Replay, scores: dict[str, Score], folder: Path) -> None:
    tracker = replay.tracker
    results = {
        "format": FORMAT,
        "frame_id": replay.poses.frame_id,
        "complete": replay.bag.complete,
        "free_count": tracker.free_count,
        "parked_count": tracker.parked_count,
        "free": [entry(slot) for slot in tracker.slots if slot.free],
        "parked": [entry(slot) for slot in tracker.slots if not slot.free],
        "config": replay.config.model_dump(),
    } | ({"scores": {kind: score.summary() for kind, score in scores.items()}} if scores else {})
    write_text(folder / "slots.json", json.dumps(results, indent=1) + "\n")

    writer = csv.DictWriter(table := io.StringIO(), COLUMNS)
    writer.writeheader()
    writer.writerows({"kind": slot.kind} | entry(slot) for slot in tracker.slots)
    write_text(folder / "slots.csv", table.getvalue())

    (folder / "slots.geojson").unlink(missing_ok=True)  # an earlier drive's would pass for this one's
    if replay.journal.fixes:
        features = [feature for slot in tracker.slots if (feature := _feature(slot, replay.journal))]
        write_text(folder / "slots.geojson", json.dumps({"type": "FeatureCollection", "features": features}) + "\n")


def _feature(slot: Slot, journal: Journal) -> dict[str, Any] | None:
    """The slot on the globe. Odometry drifts, so it is aligned with the fixes of the 60 m around the slot."""
    fixes, track = np.array(sorted(journal.fixes)), journal.track @ [1, 1j]
    stamps = np.array([snapshot.stamp for snapshot in journal.snapshots], float)
    passed = np.abs(track - complex(*slot.pose[:2])).argmin()
    near = np.flatnonzero(
        (np.abs(np.arange(len(track)) - passed) <= 20) & (stamps >= fixes[0, 0]) & (stamps <= fixes[-1, 0])
    )
    if len(near) < 3:
        return None
    latitude, longitude = (np.interp(stamps[near], fixes[:, 0], degrees) for degrees in fixes.T[1:])
    metres = np.radians(EARTH_RADIUS) * np.array([np.cos(np.radians(latitude.mean())), 1])  # a degree east, north
    ours, theirs = track[near], longitude * metres[0] + 1j * latitude * metres[1]
    turn = np.exp(1j * np.angle(np.vdot(ours - ours.mean(), theirs - theirs.mean())))
    corners = (slot.corners() @ [1, 1j] - ours.mean()) * turn + theirs.mean()
    ring = (np.column_stack([corners.real, corners.imag]) / metres).round(7).tolist()
    geometry = {"type": "Polygon", "coordinates": [[*ring, ring[0]]]}
    return {"type": "Feature", "geometry": geometry, "properties": {"kind": slot.kind} | entry(slot)}
