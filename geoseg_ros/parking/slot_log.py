"""Finished slots as lines of JSON, each on the disk as soon as it is known."""

import json
import os
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

from geoseg_ros.errors import InputError
from geoseg_ros.parking.slots import Slot

LINE_START = b'{"format": 1, "kind"'


class SlotLog:
    """It only appends, from a thread of its own, so that a slow disk delays no frame."""

    def __init__(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        size = self._file.seek(0, os.SEEK_END)
        if not LINE_START.startswith(os.pread(self._file.fileno(), len(LINE_START), 0).rstrip(b"\0\n")):
            raise InputError(f"slot_log: {path} holds something else than slots; choose another file")
        self._torn = size > 0 and os.pread(self._file.fileno(), 1, size - 1) != b"\n"  # by a power cut
        self._writer = ThreadPoolExecutor(1)
        self.failure: BaseException | None = None

    def append(self, slots: Iterable[Slot], **context: Any) -> None:
        if lines := "".join(json.dumps({"format": 1, "kind": s.kind} | s.entry() | context) + "\n" for s in slots):
            self._writer.submit(self._write, lines.encode()).add_done_callback(self._note)

    def close(self) -> None:
        self._writer.shutdown()
        self._file.close()

    def _write(self, lines: bytes) -> None:
        lines, self._torn = b"\n" * self._torn + lines, True
        while lines:
            lines = lines[self._file.write(lines) :]
        os.fsync(self._file.fileno())
        self._torn = False

    def _note(self, written: Future[None]) -> None:
        self.failure = written.exception() or self.failure
