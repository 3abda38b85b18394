"""Reruns the paper's tables and sweeps, and writes them into docs/paper.md. It takes about 30 minutes on 2 cores."""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2

from geoseg_ros import Segmenter
from geoseg_ros.files import write_text
from geoseg_ros.labelled.folder import LabelledFolder, Sample
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Stumps
from geoseg_ros.threads import with_progress
from geoseg_ros.training.fit import fit, fit_first_stage, fit_second_stage, with_mirrored
from geoseg_ros.training.presets import PRESETS
from geoseg_ros.training.scoring import labeller, scores

PAGE = Path(__file__).parents[1] / "docs/paper.md"
PAPER = PRESETS["paper"]
CELLS = replace(
    PAPER,
    settings=PAPER.settings.replaced(cell=4, grid_step=1, smoothing=3, features="texture"),
    first=replace(PAPER.first, examples=500_000),
    second=replace(PAPER.second, examples=500_000),
)
SETS = {"camvid": "CamVid", "msrc21": "MSRC-21", "stanford": "Stanford"}
# A row's settings, and the paper's figures for it on each set. None is the first stage alone.
TABLE_2: dict[str, tuple[dict[str, Any] | None, str]] = {
    "unary": (None, "70.6 56.4 35.7, 61.4 50.4 33.4, 66.6 64.2 46.0"),
    "superpixels": ({"neighborhood": "superpixel", "rays": 0}, "74.5 60.6 39.6, 67.2 59.2 40.7, 69.5 66.8 48.8"),
    "mean shift": ({"neighborhood": "mean-shift", "rays": 0}, "75.6 61.7 40.5, 71.7 63.7 46.0, 71.1 68.2 50.4"),
    "Euclidean": ({"neighborhood": "euclidean", "rays": 0}, "76.0 62.3 41.2, 73.0 67.5 49.1, 70.4 68.0 49.5"),
    "local geodesic": ({"rays": 0}, "76.5 63.1 41.9, 71.9 66.2 47.8, 71.5 68.4 50.5"),
    "global geodesic, not smoothed": ({"smoothing": 1}, ", , "),
    "global geodesic": ({}, "77.9 64.0 43.6, 76.3 70.7 54.5, 73.2 70.1 52.4"),
    "auto-context": ({"neighborhood": "auto-context", "rays": 0}, "74.5 61.7 40.5, 72.5 67.3 49.4, 72.0 69.4 51.5"),
}
TABLE_4 = {
    "texture": ("66.1 60.4 38.8", "75.2 68.4 48.7"),
    "depth": ("51.7 53.5 31.2", "74.0 66.0 46.5"),
    "combined": ("72.4 65.5 45.3", "76.1 68.3 49.3"),
}
GAMMAS = (0, 50, 5000)
FIGURE_9 = {
    (10,): ("37.8", "38.4", "38.7"),
    (50,): ("39.4", "39.7", "39.9"),
    (200,): ("40.4", "40.4", "40.5"),
    (10, 50, 200): ("40.5", "40.6", "40.9"),
}
FIGURE_10 = {"grid_step": (1, 2, 3), "rays": (0, 2, 4, 8), "smoothing": (1, 3, 10, 50)}


class Experiment:
    """One first stage, and any number of second stages on it."""

    def __init__(self, path: Path, features: str = "texture") -> None:
        folder, self._preset = LabelledFolder(path), replace(CELLS, settings=CELLS.settings.replaced(features=features))
        train, self.test = (_stereo_if_any(list(folder.samples(split))) for split in ("train", "test"))
        self._classes, self._train = folder.classes, with_mirrored(train)
        self._first = fit_first_stage(self._train, self._preset)
        self._second: dict[Settings, Stumps] = {}

    def __call__(self, changes: dict[str, Any] | None) -> str:
        settings = self._preset.settings.replaced(**changes or {})
        if (key := settings.replaced(smoothing=1)) not in self._second:
            self._second[key] = fit_second_stage(self._train, self._first, replace(self._preset, settings=key))
        segmenter = Segmenter(Model(self._classes, settings, self._first, self._second[key]))
        return _measures(segmenter, self.test, first_stage_only=changes is None)


def _stereo_if_any(samples: list[Sample]) -> list[Sample]:
    return [sample for sample in samples if sample.frame.depth is not None] or samples


def _measures(segmenter: Segmenter, samples: list[Sample], first_stage_only: bool = False) -> str:
    figures = scores(samples, labeller(segmenter, first_stage_only), segmenter.classes)
    return " ".join(f"{figures[key]:.1f}" for key in ("global_accuracy", "class_accuracy", "mean_iou"))


def _beside(ours: str, theirs: str) -> str:
    return f"{ours} ({theirs})" if theirs else ours


def table_2(data: Path, camvid: Experiment) -> Iterator[Sequence[str]]:
    yield "", *SETS.values()
    columns = []
    for name in SETS:
        experiment = camvid if name == "camvid" else Experiment(data / name)
        columns.append(with_progress(experiment, [changes for changes, _ in TABLE_2.values()], name))
    for (row, (_, theirs)), ours in zip(TABLE_2.items(), zip(*columns)):
        yield row, *map(_beside, ours, theirs.split(", "))
    yield "global geodesic, per pixel", *with_progress(per_pixel, [data / name for name in SETS], "per pixel")


def per_pixel(path: Path) -> str:
    """The `paper` preset. On CamVid that is the shipped model."""
    folder = LabelledFolder(path)
    model = (
        Model.load("camvid-paper")
        if path.name == "camvid"
        else fit(list(folder.samples("train")), folder.classes, PAPER)
    )
    return _measures(Segmenter(model), list(folder.samples("test")))


def table_4(data: Path) -> Iterator[Sequence[str]]:
    yield "", "unary, with these features", "global geodesic on the combined unary, with this distance"
    combined = Experiment(data / "kitti", "combined")
    for modality, (unary, geodesic) in TABLE_4.items():
        own = combined if modality == "combined" else Experiment(data / "kitti", modality)
        yield modality, _beside(own(None), unary), _beside(combined({"distance": modality}), geodesic)


def figure_9(camvid: Experiment) -> Iterator[Sequence[str]]:
    yield "sizes", *(f"gamma {gamma}" for gamma in GAMMAS)
    for sizes, theirs in FIGURE_9.items():
        changes = [{"sizes": sizes, "gamma": gamma, "rays": 0, "smoothing": 1} for gamma in GAMMAS]
        ours = with_progress(camvid, changes, "figure 9")
        yield ", ".join(map(str, sizes)), *map(_beside, ours, theirs)


def figure_10(camvid: Experiment) -> Iterator[Sequence[str]]:
    yield "setting", "value", "CamVid"
    for name, values in FIGURE_10.items():
        yield from ((f"`{name}`", str(value), camvid({name: value})) for value in values)


def put(name: str, rows: Iterable[Sequence[str]]) -> None:
    """Replace the table that follows the comment with this name."""
    head, *body = list(rows)
    table = "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---"] * len(head), *body))
    write_text(PAGE, re.sub(rf"(<!-- {name} -->\n)(\|.*\n)*", lambda m: m[1] + table, PAGE.read_text("utf-8")))
    print(table, flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help=f"holds the labelled folders {', '.join(SETS)} and kitti")
    data = parser.parse_args().data
    cv2.setNumThreads(1)
    camvid = Experiment(data / "camvid")
    put("table 2", table_2(data, camvid))
    put("table 4", table_4(data))
    put("figure 9", figure_9(camvid))
    put("figure 10", figure_10(camvid))


if __name__ == "__main__":
    main()
