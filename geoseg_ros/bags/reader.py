"""Reading ROS 2 and ROS 1 bags, whole or cut short."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from mcap import records
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2

from geoseg_ros.bags.writer import typestore
from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message


class Record(NamedTuple):
    topic: str
    kind: str
    time: int  # when it was recorded
    cdr: bytes

    def message(self) -> Message:
        try:
            return typestore().deserialize_cdr(self.cdr, self.kind)
        except Exception as error:  # damaged bytes fail in many ways
            raise InputError(f"a message on {self.topic} is damaged: {error}") from None


class Bag:
    """A bag folder, or a bare `.mcap`, `.db3` or `.bag` file. `topics` maps those with messages to their types."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"there is no bag at {path}")
        self.path = path.parent if path.name == "metadata.yaml" else path
        self.topics: dict[str, str] = {}
        self.complete = True
        self._parts: list[tuple[Path, bool]] = []  # and whether each has its index
        if not self._add(self.path):
            self.complete = False
            files = [file for suffix in ("mcap", "db3") for file in self.path.glob(f"*.{suffix}")]
            for file in sorted(files, key=lambda file: (len(file.name), file.name)) or [self.path]:
                if not self._add(file) and file.suffix == ".mcap":
                    self._parts.append((file, False))
                    self.topics |= {record.topic: record.kind for record in self._records(file, False, None)}
        if not self.topics:
            raise InputError(f"{path} is not a bag with readable messages (a folder, .mcap, .db3 or .bag)")

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        for path, indexed in self._parts:
            yield from self._records(path, indexed, topics)

    def first(self, topic: str) -> Message:
        for record in self.records([topic]):
            with suppress(InputError):
                return record.message()
        raise InputError(f"{self.path} has no readable message on {topic}")

    def _add(self, path: Path) -> bool:
        try:
            with _reader(path) as reader:
                self.topics |= {link.topic: link.msgtype for link in reader.connections if link.msgcount}
        except Exception:  # each storage library has its own errors for a damaged file
            return False
        self._parts.append((path, True))
        return True

    def _records(self, path: Path, indexed: bool, topics: Collection[str] | None) -> Iterator[Record]:
        try:
            if indexed:
                yield from _indexed(path, topics or ())
            else:
                yield from (record for record in _streamed(path) if topics is None or record.topic in topics)
        except Exception:  # as above: the messages end at the damage
            self.complete = False


def _reader(path: Path) -> rosbag1.Reader | rosbag2.Reader:
    return rosbag1.Reader(path) if path.is_file() and path.suffix == ".bag" else rosbag2.Reader(path)


def _indexed(path: Path, topics: Collection[str]) -> Iterator[Record]:
    with _reader(path) as reader:
        links = [link for link in reader.connections if link.topic in topics]
        for link, time, data in reader.messages(links) if links else ():
            cdr = typestore().ros1_to_cdr(data, link.msgtype) if isinstance(reader, rosbag1.Reader) else data
            yield Record(link.topic, link.msgtype, time, bytes(cdr))


def _streamed(path: Path) -> Iterator[Record]:
    """An MCAP file from its start, which needs no index."""
    kinds: dict[int, str] = {}
    channels: dict[int, tuple[str, str]] = {}
    with path.open("rb") as file:
        for record in StreamReader(file).records:
            if isinstance(record, records.Schema):
                kinds[record.id] = record.name
            elif isinstance(record, records.Channel):
                channels[record.id] = record.topic, kinds[record.schema_id]
            elif isinstance(record, records.Message):
                yield Record(*channels[record.channel_id], record.log_time, record.data)
