"""A truth file, and how slots score against it."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, NonNegativeInt, model_validator
from scipy.spatial import KDTree

from geoseg_ros.arrays import Array
from geoseg_ros.files import read_json, validated
from geoseg_ros.geometry.camera import Side
from geoseg_ros.scoring.places import Claim, Place, judge_spaces, judge_vehicles, spots
from geoseg_ros.survey.slots import Slot

LISTS = "parked", "free", "maybe_parked", "maybe_free"
PASSED = 8.0  # a place further than this from every pose of the drive was not reached
PASSED_SIMULATED = 12.0  # the simulator lists only what its whole drive passes, the furthest kerbs included


class Truth(BaseModel):
    """Lists of places, or only a person's counts. What is missing is not scored."""

    model_config = ConfigDict(extra="forbid")

    free: list[Place] | None = None
    parked: list[Place] | None = None
    maybe_free: list[Place] = []  # any answer is right in these
    maybe_parked: list[Place] = []
    free_count: NonNegativeInt | None = None
    parked_count: NonNegativeInt | None = None
    simulated: bool = False
    # Keys of `slots.json` and for people, which no score uses.
    format: Any = None
    frame_id: Any = None
    complete: Any = None
    unconfirmed: Any = None
    faults: Any = None
    config: Any = None
    scores: Any = None
    missed: Any = None
    surveyed_metres: Any = None
    unseen_metres: Any = None
    note: Any = None

    @model_validator(mode="after")
    def _says_something(self) -> "Truth":
        if all(said is None for said in (self.free, self.parked, self.free_count, self.parked_count)):
            raise ValueError("it has none of free, parked, free_count and parked_count")
        return self

    @property
    def has_sides(self) -> bool:
        """Whether it can score each side of the street apart."""
        pairs = (self.free, self.free_count), (self.parked, self.parked_count)
        return all(count is None if places is None else all(place.side for place in places) for places, count in pairs)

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
    found_slots: list[Slot] = field(default_factory=list)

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
    kilometres = float(np.hypot(*np.diff(track, axis=0).T).sum() / 1000)
    reach = PASSED_SIMULATED if truth.simulated else PASSED
    scores = {}
    for kind, places, maybe, count in (
        ("parked", truth.parked, truth.maybe_parked, truth.parked_count),
        ("free", truth.free, truth.maybe_free, truth.free_count),
    ):
        own = [slot for slot in slots if slot.free == (kind == "free")]
        true = [place for place in places or [] if place.side in (None, side)]
        maybe = maybe + [place for place in places or [] if place.side not in (None, side)]
        if kind == "free":
            capacities = [place.capacity or max(1, int((place.length or 0) / space_length)) for place in true]
            claims = judge_spaces(own, true, capacities, maybe)
        else:
            capacities = [1] * len(true)
            claims = judge_vehicles(own, true, maybe)
        if places is not None:
            scores[kind] = _tally(claims, true, capacities, KDTree(track).query(spots(true))[0] <= reach)
        elif count is not None:
            counted = sum(claim.false for claim in claims)  # those in no listed place
            scores[kind] = Score(count, min(count, counted), max(0, counted - count))
        if kind in scores:
            scores[kind].kilometres = kilometres
    return scores


def verdicts(scores: dict[str, Score]) -> dict[int, str]:
    """By the slots' ids. A stretch with one false space is false, and a slot where any answer is right has none."""
    found = {slot.id: "found" for each in scores.values() for slot in each.found_slots}
    return found | {slot.id: "false" for each in scores.values() for slot in each.false_slots}


def _tally(claims: list[Claim], places: list[Place], capacities: list[int], passed: Array) -> Score:
    by_place: dict[int | None, list[Claim]] = defaultdict(list)
    for claim in claims:
        by_place[claim.place].append(claim)

    false = [claim.slot for claim in claims if claim.false]
    result = Score(false=len(false), false_slots=list(dict.fromkeys(false)))
    result.found_slots = list(dict.fromkeys(claim.slot for claim in claims if claim.found))
    for index, (place, capacity) in enumerate(zip(places, capacities)):
        own = by_place[index]
        if not own and not passed[index]:
            continue
        found = sum(claim.found for claim in own)
        result.true += capacity
        result.found += found
        result.missed += [place] * (found < capacity)
        slots = {claim.slot for claim in own}
        all_here = sum(max(slot.capacity, 1) for slot in slots) == len(own)
        if own and place.length and all_here and all(map(place.is_along, slots)):
            result.length_errors.append(sum(slot.length for slot in slots) - place.length)
    return result
