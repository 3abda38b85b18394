"""What each stage of a model adds on a labelled folder's test split, overall and near borders, and what it costs."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from speed import milliseconds, yardstick

from geoseg_ros import Segmenter
from geoseg_ros.arrays import Array
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.labelled.folder import LabelledFolder, Sample
from geoseg_ros.segmentation.borders import label_pixels, resampled
from geoseg_ros.segmentation.frame import Frame, nearest
from geoseg_ros.segmentation.segmenter import at_working_size
from geoseg_ros.training.scoring import scores

BAND = 3  # pixels on each side of a border


def near_borders(sample: Sample) -> Sample:
    border = cv2.morphologyEx(sample.classes, cv2.MORPH_GRADIENT, np.ones((2 * BAND + 1,) * 2)) > 0
    return replace(sample, labels=np.where(border, sample.labels, np.uint8(UNLABELLED)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pixels", type=int, help="the area to work at, in place of the model's")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    segmenter = Segmenter.load(arguments.model, pixels=arguments.pixels)
    samples = list(LabelledFolder(arguments.folder).samples("test", segmenter.classes))
    frames = [at_working_size(sample.frame, segmenter.settings) for sample in samples]
    stages: dict[str, Callable[[Frame], Array]] = {
        "first stage": lambda frame: resampled(segmenter.first_stage(frame), frame.shape).argmax(axis=0),
        "with sharp borders": lambda frame: label_pixels(segmenter.first_stage(frame), frame.image)[0],
        "with the geodesic stage too": lambda frame: segmenter.segment(frame).labels,
    }
    print("| | global | class average | mean IoU | mean IoU near borders | yardsticks |\n|---|---|---|---|---|---|")
    for name, stage in stages.items():

        def label(frame: Frame, stage: Callable[[Frame], Array] = stage) -> Array:
            return nearest(stage(at_working_size(frame, segmenter.settings)).astype(np.uint8), frame.shape)

        whole, rim = (scores(each, label, segmenter.classes) for each in (samples, map(near_borders, samples)))
        figures = whole["global_accuracy"], whole["class_accuracy"], whole["mean_iou"], rim["mean_iou"]
        cost = np.median(milliseconds(stage, frames)) / yardstick()
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} | {cost:.2f} |")


if __name__ == "__main__":
    main()
