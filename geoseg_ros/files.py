"""Reading what users write, writing results whole, and finding what the package ships."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import TypeAdapter, ValidationError

from geoseg_ros.errors import InputError

T = TypeVar("T")
LARGEST_YAML, LARGEST_JSON = 2**18, 2**26  # bytes


def shipped(name: str) -> Path:
    """A file of the package's `models`, `config` or `launch` folder, in a checkout or an installation."""
    homes = (home for up in Path(__file__).parents for home in (up / "share/geoseg_ros", up))
    return next(home for home in homes if (home / "package.xml").is_file()) / name


class _Loader(yaml.SafeLoader):
    """Refuses a key with two values, of which PyYAML would keep the last in silence."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen: dict[str, yaml.Node] = {}
        for key, value in node.value:
            first = seen.setdefault(str(key.value), value)
            if first is not value and yaml.serialize(first) != yaml.serialize(value):
                raise yaml.YAMLError(f"line {key.start_mark.line + 1} gives `{key.value}` a second value")
        return super().construct_mapping(node, deep)


def read_bytes(path: Path, largest: int) -> bytes:
    with path.open("rb") as file:
        if len(data := file.read(largest + 1)) > largest:
            raise InputError(f"{path} is larger than the limit of {largest >> 10} kB")
    return data


def read_yaml(path: Path) -> Any:
    data = read_bytes(path, LARGEST_YAML).replace(b"%YAML:1.0", b"", 1)  # OpenCV's header, which is not YAML
    try:
        contents = yaml.load(data, _Loader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(contents, dict):
        raise InputError(f"{path} is empty, or holds no `key: value` lines")
    return contents


def read_json(path: Path) -> Any:
    data = read_bytes(path, LARGEST_JSON)
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from None


def validated(kind: type[T], data: Any, source: object) -> T:
    """`data` as a `kind`, or an error that names `source` and each wrong field."""
    try:
        return TypeAdapter(kind).validate_python(data)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or 'contents'}: "
            + ("unknown key" if problem["type"] == "extra_forbidden" else problem["msg"])
            for problem in error.errors()[:5]
        ]
        raise InputError(f"{source}: {'; '.join(problems)}") from None


def claim(path: Path, is_result: Callable[[Path], bool]) -> None:
    """Before the work starts: an earlier result at `path` is replaced with a note, and any other file is refused."""
    if path.exists():
        if path.is_dir() or not is_result(path):
            raise InputError(f"{path} exists, and is not an earlier result: move it, or choose another output")
        print(f"note: replacing {path}", file=sys.stderr)


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yields a scratch path that replaces `path` once the block has ended well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".partial.{path.name}")
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with written_whole(path) as scratch:
        scratch.write_text(text, encoding="utf-8", newline="")
