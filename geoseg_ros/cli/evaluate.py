"""Score a model on FOLDER/test."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL")
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("--json", action="store_true", help="print JSON, in percent")
    parser.add_argument("--confusion", metavar="CSV", type=Path, help="write pixels by true and predicted class")
    parser.add_argument("--worst", metavar="PNG", type=Path, help="write a sheet of the worst pictures")


def run(arguments: Namespace) -> None:
    from tqdm import tqdm

    from geoseg_ros.files import claim, write_text
    from geoseg_ros.labelled.folder import LabelledFolder
    from geoseg_ros.pictures import write_picture
    from geoseg_ros.segmentation.segmenter import Segmenter
    from geoseg_ros.threads import workers
    from geoseg_ros.training.review import Review
    from geoseg_ros.training.scoring import labeller, measures

    segmenter = Segmenter.load(arguments.model, workers())
    folder = LabelledFolder(arguments.folder)
    for path, suffixes in ((arguments.confusion, {".csv"}), (arguments.worst, {".png", ".jpg"})):
        if path:
            claim(path, lambda old, known=suffixes: old.suffix.lower() in known)  # type: ignore[misc]
    review = Review(segmenter.classes)
    label = labeller(segmenter)
    for sample in tqdm(folder.samples("test", segmenter.classes), disable=None, leave=False):
        review.add(sample, label(sample.frame))
    figures = measures(review.matrix, segmenter.classes)
    if arguments.confusion:
        write_text(arguments.confusion, review.confusion_csv())
    if arguments.worst:
        write_picture(arguments.worst, review.worst_sheet())
    if arguments.json:
        print(json.dumps(figures))
        return
    class_iou = figures.pop("class_iou")
    for name, percent in figures.items():
        print(f"{name:32}{percent:5.1f}")
    for index, (name, row) in enumerate(zip(segmenter.classes, review.matrix)):
        if name in class_iou:
            print(f"{f'  IoU of {name}':32}{class_iou[name]:5.1f}   accuracy {100 * row[index] / row.sum():5.1f}")
