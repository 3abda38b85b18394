"""Label pictures, folders of pictures, or videos."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from geoseg_ros.errors import InputError

if TYPE_CHECKING:
    from geoseg_ros.arrays import Array
    from geoseg_ros.geometry.camera import Shape
    from geoseg_ros.geometry.rectification import Rectifier
    from geoseg_ros.segmentation.frame import Frame
    from geoseg_ros.segmentation.segmenter import Segmenter

ENDINGS = ("", "_overlay", "_stages", "_neighborhoods", "_votes")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", metavar="IMAGE", type=Path, nargs="+")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument("--model", default="parking", help="a model file or name (default: parking)")
    parser.add_argument("--calibration", type=Path, help="of a raw camera (ROS, OpenCV or Kalibr): rectify first")
    parser.add_argument("--config", type=Path, help="a parameter file with its mount, to aim the view at the kerb")
    parser.add_argument("--explain", action="store_true", help="also draw the stages, neighborhoods and votes")
    parser.add_argument("--pixel", metavar=("X", "Y"), type=int, nargs=2, help="whose neighborhoods --explain draws")


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from geoseg_ros.pictures import overlay, pictures_in, write_picture
    from geoseg_ros.segmentation.frame import Frame
    from geoseg_ros.segmentation.segmenter import Segmenter
    from geoseg_ros.steps.segment import without_blanks
    from geoseg_ros.threads import workers

    output = arguments.output
    segmenter = Segmenter.load(arguments.model, workers())
    paths = [path for given in arguments.inputs for path in (pictures_in(given) if given.is_dir() else [given])]
    explain = arguments.explain or arguments.pixel
    replaced = 0
    _check_names(paths, output, ENDINGS if explain else ENDINGS[:2])
    rectifier = _rectifier(arguments)
    for name, image in tqdm((frame for path in paths for frame in _frames(path)), disable=None, leave=False):
        camera = None
        if rectifier:
            image = (rectify := rectifier(image.shape[:2]))(image)
            camera = rectify.camera if arguments.config else None
        labels = segmenter(image, camera=camera).labels
        labels = without_blanks(labels, image) if rectifier else labels
        pictures = {"_overlay": overlay(image, labels, segmenter.classes), "": labels}
        if explain:
            pictures |= _explained(segmenter, Frame(image, None, camera), arguments.pixel)
        replaced += _is_earlier_result(output / name, bool(explain))
        for ending, picture in pictures.items():
            write_picture(output / f"{name}{ending}.png", picture)
    print(f"wrote labels and overlays to {output}" + f", replacing {replaced} earlier ones" * bool(replaced))


def _explained(segmenter: "Segmenter", frame: "Frame", pixel: list[int] | None) -> dict[str, "Array"]:
    from geoseg_ros.segmentation.explanation import Explanation

    rows, columns = frame.shape
    how = Explanation(segmenter, frame)
    x, y = pixel or (columns // 2, rows // 2)
    if not (0 <= x < columns and 0 <= y < rows):
        raise InputError(f"--pixel {x} {y} is outside a picture of {columns}x{rows}")
    return {"_stages": how.stages(), "_neighborhoods": how.neighborhoods(x, y), "_votes": how.votes()}


def _is_earlier_result(stem: Path, explain: bool) -> bool:
    """Earlier results come in whole sets. A picture without the rest of its set may be somebody's own."""
    from geoseg_ros.files import claim

    for endings in (ENDINGS[:2], ENDINGS[2:])[: 1 + explain]:
        if not all(Path(f"{stem}{ending}.png").exists() for ending in {*ENDINGS[:2], *endings}):
            for ending in endings:
                claim(Path(f"{stem}{ending}.png"), lambda _: False)
    return Path(f"{stem}.png").exists()


def _rectifier(arguments: Namespace) -> "Callable[[Shape], Rectifier] | None":
    from geoseg_ros.config import Config
    from geoseg_ros.geometry.lens_file import read_lens
    from geoseg_ros.geometry.rectification import Rectifier, axis_view
    from geoseg_ros.messages.calibration import Calibration
    from geoseg_ros.steps.rectify import Rectify

    config = Config.load(arguments.config, calibration=arguments.calibration and str(arguments.calibration))
    if not config.calibration:
        return None
    if arguments.config:
        calibration = Calibration(config)
        rectify = Rectify(config)
        return lambda shape: rectify.rectifier(calibration.lens(shape))
    lens = read_lens(arguments.calibration)
    return cache(lambda shape: Rectifier(lens.resized(shape), axis_view(lens.resized(shape))))


def _check_names(paths: list[Path], output: Path, endings: tuple[str, ...]) -> None:
    if not paths:
        raise InputError("found no pictures")
    taken = {path.resolve(): f"the input {path}" for path in paths}
    for path in paths:
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        for result in (output.resolve() / f"{path.stem}{ending}.png" for ending in endings):
            if result in taken:
                raise InputError(f"the result of {path} would overwrite {taken[result]}")
            taken[result] = f"the result of {path}"


def _frames(path: Path) -> Iterator[tuple[str, "Array"]]:
    import cv2

    from geoseg_ros.pictures import SUFFIXES, read_picture

    if path.suffix.lower() in SUFFIXES:
        yield path.stem, read_picture(path)
        return
    video = cv2.VideoCapture(str(path))
    count = 0
    while (image := video.read()[1]) is not None:
        yield f"{path.stem}_{count:06}", image
        count += 1
    if not count:
        raise InputError(f"{path} is neither a picture nor a video that can be read")
