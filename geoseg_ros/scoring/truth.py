"""A truth file, and how slots score against it."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, model_validator
from scipy.sparse import hstack, identity
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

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
    taken: dict[int, list[Slot]] = {}
    for i, j in (_containing if free else _assigned)(slots, places) if slots and places else ():
        taken.setdefault(j, []).append(slots[i])
    passed = KDTree(track).query(_spots(places))[0] <= PASSED

    result, right = Score(), set()
    for j, place in enumerate(places):
        own = taken.get(j, [])
        if not own and not passed[j]:
            continue
        true = (place.capacity or max(1, int((place.length or 0) / space_length))) if free else 1
        claimed = sum(max(slot.capacity, 1) for slot in own)
        result.true, result.found = result.true + true, result.found + min(true, claimed)
        result.missed += [place] * (claimed < true)
        if claimed <= true:
            right |= {slot.id for slot in own}
        if own and place.length:
            result.length_errors.append(sum(slot.length for slot in own) - place.length)
    result.false = sum(max(slot.capacity, 1) for slot in slots) - result.found
    result.false_slots = [slot for slot in slots if slot.id not in right]
    return result


def _spots(places: list[Place]) -> Array:
    return np.reshape([(place.x, place.y) for place in places], (-1, 2))


def _containing(slots: list[Slot], places: list[Place]) -> Iterator[tuple[int, int]]:
    """Each slot with the place that it lies in best."""
    spots, lengths = _spots(places), np.array([place.length or 0 for place in places])
    nearby = KDTree(spots).query_ball_point([slot.pose[:2] for slot in slots], TOLERANCE + lengths.max() / 2)
    for i, (slot, near) in enumerate(zip(slots, nearby)):
        distances = np.hypot(*(spots[near] - slot.pose[:2]).T) - np.maximum(lengths[near] - slot.length, 0) / 2
        if distances.min(initial=np.inf) < TOLERANCE:
            yield i, near[distances.argmin()]


def _assigned(slots: list[Slot], places: list[Place]) -> Iterator[tuple[int, int]]:
    """As many pairs as can be, and then the nearest. Each slot also has a costly stand-in for no place."""
    near = KDTree([slot.pose[:2] for slot in slots]).sparse_distance_matrix(
        KDTree(_spots(places)), TOLERANCE, output_type="coo_matrix"
    )
    near.data += 1  # a zero would be no edge
    pairs = min_weight_full_bipartite_matching(hstack([near, 1000 * identity(len(slots))], "csr"))
    return ((i, j) for i, j in zip(*pairs) if j < len(places))
