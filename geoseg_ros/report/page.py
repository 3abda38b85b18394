"""`report.html`: one file that needs no network."""

import base64
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader

from geoseg_ros.arrays import Array
from geoseg_ros.files import written_whole
from geoseg_ros.parking.constants import CAR_LENGTH, CAR_WIDTH
from geoseg_ros.replay.journal import Snapshot
from geoseg_ros.replay.run import Replay
from geoseg_ros.report import strip
from geoseg_ros.report.kerb import Kerb
from geoseg_ros.scoring.truth import LISTS, Score, Truth, verdicts
from geoseg_ros.threads import ahead

FRAME_STEP = 4.0  # metres between the page's frames
FRAME_BYTES = 5200  # for each, and
STRIP_BYTES = 600  # for a metre, which with all else keeps the page under 3 MB a km
TINT = 0.25
BATCH = 250  # metres whose pictures one thread packs


def write_report(replay: Replay, kerb: Kerb, truth: Truth | None, scores: dict[str, Score], path: Path) -> None:
    tracker, journal, faults = kerb.trip
    picture = strip.Strip(kerb)
    frames = list(_spaced(journal.snapshots))
    stations = kerb.sections[:: (step := max(1, round(1 / kerb.width)))]
    data = {
        "length": kerb.length,
        "ground": picture.ground,
        "wall": strip.WALL,
        "tile": strip.TILE,
        "side": tracker.side,
        "space": tracker.settings.styles[0].space,
        "car": [CAR_LENGTH, CAR_WIDTH],
        "step": step * kerb.width,
        "stations": _rounded(np.column_stack([stations[key] for key in ("x", "y", "yaw", "out_x", "out_y", "kerb")])),
        "breaks": _rounded(kerb.breaks * kerb.width),
        "reasons": [(round(start, 2), words) for start, words in kerb.reasons],
        "frames": [_frame(kerb, frame) for frame in frames],
        "places": _places(kerb, truth, scores),
        "truth": {"frame_id": replay.frame_id}
        | (truth.model_dump(include={"simulated", "note"}, exclude_unset=True) if truth else {}),
    }
    environment = Environment(loader=PackageLoader(__package__, "."), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = environment.get_template("page.html").stream(
        replay=replay,
        tracker=tracker,
        kerb=kerb,
        faults=faults,
        simulated=truth and truth.simulated,
        scores={kind: score.summary() for kind, score in scores.items()},
        data=data,
        tiles=_packed(picture.tile, picture.starts, STRIP_BYTES * strip.TILE, round(BATCH / strip.TILE)),
        frames=_packed(partial(journal.picture, tint=TINT), frames, FRAME_BYTES, round(BATCH / FRAME_STEP)),
        timings={stage: _percentiles(counts) for stage, counts in replay.timings.items()},
    )
    with written_whole(path) as scratch:
        page.dump(str(scratch), "utf-8", "replace")  # picture by picture, so that memory stays flat


def _places(kerb: Kerb, truth: Truth | None, scores: dict[str, Score]) -> list[dict[str, Any]]:
    """Our slots, and the truth's places. Those with an `answer` are what a reviewer decides on."""
    places: list[dict[str, Any]] = []
    judged = verdicts(scores)
    for slot in kerb.trip.tracker.latest():
        kind = "free" if slot.free else "parked"
        verdict = judged.get(slot.id)
        is_open = verdict == "false" or getattr(truth, kind, None) is None
        answer = {"answer": "rejected" if verdict == "false" else "open"} if is_open else {}
        at = kerb.locate(slot.pose.x, slot.pose.y, slot.way)
        places.append(
            {"kind": slot.kind, "verdict": verdict, "at": at, "depth": slot.depth, "entry": slot.entry()} | answer
        )
    missed = {id(place) for score in scores.values() for place in score.missed}
    for name in LISTS if truth else ():
        for place in getattr(truth, name) or ():
            is_ours = place.side in (None, kerb.trip.tracker.side)
            places.append(
                {
                    "kind": name.removeprefix("maybe_"),
                    "given": True,
                    "verdict": "missed" if id(place) in missed else None,
                    "at": kerb.locate(place.x, place.y) if is_ours else None,
                    "entry": place.model_dump(exclude_unset=True),
                    "answer": "maybe" if "maybe" in name else "accepted",
                }
            )
    return places


def _spaced(snapshots: list[Snapshot]) -> Iterator[Snapshot]:
    metres = FRAME_STEP
    for before, snapshot in zip(snapshots[:1] + snapshots, snapshots):
        metres += before.pose.distance(snapshot.pose)
        if metres >= FRAME_STEP:
            metres = min(metres - FRAME_STEP, FRAME_STEP / 2)
            yield snapshot


def _frame(kerb: Kerb, frame: Snapshot) -> dict[str, Any]:
    return {
        "seconds": round(frame.time - kerb.trip.journal.snapshots[0].time, 2),
        "along": round(kerb.along(frame.way), 1) if kerb.length else 0,
        "pose": _rounded(frame.pose),
        "size": frame.shape[::-1],
        "ground": _rounded(frame.camera.projection[:, [0, 1, 3]]),
    }


def _packed(draw: Callable[[Any], Array], subjects: Sequence[Any], allowed: int, batch: int) -> Iterator[str]:
    """The picture of each subject as WebP in base64, at a quality that keeps each batch within `allowed` bytes each."""

    def pack(first: int) -> list[str]:
        quality, spare, packed = 60, 0, []
        for picture in map(draw, subjects[first : first + batch]):
            spare += allowed
            while len(webp := cv2.imencode(".webp", picture, [cv2.IMWRITE_WEBP_QUALITY, quality])[1]) > spare:
                if quality > 10:
                    quality -= 10
                else:
                    picture = cv2.resize(picture, None, fx=0.7, fy=0.7, interpolation=cv2.INTER_AREA)
            spare -= len(webp)
            quality += 5 * (spare > allowed and quality < 80)
            packed.append(base64.b64encode(webp.tobytes()).decode())
        return packed

    return chain.from_iterable(ahead(pack, range(0, len(subjects), batch)))


def _rounded(values: Any) -> Any:
    return np.round(values, 3).tolist()


def _percentiles(counts: Counter[float]) -> list[float]:
    return np.percentile(list(counts.elements()), [50, 99]).tolist()
