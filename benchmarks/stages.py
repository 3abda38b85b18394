"""What each stage of a model adds on a labelled folder's test split, overall and near borders."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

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
    arguments = parser.parse_args()
    segmenter = Segmenter.load(arguments.model)
    samples = list(LabelledFolder(arguments.folder).samples("test", segmenter.classes))
    stages: dict[str, Callable[[Frame], Array]] = {
        "first stage": lambda frame: resampled(segmenter.first_stage(frame), frame.shape).argmax(axis=0),
        "with sharp borders": lambda frame: label_pixels(segmenter.first_stage(frame), frame.image)[0],
        "with the geodesic stage too": lambda frame: segmenter.segment(frame).labels,
    }
    print("| | global | class average | mean IoU | mean IoU near borders |\n|---|---|---|---|---|")
    for name, stage in stages.items():

        def label(frame: Frame, stage: Callable[[Frame], Array] = stage) -> Array:
            return nearest(stage(at_working_size(frame, segmenter.settings)).astype(np.uint8), frame.shape)

        whole, rim = (scores(each, label, segmenter.classes) for each in (samples, map(near_borders, samples)))
        figures = whole["global_accuracy"], whole["class_accuracy"], whole["mean_iou"], rim["mean_iou"]
        print(f"| {name} | {' | '.join(f'{figure:.1f}' for figure in figures)} |")


if __name__ == "__main__":
    main()
