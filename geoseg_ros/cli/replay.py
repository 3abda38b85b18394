"""Find the parking in recorded drives, and write slots and a report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bags", metavar="BAG", type=Path, nargs="+")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="several bags get a folder each"
    )
    parser.add_argument("--truth", type=Path, nargs="+", default=[], help="a truth.json for each bag, to score against")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.cli.batch import Job, replay_all
    from geoseg_ros.scoring.truth import Score, Truth

    bags = arguments.bags
    config, topics = bag_options(arguments)
    if len(arguments.truth) not in (0, len(bags)):
        raise InputError(f"give one truth file for each bag: there are {len(arguments.truth)} for {len(bags)}")
    truths = [Truth.load(path) for path in arguments.truth]
    jobs = []
    for index, bag in enumerate(bags):
        name = bag.resolve().parent.name if bag.name == "bag" else bag.stem
        folder = arguments.output / f"{index + 1}_{name}" if len(bags) > 1 else arguments.output
        if (folder / "slots.json").resolve() in [path.resolve() for path in arguments.truth]:
            raise InputError(f"the results would overwrite the truth file {folder / 'slots.json'}")
        jobs.append(Job(bag, config, topics, truths[index] if truths else None, folder))
    totals: dict[str, Score] = {}
    for scores in replay_all(jobs):
        totals |= {kind: totals.get(kind, Score()) + score for kind, score in scores.items()}
    for kind, score in totals.items() if len(bags) > 1 else ():
        print(f"all bags{' (simulated)' * any(truth.simulated for truth in truths)}, {kind}: {score}")
