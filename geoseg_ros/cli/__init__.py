"""The `geoseg` command. Each module adds its arguments, and imports what it needs only when it runs."""

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib import import_module

from geoseg_ros import environment
from geoseg_ros.errors import InputError

COMMANDS = (
    "replay",
    "compare",
    "check",
    "calibrate",
    "segment",
    "adapt",
    "train",
    "evaluate",
    "frames",
    "simulate",
    "trial",
    "play",
    "demo",
    "plan",
    "compile",
)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="geoseg", description="Kerb-side parking detection from a vehicle's camera.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    environment.prepare()
    try:
        arguments.run(arguments)
    except (InputError, OSError) as error:
        print(f"geoseg: error: {error}", file=sys.stderr)
        return 1
    except ModuleNotFoundError as error:
        extra = "superpixels" if error.name == "skimage" else "network"
        cure = (
            "source ROS 2, or run `make setup`"
            if error.name == "rclpy"
            else f"pip install the package's [{extra}] extra"
        )
        print(f"geoseg: error: this command needs {error.name}: {cure}", file=sys.stderr)
        return 1
    except (KeyboardInterrupt, SystemError) as error:
        if not _is_interrupt(error):
            raise
        return 130
    return 0


def _is_interrupt(error: BaseException | None) -> bool:
    """Ctrl-C just as a kernel returns arrives wrapped in SystemErrors."""
    return isinstance(error, KeyboardInterrupt) or (isinstance(error, SystemError) and _is_interrupt(error.__cause__))


def within(kind: type[float], low: float, high: float) -> Callable[[str], float]:
    """An argument type for a number with limits."""

    def number(text: str) -> float:
        if not low <= (value := kind(text)) <= high:
            raise argparse.ArgumentTypeError(f"must be from {low:g} to {high:g}")
        return value

    return number
