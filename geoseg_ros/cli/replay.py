"""Find the parking in recorded drives, and write slots and a report."""

import re
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from geoseg_ros.cli.options import add_bag_options, bag_options
from geoseg_ros.errors import InputError

if TYPE_CHECKING:
    from geoseg_ros.report.district import Survey


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bags", metavar="BAG", type=Path, nargs="+")
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="several bags get a folder each"
    )
    parser.add_argument("--truth", type=Path, nargs="+", default=[], help="a truth.json for each bag, to score against")
    add_bag_options(parser)


def run(arguments: Namespace) -> None:
    from geoseg_ros.cli.batch import Job, replay_all
    from geoseg_ros.report import district
    from geoseg_ros.report.slot_files import claim_folder
    from geoseg_ros.scoring.truth import Score, Truth

    bags = arguments.bags
    options = {
        name: bag_options(Namespace(**vars(arguments) | {"namespace": name})) for name in arguments.namespace.split(",")
    }
    configs = {name: config for name, (config, _) in options.items()}
    _, topics = next(iter(options.values()))
    if len(arguments.truth) not in (0, len(bags)):
        raise InputError(f"give one truth file for each bag: there are {len(arguments.truth)} for {len(bags)}")
    truths = [Truth.load(path) for path in arguments.truth]
    jobs = []
    for index, bag in enumerate(bags):
        name = bag.resolve().parent.name if bag.name == "bag" else bag.stem
        folder = arguments.output / f"{index + 1}_{name}" if len(bags) > 1 else arguments.output
        for path in arguments.truth:
            if path.resolve().name == "slots.json" and _is_replays_own(path.resolve().parent, folder.resolve()):
                raise InputError(f"the results would overwrite the truth file {path}")
        jobs.append(Job(bag, configs, topics, truths[index] if truths else None, folder))
    if len(bags) > 1:
        claim_folder(arguments.output, district.FILES)
    results = [result for results in replay_all(jobs) for result in results]
    if len(results) < 2:
        return
    heading = "all bags" if len(bags) > 1 else "both sides"
    _sum_up([survey for result in results for survey in result.surveys], heading, arguments.output)
    for kind in dict.fromkeys(kind for result in results for kind in result.scores):
        score = sum((result.scores.get(kind, Score()) for result in results), Score())
        print(f"{heading}{' (simulated)' * any(truth.simulated for truth in truths)}, {kind}: {score}")


def _is_replays_own(folder: Path, home: Path) -> bool:
    return folder.is_relative_to(home) and bool(
        re.fullmatch(r"\.|(left|right)?/?(drive_\d+)?", str(folder.relative_to(home)))
    )


def _sum_up(surveys: "list[Survey]", heading: str, folder: Path) -> None:
    """Each place counts once where the surveys share a frame: the globe, or one drive's odometry."""
    from geoseg_ros.report.district import FILES, District
    from geoseg_ros.report.slot_files import claim_folder, clear_folder

    fixed = [survey for survey in surveys if survey.globe.origin is not None]
    apart = [survey for survey in surveys if survey.globe.origin is None]
    parts = [survey.totals for survey in apart]
    remark = f" (a place that was passed again counts again in the {len(apart)} with no GNSS)" * bool(apart)
    if heading == "both sides" and len(apart) == len(surveys) == 2:
        parts, remark = [District(apart, None).totals], ""
    clear_folder(folder, FILES)
    if fixed:
        claim_folder(folder, FILES)
        (district := District(fixed, fixed[0].globe.origin)).write(folder)
        parts.append(district.totals)
        print(f"map: {folder / 'map.geojson'}")
    free, parked, surveyed, unseen = (sum(part[key] for part in parts) for key in parts[0])
    print(
        f"{heading}: {free} free spaces, {parked} parked vehicles, "
        f"{surveyed:.0f} m of kerb surveyed, {unseen:.0f} m passed unseen{remark}"
    )
