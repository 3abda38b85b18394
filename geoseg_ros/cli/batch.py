"""Replaying bags into folders, several at once. Ctrl-C ends each early, and its results so far are written."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.synchronize import Event
from pathlib import Path
from typing import NamedTuple

import cv2

from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.replay.cameras import replays
from geoseg_ros.replay.run import Replay
from geoseg_ros.report.district import Survey
from geoseg_ros.report.kerb import Kerb
from geoseg_ros.report.page import write_report
from geoseg_ros.report.slot_files import claim_folder, clear_folder, write_slots
from geoseg_ros.scoring.truth import Score, Truth
from geoseg_ros.threads import cores
from geoseg_ros.watch.faults import summary


class Result(NamedTuple):
    """Of one camera in one bag."""

    scores: dict[str, Score]
    surveys: list[Survey]


class Job(NamedTuple):
    bag: Path
    configs: dict[str, Config]  # by namespace
    topics: Topics
    truth: Truth | None
    folder: Path


def replay_all(jobs: Sequence[Job]) -> Iterator[list[Result]]:
    """A bag that cannot be used costs the others nothing: its error comes after them."""
    context = multiprocessing.get_context("spawn")
    stop = context.Event()
    errors = []
    handlers = {number: signal.signal(number, lambda *_: stop.set()) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        if len(jobs) == 1:
            yield _replay(jobs[0], stop)
            return
        with ProcessPoolExecutor(min(cores(), len(jobs)), context, _start_worker, (stop,)) as pool:
            for job, future in [(job, pool.submit(_replay_in_worker, job)) for job in jobs]:
                try:
                    yield future.result()
                except (InputError, OSError) as error:
                    errors.append(f"{job.bag}: {error}")
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    if errors:
        raise InputError("; ".join(errors))


_stop: Event  # a worker's


def _start_worker(stop: Event) -> None:
    global _stop
    _stop = stop
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _replay_in_worker(job: Job) -> list[Result]:
    return [] if _stop.is_set() else _replay(job, _stop)


def _replay(job: Job, stop: Event) -> list[Result]:
    """A bag with a camera for each side gets a folder for each."""
    cv2.setNumThreads(1)
    cameras = replays(Bag(job.bag), job.configs, job.topics)
    if len(cameras) > 1 and job.truth and not job.truth.has_sides:
        raise InputError("for two cameras, the truth must list its places, each with its `side`; or give --side")
    for side in cameras:
        claim_folder(job.folder / side)
        (job.folder / side).mkdir(parents=True, exist_ok=True)
    return [_replay_camera(replay, job.truth, job.folder / side, stop) for side, replay in cameras.items()]


def _replay_camera(replay: Replay, truth: Truth | None, home: Path, stop: Event) -> Result:
    """The last drive's results go into `home`, and those of earlier ones into folders in it."""
    print(f"{replay.bag.path}: {replay.inputs}", flush=True)
    replay.run(stop=stop.is_set)
    folders = [*(home / f"drive_{number}" for number in range(1, len(replay.trips))), home]
    surveys = []
    for folder, trip in zip(folders, replay.trips):
        if folder != home:
            claim_folder(folder)
        scores = trip.score(truth) if truth else {}
        kerb = Kerb(trip)
        write_slots(replay, kerb, scores, folder)
        write_report(replay, kerb, truth, scores, folder / "report.html")
        surveys.append(Survey.of(str(replay.bag.path), kerb))
    for folder in set(home.glob("drive_*")) - set(folders):
        if folder.name.removeprefix("drive_").isdecimal():
            clear_folder(folder)

    warnings = [f"{problem} ({times}x)" for problem, times in replay.problems.most_common(5)]
    warnings += summary([fault for each in replay.trips for fault in each.faults])
    if not replay.complete:
        warnings.insert(0, f"the {'replay' if replay.stopped else 'bag'} was cut short; the results end at the cut")
    print("".join(f"warning: {replay.bag.path}: {warning}\n" for warning in warnings), end="", file=sys.stderr)
    tracker = trip.tracker
    lines = [f"{tracker.free_count} free spaces, {tracker.parked_count} parked vehicles on the {tracker.side}"]
    if empty := sum(slot.capacity for slot in tracker.unconfirmed):
        counted = "counted" if tracker.settings.count_unconfirmed else "not counted"
        lines.append(f"unconfirmed: room for {empty} at kerbs with no sign that anyone parks there ({counted})")
    lines.append(f"{kerb.surveyed:.0f} m of kerb surveyed, {kerb.unseen:.0f} m passed unseen")
    lines += [f"{kind}{' (simulated)' * bool(truth and truth.simulated)}: {each}" for kind, each in scores.items()]
    print("\n".join([*lines, f"report: {home / 'report.html'}"]), flush=True)
    return Result(scores, surveys)
