"""List what changed between two replays."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("before", metavar="A", type=Path, help="a replay's folder, or its slots.json")
    parser.add_argument(
        "after", metavar="B", type=Path, help="another of the same bag, or with GNSS of the same street"
    )


def run(arguments: Namespace) -> None:
    from geoseg_ros.scoring.changes import Run, changes

    print("\n".join(changes(Run.load(arguments.before), Run.load(arguments.after))) or "nothing changed")
