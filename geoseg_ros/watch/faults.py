"""What can be wrong with a camera, and when it was."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

PATIENCE = 0.4  # seconds for which a fault must show before it is named, or be gone before it is over
FADING = 0.25  # how fast a doubt fades while nothing can be told, as a share of how fast it grows


class Kind(Enum):
    """Each value is what a user is told."""

    FROZEN = "the picture stands still while we drive: restart the camera's driver"
    FROZEN_DEPTH = "the depth stands still while we drive: restart its driver"
    MIRRORED = "the picture moves the wrong way: it is mirrored, or the odometry runs backwards"
    TURNED = "the camera does not look where its mount says: unfold it, or run `geoseg calibrate`"
    KNOCKED = "the camera is far off its mount, which is being measured anew"
    ODOMETRY_STANDS = "the picture moves, but the odometry's pose does not"
    ODOMETRY_JUMPS = "the odometry's steps are not those that the picture shows: use wheel odometry, not GNSS fixes"
    SCALE = "the depth and the odometry disagree on a metre: check the stereo baseline and the wheels' size"
    BLIND = "the picture is too dark or too blurred to be used: check the lens and the exposure"
    POOR = "the picture is dark or blurred, so it counts for less, and without depth gives no spaces"
    COVERED = "a part of the picture never moves, and is masked: our own body, dirt on the lens, or glare"
    MOUNT = "the mount is off, and is being corrected: run `geoseg calibrate`"
    CLOCK = "the pictures' stamps are off, and are being corrected: run `geoseg calibrate`"

    @property
    def blinds(self) -> bool:
        """Whether the camera gives no evidence meanwhile."""
        return self not in (Kind.POOR, Kind.COVERED, Kind.MOUNT, Kind.CLOCK)


@dataclass
class Fault:
    kind: Kind
    began: float  # a stamp, in seconds
    after: float  # the same in seconds of the drive
    ended: float | None = None
    unsurveyed: float = 0.0  # metres of kerb, by the odometry
    detail: str = ""

    def __str__(self) -> str:
        detail = f" ({self.detail})" if self.detail else ""
        until = "" if self.ended is None else f", for {self.ended - self.began:.1f} s"
        lost = f"; {self.unsurveyed:.0f} m of kerb not surveyed" if self.unsurveyed else ""
        return f"{self.kind.value}{detail}; from {self.after:.1f} s into the drive{until}{lost}"

    def entry(self) -> dict[str, object]:
        kind = {"kind": self.kind.name.lower(), "message": str(self)}
        return kind | {"began": self.began, "ended": self.ended, "unsurveyed": round(self.unsurveyed, 1)}


class Finding(NamedTuple):
    """What one look at the camera gave."""

    suspected: dict[Kind, str]  # each with its detail
    undecided: frozenset[Kind] = frozenset()  # it has no say on these


class Log:
    """Turns findings into faults with a beginning and an end."""

    def __init__(self) -> None:
        self.faults: list[Fault] = []
        self.doubts: set[Kind] = set()  # suspected, and not cleared since
        self._start = math.inf
        self._open: dict[Kind, Fault] = {}
        self._weights: dict[Kind, float] = {}  # the seconds for a suspicion, less those against
        self._named: set[Kind] = set()

    @property
    def active(self) -> list[Fault]:
        return [fault for kind, fault in self._open.items() if kind in self._named]

    @property
    def unsurveyed(self) -> float:
        return sum(fault.unsurveyed for fault in self.faults)

    def has(self, kind: Kind) -> bool:
        return kind in self._named

    def add(self, stamp: float, seconds: float, finding: Finding) -> None:
        """The finding speaks for so many `seconds`. A doubt that nothing confirms fades; a named fault stays."""
        self._start = min(self._start, stamp)
        self.doubts = self.doubts & finding.undecided | finding.suspected.keys()
        for kind, detail in finding.suspected.items():
            fault = self._open.setdefault(kind, Fault(kind, stamp, stamp - self._start))
            fault.detail = detail or fault.detail
        for kind, fault in list(self._open.items()):
            weight = self._weights[kind] = self._weighed(kind, kind in finding.suspected, min(seconds, PATIENCE))
            if weight >= PATIENCE and not self.has(kind):
                self._named.add(kind)
                self.faults.append(fault)
            elif weight < 0:
                self._named.discard(kind)
                self.doubts.discard(kind)
                self._open.pop(kind).ended = stamp
                del self._weights[kind]

    def _weighed(self, kind: Kind, is_suspected: bool, seconds: float) -> float:
        weight = self._weights.get(kind, 0)
        if is_suspected:
            proof = PATIENCE if kind is Kind.SCALE else seconds  # many looks have gone into that one
            return min(weight + proof, 2 * PATIENCE)
        if kind not in self.doubts:
            return weight - seconds
        return weight if self.has(kind) else weight - FADING * seconds

    def admits(self, metres: float) -> bool:
        """Whether a frame may be used now. If not, the `metres` since the last one go unsurveyed."""
        blinding = [fault for kind, fault in self._open.items() if kind.blinds and kind in self.doubts | self._named]
        if blinding:
            max(blinding, key=lambda fault: self.has(fault.kind)).unsurveyed += metres
        return not blinding


def summary(faults: list[Fault]) -> list[str]:
    """A line for each kind: its first fault, and the sum of the later ones."""
    lines = []
    for kind in dict.fromkeys(fault.kind for fault in faults):
        first, *later = (fault for fault in faults if fault.kind is kind)
        lost = f", with {sum(fault.unsurveyed for fault in later):.0f} m more" * kind.blinds
        lines.append(f"{first}" + f"; {len(later)}x again{lost}" * bool(later))
    return lines
