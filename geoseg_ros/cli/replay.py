"""Find the parking in recorded drives, and write slots and a report."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError

if TYPE_CHECKING:
    from geoseg_ros.replay.run import Replay
    from geoseg_ros.replay.truth import Score, Truth


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bags", metavar="BAG", type=Path, nargs="+")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="several bags get a folder each"
    )
    parser.add_argument("--truth", type=Path, nargs="+", default=[], help="a truth.json for each bag, to score against")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.replay.run import Replay
    from geoseg_ros.replay.truth import Score, Truth

    bags, (config, topics) = arguments.bags, bag_options(arguments)
    if len(arguments.truth) not in (0, len(bags)):
        raise InputError(f"give one truth file for each bag: there are {len(arguments.truth)} for {len(bags)}")
    truths = [Truth.load(path) for path in arguments.truth]
    totals: dict[str, Score] = {}
    for index, bag in enumerate(bags):
        name = bag.resolve().parent.name if bag.name == "bag" else bag.stem
        folder = arguments.output / f"{index + 1}_{name}" if len(bags) > 1 else arguments.output
        for kind, score in replay_into(folder, Replay(bag, config, topics), truths[index] if truths else None).items():
            totals[kind] = totals.get(kind, Score()) + score
    for kind, score in totals.items() if len(bags) > 1 else ():
        print(f"all bags{' (simulated)' * any(truth.simulated for truth in truths)}, {kind}: {score}")


def replay_into(folder: Path, replay: "Replay", truth: "Truth | None") -> dict[str, "Score"]:
    from geoseg_ros.replay.outputs import write_slots
    from geoseg_ros.replay.report import write_report

    folder.mkdir(parents=True, exist_ok=True)
    print(f"{replay.bag.path}: {replay.description}")
    replay.run()
    tracker, simulated = replay.tracker, bool(truth and truth.simulated)
    scores = replay.score(truth) if truth else {}
    write_slots(replay, scores, folder)
    write_report(replay, scores, simulated, folder / "report.html")

    if not replay.bag.complete:
        print("warning: the bag was cut short; the results end at the cut", file=sys.stderr)
    for problem, times in replay.problems.most_common(5):
        print(f"warning: {problem} ({times}x)", file=sys.stderr)
    print(f"{tracker.free_count} free spaces, {tracker.parked_count} parked vehicles on the {tracker.side}")
    for kind, each in scores.items():
        print(f"{kind}{' (simulated)' * simulated}: {each}")
    print(f"report: {folder / 'report.html'}")
    return scores
