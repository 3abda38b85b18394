"""What changed between the `slots.json` of two runs."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from scipy.spatial import KDTree

from geoseg_ros.files import read_json, validated
from geoseg_ros.scoring.places import TOLERANCE, Place, seated, spots

NOTICEABLE = 0.5  # metres of length or of position
EARTH_RADIUS = 6_378_137.0


class Entry(Place):
    model_config = Place.model_config | {"extra": "ignore"}

    length: float
    latitude: float | None = None
    longitude: float | None = None


class Run(BaseModel):
    free_count: int
    parked_count: int
    free: list[Entry]
    parked: list[Entry]
    unconfirmed: list[Entry] = []
    config: dict[str, Any] = {}
    scores: dict[str, dict[str, Any]] = {}

    @classmethod
    def load(cls, path: Path) -> "Run":
        path = path / "slots.json" if path.is_dir() else path
        return validated(cls, read_json(path), path)

    @property
    def slots(self) -> list[tuple[str, Entry]]:
        return [(kind, entry) for kind in ("free", "parked", "unconfirmed") for entry in getattr(self, kind)]

    @property
    def figures(self) -> dict[str, Any]:
        scores = {f"{kind} {name}": value for kind, score in self.scores.items() for name, value in score.items()}
        return self.config | {"free_count": self.free_count, "parked_count": self.parked_count} | scores


def changes(before: Run, after: Run) -> Iterator[str]:
    """Settings, counts and scores that both have, and then the slots, by their place."""
    for name, old in before.figures.items():
        if (new := after.figures.get(name, old)) != old:
            yield f"{name}: {old} -> {new}"
    olds, news = before.slots, after.slots
    then, now = np.split(_centres([entry for _, entry in olds + news]), [len(olds)])
    tree, longest = KDTree(then), max((entry.length for _, entry in olds + news), default=0)
    costs = [
        {
            j: distance
            for j in tree.query_ball_point(centre, TOLERANCE + longest / 2)
            if (distance := math.dist(centre, then[j])) < TOLERANCE + abs(entry.length - olds[j][1].length) / 2
            if (kind == "parked") == (olds[j][0] == "parked")
        }
        for (kind, entry), centre in zip(news, now)
    ]
    pairs = seated(costs, [1] * len(olds))
    lines = [(olds[j][1], "gone", _words(*olds[j])) for j in set(range(len(olds))) - set(pairs)]
    for (kind, entry), j, distances in zip(news, pairs, costs):
        if j is None:
            lines.append((entry, "new", _words(kind, entry)))
            continue
        old_kind, old = olds[j]
        moved = f", moved {distances[j]:.1f} m" * (distances[j] > NOTICEABLE)
        if moved or (kind, entry.capacity) != (old_kind, old.capacity) or abs(entry.length - old.length) > NOTICEABLE:
            lines.append((entry, "changed", f"{_words(old_kind, old)} -> {_words(kind, entry)}{moved}"))
    for entry, change, words in sorted(lines, key=lambda line: (line[0].x, line[0].y)):
        yield f"{change} at x {entry.x:.1f}, y {entry.y:.1f}: {words}"


def _centres(entries: list[Entry]) -> Any:
    """On the globe if all of them are, so that two drives can be compared."""
    degrees = np.array([(entry.longitude, entry.latitude) for entry in entries], float)
    if not entries or np.isnan(degrees).any():
        return spots(entries)
    return EARTH_RADIUS * np.radians(degrees) * (math.cos(math.radians(degrees[0, 1])), 1)


def _words(kind: str, entry: Entry) -> str:
    words = f"{kind} #{entry.id} of {entry.length:.1f} m"
    return words + f" for {entry.capacity}" * bool(entry.capacity) + f" ({entry.verdict})" * bool(entry.verdict)
