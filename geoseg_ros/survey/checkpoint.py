"""What a node that was killed leaves for the one that takes its place."""

import hashlib
import json
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.survey.kerb_map import REPLACED, KerbMap
from geoseg_ros.survey.slot_log import SlotLog
from geoseg_ros.survey.slots import Slot
from geoseg_ros.timing import SECOND

PATIENCE = 300.0  # seconds within which a node is restarted
DAY = 86_400.0
FASTEST = 50.0  # metres a second


class Progress(NamedTuple):
    """Of a drive, as of its newest frame."""

    began: int = 0  # the first frame's stamp
    stamp: int = 0
    clock: float = 0.0  # the computer's time
    pose: Pose = Pose()
    stitch: Pose = Pose()  # takes the odometry's frame to that of the slots
    frame_id: str = ""
    way: float = 0.0
    last_id: int = 0

    def goes_on_at(self, stamp: int) -> bool:
        """A recording that is played again, or another one, does not."""
        return 0 < (stamp - self.stamp) / SECOND < time.time() - self.clock + PATIENCE

    def could_reach(self, stamp: int, pose: Pose) -> bool:
        return self.pose.distance(pose) < FASTEST * ((stamp - self.stamp) / SECOND + 0.1)


class Checkpoint:
    """A log that belongs to a node's name and to the process that started it, so no other launch finds it."""

    def __init__(self, node: str) -> None:
        folder = Path(os.environ.get("ROS_HOME") or "~/.ros").expanduser() / "geoseg_ros"
        owner = repr((node, os.environ.get("ROS_DOMAIN_ID"), _parent()))
        self._path = folder / f"{hashlib.sha256(owner.encode()).hexdigest()[:16]}.checkpoint"
        for path in folder.glob("*.checkpoint"):
            with suppress(FileNotFoundError):
                if time.time() - path.stat().st_mtime > (PATIENCE if path == self._path else DAY):
                    path.unlink()
        self._log = SlotLog(self._path, durable=False)

    @property
    def failure(self) -> OSError | None:
        return self._log.failure

    def restore(self, kerb_map: KerbMap) -> Progress | None:
        """Put the slots into `kerb_map`, if there was a drive."""
        progress = None
        for line in self._path.read_bytes().splitlines():
            with suppress(ValueError):  # it was torn
                entry = json.loads(line)
                values: Any = [Pose(*value) if isinstance(value, list) else value for value in entry["values"]]
                if entry["kind"] == "progress":
                    progress = Progress(*values)
                elif entry["kind"] == REPLACED:
                    kerb_map.remove(values[0])
                else:
                    kerb_map.add(Slot(*values))
        return progress

    def save(self, progress: Progress, news: Iterable[tuple[str, Slot]]) -> None:
        self._log.append({"kind": kind, "values": values} for kind, values in [("progress", progress), *news])

    def discard(self) -> None:
        self._log.close()
        self._path.unlink(missing_ok=True)


def _parent() -> list[str]:
    """Process ids come round again, but not with the same start in the same boot."""
    parent = [str(os.getppid())]
    with suppress(OSError):
        parent.append(Path("/proc/sys/kernel/random/boot_id").read_text())
        parent.append(Path(f"/proc/{parent[0]}/stat").read_text().rpartition(")")[2].split()[19])
    return parent
