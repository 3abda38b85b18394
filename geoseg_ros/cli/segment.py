"""Label pictures, folders of pictures, or videos."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from geoseg_ros.errors import InputError

if TYPE_CHECKING:
    from geoseg_ros.arrays import Array


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="IMAGE", type=Path, nargs="+")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument("--model", default="parking", help="a model file or name (default: parking)")


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from geoseg_ros.pictures import overlay, pictures_in, write_picture
    from geoseg_ros.segmentation.segmenter import Segmenter

    output, segmenter = arguments.output, Segmenter.load(arguments.model)
    paths = [path for given in arguments.inputs for path in (pictures_in(given) if given.is_dir() else [given])]
    _check_names(paths, output)
    for name, image in tqdm((frame for path in paths for frame in _frames(path)), disable=None, leave=False):
        labels = segmenter(image).labels
        write_picture(output / f"{name}.png", labels)
        write_picture(output / f"{name}_overlay.png", overlay(image, labels, segmenter.classes))
    print(f"wrote labels and overlays to {output}")


def _check_names(paths: list[Path], output: Path) -> None:
    if not paths:
        raise InputError("found no pictures")
    taken = {path.resolve(): f"the input {path}" for path in paths}
    for path in paths:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        for result in (output.resolve() / f"{path.stem}{ending}.png" for ending in ("", "_overlay")):
            if result in taken:
                raise InputError(f"the result of {path} would overwrite {taken[result]}")
            taken[result] = f"the result of {path}"


def _frames(path: Path) -> Iterator[tuple[str, "Array"]]:
    import cv2

    from geoseg_ros.pictures import SUFFIXES, read_picture

    if path.suffix.lower() in SUFFIXES:
        yield path.stem, read_picture(path)
        return
    video, count = cv2.VideoCapture(str(path)), 0
    while (image := video.read()[1]) is not None:
        yield f"{path.stem}_{count:06}", image
        count += 1
    if not count:
        raise InputError(f"{path} is neither a picture nor a video that can be read")
