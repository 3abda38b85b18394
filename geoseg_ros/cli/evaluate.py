"""Score a model on FOLDER/test."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--json", action="store_true", help="print JSON, in percent")


def run(arguments: Namespace) -> None:
    from geoseg_ros.segmentation.segmenter import Segmenter
    from geoseg_ros.training.folder import LabelledFolder
    from geoseg_ros.training.scoring import scores

    segmenter = Segmenter.load(arguments.model)
    samples = LabelledFolder(arguments.folder).samples("test", segmenter.classes)
    figures = scores(samples, lambda f: segmenter(f.image, f.depth, f.camera).labels, segmenter.classes)
    if arguments.json:
        print(json.dumps(figures))
        return
    class_iou = figures.pop("class_iou")
    for name, percent in (figures | {f"  IoU of {name}": iou for name, iou in class_iou.items()}).items():
        print(f"{name:32}{percent:5.1f}")
