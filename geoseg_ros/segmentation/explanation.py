"""The paper's pictures of how one frame was labelled."""

from collections.abc import Sequence

import cv2
import numpy as np

from geoseg_ros.arrays import Array
from geoseg_ros.pictures import legend, overlay, palette, sheet
from geoseg_ros.segmentation.borders import label_pixels
from geoseg_ros.segmentation.frame import Frame, nearest
from geoseg_ros.segmentation.neighborhoods import Neighborhoods, local_count
from geoseg_ros.segmentation.segmenter import Segmenter, at_working_size
from geoseg_ros.segmentation.votes import softmax

RAY_NAMES = ("right", "left", "down", "up", "down right", "up left", "down left", "up right")
SHOWN_CLASSES = 4  # the commonest in the frame
SHOWN_NEIGHBORHOODS = 8


class Explanation:
    def __init__(self, segmenter: Segmenter, frame: Frame) -> None:
        self._segmenter = segmenter
        self._shape = frame.shape
        self._frame = frame = at_working_size(frame, segmenter.settings)
        self._unary = segmenter.first_stage(frame)
        self._neighborhoods = Neighborhoods(frame, segmenter.settings)
        self._scores = segmenter.second_stage(votes := self._neighborhoods.votes(self._unary))
        self._votes = votes.reshape(-1, *self._scores.shape)
        self._labels = segmenter.labelled(frame, self._unary, self._neighborhoods, self._scores).labels

    def stages(self) -> Array:
        """Figure 5."""
        image = self._frame.image
        classes = self._segmenter.classes
        results = {
            "first stage": label_pixels(self._unary, image)[0],
            "second stage": label_pixels(softmax(self._scores), image)[0],
            "after geodesic smoothing": self._labels,
        }
        tiles = [(title, overlay(image, labels, classes, tint=0.7)) for title, labels in results.items()]
        return legend(sheet([[("image", image), *tiles]]), classes)

    def neighborhoods(self, x: int, y: int) -> Array:
        """Figure 3, for a pixel of the image as it was given."""
        own = self._neighborhoods
        settings = self._segmenter.settings
        cell = y * own.grid[0] // self._shape[0], x * own.grid[1] // self._shape[1]
        geodesic = [settings.replaced(neighborhood="geodesic", gamma=gamma) for gamma in (0, 10)]
        shapes = {f"gamma {each.gamma:g}": Neighborhoods(self._frame, each).local for each in geodesic}
        shapes[f"the model's: {settings.neighborhood}"] = own.local
        shapes |= {"its rays": own.rays} if settings.rays else {}
        return sheet([[(title, self._painted(family.around(*cell), cell)) for title, family in shapes.items()]])

    def votes(self) -> Array:
        """Figures 6 and 7: a row for each neighborhood, a column for each class. White is all of the votes."""
        settings = self._segmenter.settings
        local = local_count(self._segmenter.settings)
        sized = settings.neighborhood in ("geodesic", "euclidean")
        names = [f"{settings.neighborhood} {n}" for n in (sorted(settings.sizes) if sized else range(1, local + 1))]
        maps = [*zip(["first stage", *names[:SHOWN_NEIGHBORHOODS]], self._votes)]
        maps += zip((f"ray {name}" for name in RAY_NAMES), self._votes[1 + local :])
        commonest = np.argsort(-np.bincount(self._labels.ravel(), minlength=self._votes.shape[1]))[:SHOWN_CLASSES]
        return sheet(
            [[(f"{self._segmenter.classes[c]}: {name}", _grey(planes[c])) for c in commonest] for name, planes in maps]
        )

    def _painted(self, neighborhoods: Sequence[Array], cell: tuple[int, int]) -> Array:
        """Each in its own colour, the smallest on top."""
        grid = self._neighborhoods.grid
        picture = self._frame.image.copy()
        colours = palette(("",) * len(neighborhoods))
        step = self._segmenter.settings.grid_step
        for colour, members in zip(colours, sorted(neighborhoods, key=len, reverse=True)):
            mask = np.isin(np.arange(grid[0] * grid[1]).reshape(grid), members).view(np.uint8)
            inside = nearest(cv2.dilate(mask, np.ones((step, step))), self._frame.shape) > 0
            picture[inside] = 0.35 * self._frame.image[inside] + 0.65 * colour
        size = self._segmenter.settings.cell
        for radius, grey in ((4, 255), (3, 0)):
            cv2.circle(picture, (cell[1] * size + size // 2, cell[0] * size + size // 2), radius, (grey,) * 3, -1)
        return picture


def _grey(shares: Array) -> Array:
    return cv2.cvtColor(cv2.convertScaleAbs(shares, alpha=255), cv2.COLOR_GRAY2BGR)
