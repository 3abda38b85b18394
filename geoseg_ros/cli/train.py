"""Fit a model on FOLDER/train."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from geoseg_ros.cli import within


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("folder", metavar="FOLDER", type=Path)
    parser.add_argument("-o", "--output", metavar="MODEL", type=Path, required=True)
    first = parser.add_mutually_exclusive_group()
    first.add_argument(
        "--preset",
        choices=["realtime", "paper", "accurate"],
        default="realtime",
        help="JointBoost on cells or on pixels, or our network",
    )
    first.add_argument("--network", type=Path, help="your own ONNX network, to put the geodesic stage on")
    first.add_argument("--from", dest="start", metavar="MODEL", help="train this model's network further")
    parser.add_argument("--steps", type=within(int, 3, 10**6), help="of the network's training, or JointBoost's rounds")
    parser.add_argument(
        "--balance", type=within(float, 0, 1), help="in the result: 0 weighs all pixels alike, 1 all classes"
    )
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="a setting, such as cell=4")
    parser.add_argument("--seed", type=within(int, 0, 2**31), default=0)


def run(arguments: Namespace) -> None:
    import yaml

    from geoseg_ros.errors import InputError
    from geoseg_ros.files import claim
    from geoseg_ros.labelled.folder import LabelledFolder, Sample
    from geoseg_ros.segmentation.model import Model
    from geoseg_ros.training import fit
    from geoseg_ros.training.presets import PRESETS, REFIT

    if arguments.start and (arguments.set or arguments.balance is not None):
        raise InputError("--from keeps the model's settings and second stage, so it takes no --set or --balance")
    folder = LabelledFolder(arguments.folder)
    preset = PRESETS["accurate" if arguments.network else arguments.preset]
    changes = {key: yaml.safe_load(value) for key, _, value in (text.partition("=") for text in arguments.set)}
    preset = replace(preset, settings=preset.settings.replaced(**changes))
    if arguments.steps and preset.network:
        preset = replace(preset, network=replace(preset.network, steps=arguments.steps))
    elif arguments.steps:
        second = replace(preset.second, rounds=min(arguments.steps, preset.second.rounds))
        preset = replace(preset, first=replace(preset.first, rounds=arguments.steps), second=second)
    if arguments.balance is not None:
        preset = replace(preset, second=replace(preset.second, balance=arguments.balance))
    claim(arguments.output, Model.is_file)

    def samples(classes: tuple[str, ...]) -> list[Sample]:
        """No larger than training can use. A network also learns from enlarged parts."""
        pixels = preset.settings.pixels * (4 if preset.network or arguments.start else 1)
        return [sample.within(pixels) for sample in folder.samples("train", classes)]

    if arguments.start:
        start = Model.load(arguments.start)
        schedule = replace(REFIT, steps=arguments.steps or REFIT.steps)
        model = fit.refit(samples(start.classes), start, schedule, arguments.seed)
    elif arguments.network:
        network = arguments.network.read_bytes()
        model = fit.fit_on_network(samples(folder.classes), folder.classes, network, preset, arguments.seed)
    else:
        model = fit.fit(samples(folder.classes), folder.classes, preset, arguments.seed)
    model.save(arguments.output)
    print(f"wrote {arguments.output}")
