"""Writing a bag from message fields."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from rosbags.interfaces import Nodetype, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from rosbags.typesys.store import Typestore

from geoseg_ros.errors import InputError
from geoseg_ros.messages import Message
from geoseg_ros.messages.fields import Fields

_NEVER = QosTime(0, 0)
_LATCHED = Qos(
    QosHistory.KEEP_LAST, 1, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _NEVER, _NEVER, QosLiveliness.AUTOMATIC, _NEVER, False,
)  # fmt: skip


class Entry(NamedTuple):
    time: int
    topic: str
    kind: str
    fields: Fields


@cache
def typestore() -> Typestore:
    return get_typestore(Stores.ROS2_JAZZY)


def build(kind: str, given: Fields) -> Message:
    """A rosbags message. Fields that are not given are zero or empty."""
    return typestore().types[kind](
        *(_value(node, detail, given.get(name)) for name, (node, detail) in typestore().fielddefs[kind][1])
    )


def _value(node: Nodetype, detail: Any, given: Any) -> Any:
    if node == Nodetype.NAME:
        return build(detail, given or {})
    if node == Nodetype.BASE:
        return given if given is not None else "" if detail[0] == "string" else 0
    (inner, element), length = detail
    if inner == Nodetype.NAME:
        return [build(element, fields) for fields in given or []]
    return np.zeros(length * (node == Nodetype.ARRAY), element[0]) if given is None else np.asarray(given, element[0])


def write_bag(path: Path, entries: Iterable[Entry], storage: StoragePlugin = StoragePlugin.MCAP) -> None:
    if path.exists():
        raise InputError(f"{path} exists already; remove it, or choose another folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".partial.", dir=path.parent) as scratch:
        _write(Path(scratch) / path.name, entries, storage)
        (Path(scratch) / path.name).rename(path)


def _write(path: Path, entries: Iterable[Entry], storage: StoragePlugin) -> None:
    writer = Writer(path, version=8, storage_plugin=storage)
    links = {}
    if storage == StoragePlugin.MCAP:
        writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
    with writer:
        for time, topic, kind, fields in entries:
            if topic not in links:
                offered = [_LATCHED] * topic.endswith("tf_static")
                links[topic] = writer.add_connection(topic, kind, typestore=typestore(), offered_qos_profiles=offered)
            writer.write(links[topic], time, typestore().serialize_cdr(build(kind, fields), kind))
