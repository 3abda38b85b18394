"""`slots.json`, `slots.csv` and `slots.geojson`, and which files are a replay's own."""

import csv
import io
import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from geoseg_ros.files import claim, write_text
from geoseg_ros.replay.run import Replay
from geoseg_ros.report.globe import Globe, feature, position
from geoseg_ros.report.kerb import Kerb
from geoseg_ros.scoring.truth import Score, verdicts

FORMAT = 1
COLUMNS = (
    *("kind", "id", "x", "y", "yaw", "length", "depth", "capacity", "confidence"),
    *("time", "side", "latitude", "longitude", "verdict", "reason"),
)
GEOJSON = b'{"type": "FeatureCollection", "features": ['
FILES = {  # and how each starts
    "slots.json": b'{\n "format": 1,\n "frame_id"',
    "slots.csv": ",".join(COLUMNS[:9]).encode(),
    "slots.geojson": GEOJSON,
    "report.html": b'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
}


def claim_folder(folder: Path, files: dict[str, bytes] = FILES) -> None:
    """Refuse to replace files that no earlier replay wrote."""
    for name, start in files.items():
        claim(folder / name, partial(_starts_with, start))


def clear_folder(folder: Path, files: dict[str, bytes] = FILES) -> None:
    """Delete what an earlier replay wrote, which would pass for this one's, and the folder if that was all."""
    for name, start in files.items():
        if (folder / name).is_file() and _starts_with(start, folder / name):
            (folder / name).unlink()
    with suppress(OSError):
        folder.rmdir()


def _starts_with(start: bytes, path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(start)) == start


def write_slots(replay: Replay, kerb: Kerb, scores: dict[str, Score], folder: Path) -> None:
    tracker, journal, faults = kerb.trip
    globe, judged = Globe(journal), verdicts(scores)
    entries = {
        slot.id: slot.entry()
        | position(globe.degrees(slot.centre, slot.way))
        | ({"verdict": judged[slot.id]} if slot.id in judged else {})
        for slot in tracker.latest()
    }
    missed = [
        {"kind": kind}
        | place.model_dump(include={"x", "y", "yaw", "length", "capacity", "side"}, exclude_unset=True)
        | {"verdict": "missed", "reason": kerb.why(place.x, place.y, place.length or 0)}
        for kind, score in scores.items()
        for place in score.missed
    ]
    results = {
        "format": FORMAT,
        "frame_id": replay.frame_id,
        "complete": replay.complete,
        "free_count": tracker.free_count,
        "parked_count": tracker.parked_count,
        "free": [entries[slot.id] for slot in tracker.slots if slot.kind == "free"],
        "parked": [entries[slot.id] for slot in tracker.slots if not slot.free],
        "unconfirmed": [entries[slot.id] for slot in tracker.unconfirmed],
        "faults": [fault.entry() for fault in faults],
        "config": replay.config.model_dump(),
        **({"scores": {kind: score.summary() for kind, score in scores.items()}, "missed": missed} if scores else {}),
        "surveyed_metres": kerb.surveyed,
        "unseen_metres": kerb.unseen,
    }
    write_text(folder / "slots.json", json.dumps(results, indent=1) + "\n")

    rows = [{"kind": slot.kind} | entries[slot.id] for slot in tracker.slots]
    write_table(folder / "slots.csv", COLUMNS, rows + [each | {"kind": f"missed_{each['kind']}"} for each in missed])

    (folder / "slots.geojson").unlink(missing_ok=True)  # an earlier drive's would pass for this one's
    if journal.fixes:
        outlines = (globe.degrees(slot.corners() @ [1, 1j], slot.way) for slot in tracker.slots)
        features = [feature(outline, row) for outline, row in zip(outlines, rows) if outline is not None]
        write_features(folder / "slots.geojson", features)


def write_table(path: Path, columns: Sequence[str], rows: Iterable[dict[str, Any]]) -> None:
    writer = csv.DictWriter(table := io.StringIO(), columns)
    writer.writeheader()
    writer.writerows(rows)
    write_text(path, table.getvalue())


def write_features(path: Path, features: list[dict[str, Any]]) -> None:
    write_text(path, json.dumps({"type": "FeatureCollection", "features": features}) + "\n")
