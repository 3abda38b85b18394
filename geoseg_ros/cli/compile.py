"""Compile the nodes' kernels now, so that their first start is quick."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", default="parking", help="a model file or name (default: parking)")


def run(arguments: Namespace) -> None:
    from geoseg_ros.parking import tracker
    from geoseg_ros.segmentation.segmenter import Segmenter
    from geoseg_ros.stereo import fusion
    from geoseg_ros.watch import watchman

    Segmenter.load(arguments.model).warm_up()
    tracker.warm_up()
    fusion.warm_up()
    watchman.warm_up()
