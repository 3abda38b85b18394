"""A truth file, and how slots score against it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from scipy.optimize import linear_sum_assignment

from geoseg_ros.arrays import Array
from geoseg_ros.files import read_json, validated
from geoseg_ros.geometry.camera import Side
from geoseg_ros.parking.slots import Slot

TOLERANCE = 2.5  # metres between the centres of a slot and the place that it is taken for
PASSED = 8.0  # a place further than this from every pose of the drive was not reached


class Place(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, frozen=True)

    x: float
    y: float
    yaw: float = 0.0
    length: PositiveFloat | None = None
    capacity: PositiveInt | None = None
    side: Literal["left", "right"] | None = None


class Truth(BaseModel):
    """Lists of places, or only a person's counts. What is missing is not scored."""

    free: list[Place] | None = None
    parked: list[Place] | None = None
    free_count: NonNegativeInt | None = None
    parked_count: NonNegativeInt | None = None
    simulated: bool = False

    @model_validator(mode="after")
    def _says_something(self) -> "Truth":
        if not self.model_fields_set - {"simulated"}:
            raise ValueError("it has none of free, parked, free_count and parked_count")
        return self

    @classmethod
    def load(cls, path: Path) -> "Truth":
        return validated(cls, read_json(path), path)


@dataclass
class Score:
    """Of vehicles or of spaces. Scores add up over drives."""

    true: int = 0
    found: int = 0
    false: int = 0
    kilometres: float = 0.0
    length_errors: list[float] = field(default_factory=list)
    missed: list[Place] = field(default_factory=list)
    false_slots: list[Slot] = field(default_factory=list)

    def __add__(self, other: "Score") -> "Score":
        return Score(*(getattr(self, name) + getattr(other, name) for name in vars(self)))

    def summary(self) -> dict[str, Any]:
        errors = np.abs(self.length_errors)
        return {
            "true": self.true,
            "found": self.found,
            "false": self.false,
            "recall": round(100 * self.found / self.true, 2) if self.true else None,
            "false_per_km": round(self.false / self.kilometres, 2) if self.kilometres else None,
            "mean_length_error": round(float(errors.mean()), 2) if errors.size else None,
        }

    def __str__(self) -> str:
        figures = self.summary()
        units = {"recall": "% recall", "false_per_km": " false per km", "mean_length_error": " m mean length error"}
        details = [f"{figures[key]:g}{unit}" for key, unit in units.items() if figures[key] is not None]
        return ", ".join([f"{self.found} of {self.true} found", f"{self.false} false", *details])


def score(slots: list[Slot], truth: Truth, track: Array, side: Side, space_length: float) -> dict[str, Score]:
    """Scores for `parked` and `free`, as far as the truth goes. `track` is the drive's rows of x and y."""
    kilometres, scores = float(np.hypot(*np.diff(track, axis=0).T).sum() / 1000), {}
    for kind, places, count in (("parked", truth.parked, truth.parked_count), ("free", truth.free, truth.free_count)):
        own = [slot for slot in slots if slot.free == (kind == "free")]
        if places is not None:
            scores[kind] = _match(
                own, [p for p in places if p.side in (None, side)], track, space_length, kind == "free"
            )
        elif count is not None:
            counted = sum(max(slot.capacity, 1) for slot in own)
            scores[kind] = Score(count, min(count, counted), max(0, counted - count))
        if kind in scores:
            scores[kind].kilometres = kilometres
    return scores


def _match(slots: list[Slot], places: list[Place], track: Array, space_length: float, free: bool) -> Score:
    """A vehicle is matched once. A free place takes every slot that lies within it, up to its capacity."""
    centres, spots = (
        np.reshape([s.pose[:2] for s in slots], (-1, 1, 2)),
        np.reshape([(p.x, p.y) for p in places], (-1, 2)),
    )
    distances = np.linalg.norm(centres - spots, axis=2)
    if free and places:
        lengths = np.array([place.length or 0 for place in places])
        distances -= np.maximum(lengths - np.reshape([slot.length for slot in slots], (-1, 1)), 0) / 2
        pairs = list(enumerate(distances.argmin(axis=1)))
    else:
        pairs = list(zip(*linear_sum_assignment(np.where(distances < TOLERANCE, distances, 1e6))))
    taken: dict[int, list[Slot]] = {}
    for i, j in pairs:
        if distances[i, j] < TOLERANCE:
            taken.setdefault(j, []).append(slots[i])

    result, right = Score(false=sum(max(slot.capacity, 1) for slot in slots)), set()
    for j, place in enumerate(places):
        own = taken.get(j, [])
        if not own and np.hypot(*(track - spots[j]).T).min(initial=np.inf) > PASSED:
            continue
        true = (place.capacity or max(1, int((place.length or 0) / space_length))) if free else 1
        claimed = sum(max(slot.capacity, 1) for slot in own)
        result += Score(true, min(true, claimed), -min(true, claimed), missed=[place] * (claimed < true))
        if claimed <= true:
            right |= {slot.id for slot in own}
        if own and place.length:
            result.length_errors.append(sum(slot.length for slot in own) - place.length)
    result.false_slots = [slot for slot in slots if slot.id not in right]
    return result
