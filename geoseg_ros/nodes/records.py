"""What the parking node keeps on the disk: the slot log, and a checkpoint from which a restarted node goes on."""

import time
from pathlib import Path

from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.constants import REMEMBERED
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.survey.checkpoint import Checkpoint, Progress
from geoseg_ros.survey.slot_log import SlotLog
from geoseg_ros.timing import SECOND

SAVING_PERIOD = 1.0  # seconds
SPARE_IDS = 100  # more than are given out in that time
ELSEWHERE = -1e8  # a leap of the way after which no earlier slot counts as passed before


class Records:
    def __init__(self, node: str, slot_log: str) -> None:
        self.progress = Progress()
        self.origin = Pose()  # takes this process's poses to the frame that the drive began in
        self.is_resuming = False  # until a frame shows whether the drive goes on
        self._node = node
        self._log = SlotLog(Path(slot_log).expanduser()) if slot_log else None
        self._written = 0  # of the map's history
        self._saved_at = 0.0
        self._open_checkpoint()

    @property
    def problems(self) -> dict[str, str]:
        failure = self._checkpoint.failure if self._checkpoint else self._refusal
        problems = {"checkpoint": f"a restart would lose counts: {failure}"} if failure else {}
        if self._log and self._log.failure:
            problems["slot_log"] = f"{len(self._log.waiting)} slots are not yet in slot_log: {self._log.failure}"
        return problems

    def resume(self, tracker: ParkingTracker) -> None:
        ledger = tracker.ledger
        if self._checkpoint and (progress := self._checkpoint.restore(ledger.map)):
            self.progress = progress
            self.origin = progress.stitch
            self.is_resuming = True
            self._written = len(ledger.map.history)
            ledger.last_id = progress.last_id + SPARE_IDS
            ledger.way = progress.way

    def note_frame(self, tracker: ParkingTracker, stamp: int, pose: Pose, frame_id: str) -> None:
        """Before the frame is counted."""
        if self.is_resuming:  # the odometry may have started again too
            tracker.interrupt(leap=REMEMBERED if self.progress.could_reach(stamp, pose) else ELSEWHERE)
            self.is_resuming = False
        began = self.progress.began or stamp
        self.progress = self.progress._replace(
            began=began, stamp=stamp, clock=time.time(), pose=pose, frame_id=frame_id
        )

    def write(self, tracker: ParkingTracker, stitch: Pose) -> None:
        ledger = tracker.ledger
        news = ledger.map.history[self._written :]
        self._written += len(news)
        progress = self.progress._replace(stitch=self.origin @ stitch, way=ledger.way, last_id=ledger.last_id)
        if self._checkpoint and progress.began and (news or time.monotonic() > self._saved_at + SAVING_PERIOD):
            self._checkpoint.save(progress, news)
            self._saved_at = time.monotonic()
        if self._log:
            context = {
                "frame_id": progress.frame_id,
                "drive": progress.began / SECOND,
                "stamp": progress.stamp / SECOND,
            }
            self._log.append({"kind": kind} | slot.entry() | context for kind, slot in news if tracker.counts(slot))

    def start_drive(self) -> None:
        self.progress = self.progress._replace(began=0)
        self.origin = Pose()
        self.is_resuming = False
        self._written = 0
        if self._checkpoint:
            self._checkpoint.discard()
        self._open_checkpoint()

    def close(self) -> None:
        """The drive is over, so there is nothing to go on from."""
        if self._checkpoint:
            self._checkpoint.discard()
        if self._log:
            self._log.close()

    def _open_checkpoint(self) -> None:
        self._checkpoint: Checkpoint | None = None
        self._refusal: OSError | None = None
        try:
            self._checkpoint = Checkpoint(self._node)
        except OSError as error:
            self._refusal = error
