"""Several drives or cameras as one map: the latest slots, and how often each stretch of kerb was seen and taken."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.files import write_text
from geoseg_ros.report.globe import Globe, feature, position, to_degrees, to_metres
from geoseg_ros.report.kerb import Kerb
from geoseg_ros.report.slot_files import GEOJSON, write_features, write_table
from geoseg_ros.survey.kerb_map import NEW_PASS, unseen_part
from geoseg_ros.survey.slots import Slot

STRETCH = 20.0  # metres
SAME_KERB = 7.0  # metres across the street by which two drives' fixes may differ
PIECE = 10  # metres that are put on the globe together
METRE = np.dtype(
    [("drive", "i4"), ("way", "f8"), ("time", "f8"), ("at", "c16"), ("outwards", "c16"), ("seen", "?"), ("parked", "?")]
)
COLUMNS = "id", "latitude", "longitude", "length", "side", "time", "passes", "occupancy", "latest_occupancy"
FILES = {"map.json": b'{\n "format": 1,\n "drives"', "map.csv": ",".join(COLUMNS).encode(), "map.geojson": GEOJSON}


class Survey(NamedTuple):
    """What one camera saw on one drive."""

    name: str
    side: str
    slots: list[Slot]
    metres: Array  # one for each of its kerb, in the odometry's frame
    globe: Globe
    totals: dict[str, float]

    @classmethod
    def of(cls, name: str, kerb: Kerb) -> "Survey":
        tracker, journal, _ = kerb.trip
        ways, times = np.array([(snapshot.way, snapshot.time) for snapshot in journal.snapshots]).T
        metres: list[tuple[Any, ...]] = []
        for row, leg in zip(kerb.rows, journal.legs):
            wanted = np.searchsorted(row.way, np.arange(row.way[0], leg.driven)).clip(max=len(row.way) - 1)
            way, at, _, outwards, seen, parked, _ = (column[wanted] for column in row)
            metres += zip(0 * way, way, np.interp(way, ways, times), at, outwards, seen, parked)
        totals = _totals(tracker.slots, kerb.surveyed, kerb.unseen)
        return cls(name, tracker.side, tracker.slots, np.array(metres, METRE), Globe(journal), totals)


class District:
    """In metres east and north of `origin`. With none, the surveys are one bag's, and share the odometry's frame."""

    def __init__(self, surveys: Sequence[Survey], origin: complex | None) -> None:
        self._surveys = surveys
        self._origin = origin
        metres = np.concatenate([self._placed(drive) for drive in range(len(surveys))])
        self._places = self._match(metres)  # for each metre, the first that was at its place
        self._metres = metres
        last_seen = np.full(len(metres), -1)
        for index in np.argsort(metres["time"], kind="stable"):
            if metres["seen"][index]:
                last_seen[self._places[index]] = index
        latest = metres[last := last_seen[self._places]]
        is_other_pass = (latest["drive"] != metres["drive"]) | (latest["way"] > metres["way"] + NEW_PASS)
        is_outdated = (last >= 0) & is_other_pass & (latest["time"] >= metres["time"])
        self.slots: list[tuple[Survey, Slot]] = []  # what is left of each
        for drive, survey in enumerate(surveys):
            ways, flags = (column[metres["drive"] == drive] for column in (metres["way"], is_outdated))
            self.slots += [(survey, left) for slot in survey.slots if (left := _what_is_left(slot, ways, flags))]
        surveyed = int(np.count_nonzero(last_seen >= 0))
        self.totals = _totals([slot for _, slot in self.slots], surveyed, len(set(self._places)) - surveyed)

    def write(self, folder: Path) -> None:
        assert self._origin is not None
        features = []
        for survey, slot in self.slots:
            if (outline := survey.globe.degrees(slot.corners() @ [1, 1j], slot.way)) is not None:
                about = {"kind": slot.kind} | slot.entry() | position(outline.mean()) | {"drive": survey.name}
                features.append(feature(outline, about))
        rows = []
        for number, (line, about) in enumerate(self._stretches(), 1):
            degrees = to_degrees(line, self._origin)
            rows.append({"id": number} | position(degrees[len(line) // 2]) | about)
            features.append(feature(np.append(degrees[::5], degrees[-1]), {"kind": "kerb"} | rows[-1], closed=False))
        write_features(folder / "map.geojson", features)
        write_table(folder / "map.csv", COLUMNS, rows)
        drives = [{"name": survey.name, "side": survey.side} | survey.totals for survey in self._surveys]
        write_text(folder / "map.json", json.dumps({"format": 1, "drives": drives} | self.totals, indent=1) + "\n")

    def _placed(self, drive: int) -> Array:
        """A survey's metres in our frame, less those with no fix."""
        survey = self._surveys[drive]
        metres = survey.metres.copy()
        metres["drive"] = drive
        for start in range(0, len(metres), PIECE) if self._origin is not None else ():
            piece = metres[start : start + PIECE]
            degrees = survey.globe.degrees([piece["at"], piece["at"] + piece["outwards"]], piece["way"][0])
            near, far = np.full((2, 1), np.nan) if degrees is None else to_metres(degrees, self._origin or 0j)
            piece["at"], piece["outwards"] = near, far - near
        return metres[np.isfinite(metres["at"])]

    @staticmethod
    def _match(metres: Array) -> Array:
        squares: dict[complex, list[tuple[int, int, float, complex, complex]]] = defaultdict(list)
        places = []
        for index, (drive, way, _, at, outwards, *_) in enumerate(metres.tolist()):
            square = complex(at.real // SAME_KERB, at.imag // SAME_KERB)
            near = (each for step in product((-1, 0, 1), repeat=2) for each in squares.get(square + complex(*step), ()))
            beside = [
                (abs(offset.imag) + abs(offset.real) / SAME_KERB, first)
                for first, its_drive, its_way, its_at, its_outwards in near
                if (its_drive != drive or its_way < way - NEW_PASS) and (its_outwards / outwards).real > 0.7
                if abs((offset := (its_at - at) / outwards).imag) < 1 and abs(offset.real) < SAME_KERB
            ]
            places.append(min(beside)[1] if beside else index)
            if not beside:
                squares[square].append((index, drive, way, at, outwards))
        return np.array(places, int)

    def _stretches(self) -> list[tuple[Array, dict[str, Any]]]:
        """Each one's line and figures. A pass counts if it saw half of the stretch."""
        members = defaultdict(list)
        for index, first in enumerate(self._metres[self._places].tolist()):
            members[first[0], first[1] // STRETCH].append(index)
        stretches = []
        for (drive, _), indices in members.items():
            line = self._metres["at"][np.unique(self._places[indices])]
            metres = self._metres[indices]
            cuts = np.flatnonzero((np.diff(metres["drive"]) != 0) | (np.diff(metres["way"]) > NEW_PASS)) + 1
            passes = [each[each["seen"]] for each in np.split(metres, cuts) if 2 * each["seen"].sum() >= len(line)]
            passes.sort(key=lambda each: each["time"][0])
            shares = [float(each["parked"].mean()) for each in passes]
            about: dict[str, Any] = {"length": len(line), "side": self._surveys[drive].side, "passes": len(passes)}
            if passes:
                figures = {
                    "time": passes[-1]["time"].mean(),
                    "occupancy": np.mean(shares),
                    "latest_occupancy": shares[-1],
                }
                about |= {key: round(float(value), 3) for key, value in figures.items()}
            stretches.append((line, about))
        return stretches


def _what_is_left(slot: Slot, ways: Array, is_outdated: Array) -> Slot | None:
    spaces = slot.capacity or 1
    ends = np.searchsorted(ways, slot.way + slot.length * np.linspace(-0.5, 0.5, spaces + 1))
    return unseen_part(slot, np.array([is_outdated[a:b].sum() / max(1, b - a) for a, b in zip(ends, ends[1:])]))


def _totals(slots: list[Slot], surveyed: float, unseen: float) -> dict[str, float]:
    return {
        "free_count": sum(slot.capacity for slot in slots),
        "parked_count": sum(not slot.free for slot in slots),
        "surveyed_metres": float(surveyed),
        "unseen_metres": float(unseen),
    }
