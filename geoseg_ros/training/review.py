"""Where a model goes wrong: its confusion matrix, and its worst pictures."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.labelled.folder import Sample
from geoseg_ros.pictures import legend, overlay, sheet, thumbnail
from geoseg_ros.training.scoring import confusion

WORST = 8  # pictures on the sheet


class Review:
    def __init__(self, classes: Sequence[str]) -> None:
        self.classes = classes
        self.matrix = np.zeros((len(classes), len(classes)), int)
        self._worst: list[tuple[float, list[tuple[str, Array]]]] = []

    def add(self, sample: Sample, predicted: Array) -> None:
        self.matrix += (own := confusion(sample, predicted))
        wrong = 1 - own.trace() / own.sum() if own.any() else 0.0
        if len(self._worst) < WORST or wrong > self._worst[-1][0]:
            self._worst.append((wrong, self._row(sample, predicted, wrong)))
            self._worst = sorted(self._worst, key=lambda entry: -entry[0])[:WORST]

    def worst_sheet(self) -> Array:
        return legend(sheet([row for _, row in self._worst]), self.classes)

    def confusion_csv(self) -> str:
        """Pixels, with a row for each true class. An apostrophe keeps a name from being a spreadsheet's formula."""
        names = [f"'{name}" if name.lstrip().startswith(tuple("=+-@")) else name for name in self.classes]
        rows = [["true \\ predicted", *names], *([name, *row] for name, row in zip(names, self.matrix.tolist()))]
        csv.writer(text := io.StringIO()).writerows(rows)
        return "\ufeff" + text.getvalue()  # tells spreadsheets that it is UTF-8

    def _row(self, sample: Sample, predicted: Array, wrong: float) -> list[tuple[str, Array]]:
        image = sample.frame.image
        truth = sample.classes
        errors = image // 2
        errors[(truth != UNLABELLED) & (sample.meanings[sample.labels, predicted] == 0)] = (0, 0, 255)
        tiles = {
            "labels": overlay(image, truth, self.classes),
            "predicted": overlay(image, predicted, self.classes),
            f"{wrong:.0%} wrong": errors,
        }
        return [(title, thumbnail(tile)) for title, tile in [(sample.name, image), *tiles.items()]]
