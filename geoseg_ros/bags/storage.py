"""One file of a bag, by its format: MCAP, rosbag2's sqlite3, or ROS 1's."""

from collections.abc import Collection, Iterator
from contextlib import closing, suppress
from heapq import merge
from pathlib import Path
from typing import NamedTuple
from weakref import finalize

from mcap import records
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader
from rosbags import rosbag1, rosbag2

from geoseg_ros.timing import BACK


class Channel(NamedTuple):
    topic: str
    kind: str  # empty if it has no schema
    encoding: str


class Stored(NamedTuple):
    time: int  # when it was recorded
    channel: Channel
    data: bytes


class RosFile:
    """A `.db3` or `.bag` file. `channels` are those that have messages."""

    whole = True  # or it would not open

    def __init__(self, path: Path) -> None:
        self._reader = rosbag1.Reader(path) if path.suffix == ".bag" else rosbag2.Reader(path)
        self._reader.open()
        finalize(self, self._reader.close)
        self._links = {link.id: link for link in self._reader.connections if link.msgcount}
        self._channels = {
            key: Channel(link.topic, link.msgtype, getattr(link.ext, "serialization_format", "ros1"))
            for key, link in self._links.items()
        }
        self.channels = set(self._channels.values())

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        if links := [link for link in self._links.values() if link.topic in topics]:
            with closing(self._reader.messages(links)) as messages:
                yield from (Stored(time, self._channels[link.id], data) for link, time, data in messages)


class McapFile:
    """Of any profile. The specification makes the indexes optional, and a file that was cut short has none."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self.whole = True
        self._shuffled = False
        self.channels = self._indexed_channels()
        self._indexed = bool(self.channels)
        if not self._indexed:
            self._scan()

    def messages(self, topics: Collection[str]) -> Iterator[Stored]:
        if self._indexed:
            return self._by_index(topics)
        if self._shuffled:
            return merge(*(self._streamed([topic]) for topic in topics), key=lambda stored: stored.time)
        return self._streamed(topics)

    def _indexed_channels(self) -> set[Channel]:
        with suppress(Exception), self._path.open("rb") as file:  # a cut file fails in many ways
            summary = SeekingReader(file).get_summary()
            if summary and all(chunk.message_index_offsets for chunk in summary.chunk_indexes):
                used = {key for chunk in summary.chunk_indexes for key in chunk.message_index_offsets}
                channels = [summary.channels[key] for key in used]
                return {_channel(each, each.schema_id and summary.schemas[each.schema_id]) for each in channels}
        return set()

    def _scan(self) -> None:
        """Find the channels, and whether they were written one after the other and not by time."""
        latest: dict[Channel, int] = {}
        clock_went_back = False
        for time, channel, _ in self._streamed(None):
            clock_went_back |= time < latest.get(channel, 0) - BACK
            self._shuffled |= time < max(latest.values(), default=0) - BACK
            latest[channel] = time
        self._shuffled &= not clock_went_back
        self.channels = set(latest)

    def _by_index(self, topics: Collection[str]) -> Iterator[Stored]:
        with self._path.open("rb") as file:
            for schema, channel, message in SeekingReader(file, validate_crcs=True).iter_messages(list(topics)):
                yield Stored(message.log_time, _channel(channel, schema), message.data)

    def _streamed(self, topics: Collection[str] | None) -> Iterator[Stored]:
        schemas: dict[int, records.Schema] = {}
        channels: dict[int, Channel] = {}
        with self._path.open("rb") as file:
            try:
                for record in StreamReader(file).records:
                    if isinstance(record, records.Schema):
                        schemas[record.id] = record
                    elif isinstance(record, records.Channel):
                        channels[record.id] = _channel(record, schemas.get(record.schema_id))
                    elif isinstance(record, records.Message):
                        channel = channels[record.channel_id]
                        if topics is None or channel.topic in topics:
                            yield Stored(record.log_time, channel, record.data)
            except Exception:  # as above: the messages end at the cut
                self.whole = False


def _channel(channel: records.Channel, schema: object) -> Channel:
    return Channel(channel.topic, getattr(schema, "name", ""), channel.message_encoding)
