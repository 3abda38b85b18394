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

from geoseg_ros.bags.topics import Topics
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.replay.run import Replay
from geoseg_ros.report.page import write_report
from geoseg_ros.report.slot_files import claim_folder, write_slots
from geoseg_ros.scoring.truth import Score, Truth
from geoseg_ros.threads import cores
from geoseg_ros.watch.faults import summary

Scores = dict[str, Score]


class Job(NamedTuple):
    bag: Path
    config: Config
    topics: Topics
    truth: Truth | None
    folder: Path


def replay_all(jobs: Sequence[Job]) -> Iterator[Scores]:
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


def _replay_in_worker(job: Job) -> Scores:
    return {} if _stop.is_set() else _replay(job, _stop)


def _replay(job: Job, stop: Event) -> Scores:
    """The last drive's results go into the job's folder, and those of earlier ones into folders in it."""
    cv2.setNumThreads(1)
    replay = Replay(job.bag, job.config, job.topics)
    simulated = bool(job.truth and job.truth.simulated)
    claim_folder(job.folder)
    job.folder.mkdir(parents=True, exist_ok=True)
    print(f"{replay.bag.path}: {replay.inputs}", flush=True)
    replay.run(stop=stop.is_set)
    for number, trip in enumerate(replay.trips, 1):
        folder = job.folder
        if number < len(replay.trips):
            claim_folder(folder := folder / f"drive_{number}")
        scores = trip.score(job.truth) if job.truth else {}
        write_slots(replay, trip, scores, folder)
        write_report(replay, trip, scores, simulated, folder / "report.html")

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
    lines += [f"{kind}{' (simulated)' * simulated}: {each}" for kind, each in scores.items()]
    print("\n".join([*lines, f"report: {folder / 'report.html'}"]), flush=True)
    return scores
