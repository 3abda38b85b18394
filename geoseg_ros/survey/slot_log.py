"""Finished slots as lines of JSON, each on the disk as soon as it is known."""

import json
import os
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from geoseg_ros.errors import InputError

LINE_START = b'{"format": 1, "kind"'


class SlotLog:
    """It only appends, from a thread of its own, so that a slow disk delays no frame.

    Lines that the disk refuses wait, and each later `append` tries them again.
    """

    def __init__(self, path: Path, durable: bool = True) -> None:
        """`durable` lines outlast a power cut."""
        self._durable = durable
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("a+b", buffering=0)
        if not LINE_START.startswith(os.pread(self._file.fileno(), len(LINE_START), 0).rstrip(b"\0\n")):
            raise InputError(f"slot_log: {path} holds something else than slots; choose another file")
        self.waiting: deque[bytes] = deque()
        self.failure: OSError | None = None  # of the last try
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] = self._writer.submit(self._write)

    def append(self, lines: Iterable[dict[str, Any]]) -> None:
        """Each line starts with its `kind`."""
        self.waiting.extend([json.dumps({"format": 1} | line).encode() + b"\n" for line in lines])
        if self.waiting and (self._writing.done() or self._writing.running()):  # else a try is yet to start
            self._writing = self._writer.submit(self._write)

    def close(self) -> None:
        self._writer.shutdown()
        self._write()
        self._file.close()

    def _write(self) -> None:
        try:
            while self.waiting:
                self._write_whole(self.waiting[0])
                self.waiting.popleft()
            self.failure = None
        except OSError as error:
            self.failure = error

    def _write_whole(self, line: bytes) -> None:
        """Or not at all."""
        size = self._file.seek(0, os.SEEK_END)
        is_torn = size > 0 and os.pread(self._file.fileno(), 1, size - 1) != b"\n"  # by a power cut
        rest = b"\n" * is_torn + line
        try:
            while rest:
                rest = rest[self._file.write(rest) :]
            if self._durable:
                os.fsync(self._file.fileno())
        except OSError:
            with suppress(OSError):
                self._file.truncate(size)
            raise
