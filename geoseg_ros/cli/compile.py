"""Compile the nodes' kernels now, so that their first start is quick."""

from argparse import ArgumentParser, Namespace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--model", default="parking", help="a model file or name (default: parking)")


def run(arguments: Namespace) -> None:
    from geoseg_ros.parking.tracker import warm_up
    from geoseg_ros.segmentation.segmenter import Segmenter

    Segmenter.load(arguments.model).warm_up()
    warm_up()
