"""Reading ROS 2 and ROS 1 bags: whole or cut short, split, compressed."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple
from weakref import finalize

import yaml
import zstandard

from geoseg_ros.bags.storage import Channel, McapFile, RosFile, Stored
from geoseg_ros.bags.writer import typestore
from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message

SUFFIXES = (".mcap", ".db3", ".bag")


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
    """A bag folder, or a bare `.mcap`, `.db3` or `.bag` file. `topics` maps those with ROS messages to their types."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"there is no bag at {path}")
        self.path = path.parent if path.name == "metadata.yaml" else path
        self._firsts: dict[str, Message] = {}
        self._files: list[McapFile | RosFile] = []
        paths, self.complete = _files_in(self.path) if self.path.is_dir() else ([self.path], True)
        for each in paths:
            unpacked = self._unpacked(each) if each.suffix == ".zstd" else each
            try:
                self._files.append(McapFile(unpacked) if unpacked.suffix == ".mcap" else RosFile(unpacked))
                self.complete &= self._files[-1].whole
            except Exception:  # each storage library has its own errors for a damaged file
                self.complete = False
        channels = sorted({channel for file in self._files for channel in file.channels})
        self.topics = {channel.topic: kind for channel in channels if (kind := _kind(channel))}
        if not self.topics:
            found = ", ".join(sorted({channel.encoding for channel in channels}))
            cause = f"its channels have no ROS schema, and are encoded as {found}" if channels else None
            raise InputError(f"{path} is not a bag with readable messages ({cause or 'a folder, .mcap, .db3 or .bag'})")

    def records(self, topics: Collection[str]) -> Iterator[Record]:
        for file in self._files if topics else ():
            try:
                for stored in file.messages(topics):
                    if _kind(stored.channel) == self.topics.get(stored.channel.topic):
                        yield _record(stored)
            except Exception:  # as above: the messages end at the damage
                self.complete = False

    def first(self, topic: str) -> Message:
        if topic not in self._firsts:
            for record in self.records([topic]):
                with suppress(InputError):
                    self._firsts[topic] = record.message()
                    break
            else:
                raise InputError(f"{self.path} has no readable message on {topic}")
        return self._firsts[topic]

    def _unpacked(self, path: Path) -> Path:
        """A copy that lasts as long as this object."""
        folder = Path(mkdtemp(prefix="geoseg-"))
        finalize(self, shutil.rmtree, folder, ignore_errors=True)
        with path.open("rb") as packed, (folder / path.stem).open("wb") as unpacked:
            try:
                zstandard.ZstdDecompressor().copy_stream(packed, unpacked)
            except zstandard.ZstdError:
                self.complete = False
        return folder / path.stem


def _files_in(folder: Path) -> tuple[list[Path], bool]:
    """In their order, and whether they are all that were recorded. The recorder writes its metadata last."""
    found = [path for suffix in SUFFIXES for path in folder.glob(f"[!.]*{suffix}")]
    found += [path for path in folder.glob("[!.]*.zstd") if path.with_suffix("") not in found]
    found.sort(key=lambda path: (len(name := path.name.removesuffix(".zstd")), name))
    try:
        metadata = yaml.safe_load((folder / "metadata.yaml").read_bytes())["rosbag2_bagfile_information"]
        listed = [folder / Path(name).name for name in metadata["relative_file_paths"]]
    except (OSError, yaml.YAMLError, LookupError, TypeError):
        return found, not any(".db3" in path.suffixes for path in found)  # the others show a cut themselves
    return (listed, True) if all(path.exists() for path in listed) else (found, False)


@cache
def _kind(channel: Channel) -> str:
    """The name of its type in ROS 2, or nothing if its messages cannot be given as ROS 2's."""
    package, _, name = channel.kind.replace("/msg/", "/").partition("/")
    kind = "tf2_msgs/msg/TFMessage" if name == "tfMessage" else f"{package}/msg/{name}"
    readable = channel.encoding == "cdr" or (channel.encoding == "ros1" and kind in typestore().types)
    return kind if name and readable else ""


def _record(stored: Stored) -> Record:
    time, channel, data = stored
    if channel.encoding == "ros1":
        data = bytes(typestore().ros1_to_cdr(data, _kind(channel)))
    elif data[:4] == zstandard.FRAME_HEADER:  # rosbag2 compressed each message; CDR starts with a zero
        data = zstandard.ZstdDecompressor().decompressobj().decompress(data)
    return Record(channel.topic, _kind(channel), time, bytes(data))
