"""`report.html`: one file that needs no network."""

import base64
from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader
from scipy.spatial import KDTree

from geoseg_ros.arrays import Array
from geoseg_ros.files import written_whole
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.sections import State
from geoseg_ros.replay.journal import Journal
from geoseg_ros.replay.run import Replay, Trip
from geoseg_ros.scoring.truth import Score
from geoseg_ros.survey.slots import Slot


def write_report(replay: Replay, trip: Trip, scores: dict[str, Score], simulated: bool, path: Path) -> None:
    tracker, journal, faults = trip
    track = trip.journal.track
    false = {slot.id for score in scores.values() for slot in score.false_slots}
    missed = [
        Slot(
            0, Pose(place.x, place.y, place.yaw), place.length or 4.5, 1.8, (kind == "free") * (place.capacity or 1), 0
        )
        for kind, score in scores.items()
        for place in score.missed
    ]
    verdicts = [(slot, "missed") for slot in missed] + [(s, "false" * (s.id in false)) for s in tracker.slots]
    verdicts += [(slot, "") for slot in tracker.unconfirmed if not tracker.counts(slot)]
    cards = [
        {"slot": slot, "verdict": verdict, "outline": _points(slot.corners())}
        for slot, verdict in sorted(verdicts, key=lambda card: not card[1])
    ]
    left, bottom = track.min(axis=0) - 20
    right, top = track.max(axis=0) + 20
    page = (
        Environment(loader=PackageLoader(__package__, "."), autoescape=True)
        .get_template("page.html")
        .stream(
            replay=replay,
            tracker=tracker,
            faults=faults,
            photograph=partial(_photograph, journal, KDTree(track)),
            simulated=simulated,
            scores={kind: score.summary() for kind, score in scores.items()},
            cards=cards,
            metres=journal.metres,
            box=f"{left:.1f} {-top:.1f} {right - left:.1f} {top - bottom:.1f}",
            track=_points(track),
            start=track[0] * (1, -1),
            sections=_section_lines(journal.sections()),
            timings={stage: _percentiles(counts) for stage, counts in replay.timings.items()},
        )
    )
    with written_whole(path) as scratch:
        page.dump(str(scratch), "utf-8", "replace")  # picture by picture, so that memory stays flat


def _points(rows: Array) -> str:
    return " ".join(f"{x:.2f},{-y:.2f}" for x, y in rows)


def _section_lines(sections: Array) -> list[tuple[str, str]]:
    """A line for each unbroken run of one state."""
    breaks = (np.diff(sections[:, 2]) != 0) | (np.hypot(*np.diff(sections[:, :2], axis=0).T) > 1.5)
    runs = np.split(sections, np.flatnonzero(breaks) + 1)
    return [(State(run[0, 2]).name.lower(), _points(np.vstack([run[::5], run[-1]])[:, :2])) for run in runs]


def _percentiles(counts: Counter[float]) -> list[float]:
    return np.percentile(list(counts.elements()), [50, 99]).tolist()


def _photograph(journal: Journal, track: KDTree, slot: Slot) -> dict[str, Any]:
    """The snapshot that shows the slot nearest and most centrally, with its outline drawn in."""
    best = None
    best_cost = np.inf
    for index in sorted(track.query_ball_point(slot.pose[:2], 25)):
        snapshot = journal.snapshots[index]
        projection = snapshot.camera.projection @ snapshot.pose.inverse.matrix
        u, v, z = projection @ [slot.pose.x, slot.pose.y, 0, 1]
        off_centre = abs(2 * u / snapshot.shape[1] - z)
        if off_centre < z and 0 < v < z * snapshot.shape[0] and z + 2 * off_centre < best_cost:
            best = (snapshot, projection)
            best_cost = z + 2 * off_centre
    if best is None:
        return {}
    picture = journal.picture(best[0])
    corners = slot.corners()
    outline = np.linspace(corners, np.roll(corners, -1, axis=0), 30, axis=1).reshape(-1, 2)
    pixels = np.column_stack([outline, np.zeros(len(outline)), np.ones(len(outline))]) @ best[1].T
    pixels = pixels[pixels[:, 2] > 0.3]
    cv2.polylines(picture, [(pixels[:, :2] / pixels[:, 2:]).astype(np.int32)], False, (255, 255, 255), 1, cv2.LINE_AA)
    jpeg = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 75])[1].tobytes()
    return {"jpeg": base64.b64encode(jpeg).decode(), "seconds": (best[0].stamp - journal.snapshots[0].stamp) / 1e9}
