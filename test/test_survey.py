"""A place is one place, however often we pass it. The streets are simulated, and the labels perfect."""

import json
import math
import resource
import time

import numpy as np
import pytest

from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.parking.view import View
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.layout import Layout
from geoseg_ros.simulation.street import Street
from geoseg_ros.simulation.trial import track_drive
from geoseg_ros.survey.slot_log import SlotLog

LAP = 400.0
ROW = "c.c.c_c.c__c.c.c.c_c"  # cars, and gaps of no space and of one


def street_of(pattern, seed=0):
    street = Street(np.random.default_rng(seed))
    for piece in pattern.replace("__", "2"):
        street.vehicle(length=4.4) if piece == "c" else street.gap({".": 1.2 + seed, "_": 7.5, "2": 14}[piece])
    return street


def filmed(street):
    """The way to each view, and the view."""
    drive = Drive(street, Conditions(seed=2, rate=6, dropped=0, unsteadiness=0), [(street.length + 8, 8, 0)])
    shots = ((drive.reckoned(t).x, drive.shot(t, picture=False)) for t in drive.frame_times)
    return [(way, View(shot.labels, shot.depth, drive.camera)) for way, shot in shots]


@pytest.fixture(scope="module")
def film():
    return filmed(street_of(ROW))


def drive_past(tracker, film, start, paused=(0, 0), scale=1.0):
    for way, view in film:
        if not paused[0] < way < paused[1]:
            tracker.update(view, start @ Pose(scale * way), tracker.ledger.way)
    return start @ Pose(scale * film[-1][0])


def drive_blind(tracker, film, start, metres, turn=0.0):
    """On with a camera that shows nothing."""
    blank = View(np.full((8, 8), 255, np.uint8), None, film[0][1].camera)
    for share in np.linspace(0, 1, round(metres / 2) + 1)[1:]:
        tracker.update(blank, pose := start @ Pose.on_arc(share * metres, 0, share * turn), tracker.ledger.way)
    return pose


def lap(tracker, film, start, drift=(0, 0, 0), **how):
    """An oval of 400 m with the filmed street as one straight. Gives the next lap's start."""
    straight = film[-1][0]
    pose = drive_past(tracker, film, start, **how)
    for metres, turn in ((LAP / 2 - straight, math.pi), (straight, 0), (LAP / 2 - straight, math.pi)):
        pose = drive_blind(tracker, film, pose, metres, turn)
    return start @ Pose(*drift)


def counts(tracker):
    assert tracker.parked_count == sum(not slot.free for slot in tracker.slots)
    assert tracker.free_count == sum(slot.capacity for slot in tracker.slots)
    return tracker.parked_count, tracker.free_count


@pytest.mark.parametrize("drift", [(0, 0, 0), (2, -1, 0.01), (-7, 6, 0.06), (9, -8, -0.08)])
@pytest.mark.parametrize("paused", [(0, 0), (30, 58)])
def test_later_laps_give_one_laps_counts(film, drift, paused):
    tracker = ParkingTracker(Config())
    start = lap(tracker, film, Pose(), drift)
    first = {slot.id for slot in tracker.slots}
    assert counts(tracker) == (10, 4)
    start = lap(tracker, film, start, drift, paused=paused)
    assert counts(tracker) in [(10, 4), *[(10, 3)] * any(paused)]  # the pause cuts a stretch
    assert bool(first & {slot.id for slot in tracker.slots}) == any(paused)


def test_the_counts_hold_all_through_a_second_lap(film):
    tracker = ParkingTracker(Config())
    start = lap(tracker, film, Pose(), (2, 1, 0.01))
    for frame in film:
        drive_past(tracker, [frame], start)
        assert 9 <= tracker.parked_count <= 11
        assert 2 <= tracker.free_count <= 4


@pytest.mark.parametrize("resumes", [0, 30])
def test_a_lap_that_the_camera_missed_ends_in_a_new_pass(film, resumes):
    tracker = ParkingTracker(Config())
    drive_past(tracker, film, Pose())
    first = {slot.id for slot in tracker.slots}
    drive_past(tracker, film, Pose(1, 1), paused=(-1, resumes))
    assert counts(tracker) == (10, 4)
    assert len(first & {slot.id for slot in tracker.slots}) <= resumes / 6


def test_a_space_that_was_taken_meanwhile_is_gone(film):
    tracker = ParkingTracker(Config())
    drive_past(tracker, filmed(street_of("c.c.c" + ".c" * 13)), lap(tracker, film, Pose(), (1, 1, 0)))
    assert counts(tracker) == (16, 0)


@pytest.mark.parametrize("radius", [1.5, 5])
def test_a_u_turn_gives_both_kerbs(radius):
    there = [Pose(x, -radius) for x in range(0, 42, 2)]
    turn = [Pose(42 + radius * math.sin(a), -radius * math.cos(a), a) for a in np.linspace(0, math.pi, 9)]
    path = [*there, *turn, *(Pose(x, radius, math.pi) for x, *_ in reversed(there))]
    cars = [(x, side * (radius + 2.9), 0) for x in (4, 9.6, 22, 27.6, 33.2, 38.8) for side in (1, -1)]
    layout = Layout(
        path=[(0.5 * step, *pose) for step, pose in enumerate(path)],
        road=[[[(-30, -radius - 4), (80, -radius - 4), (80, radius + 4), (-30, radius + 4)]]],
        lane_lines=[],
        objects=[{"kind": "car", "size": (4.4, 1.8, 1.5), "pose": pose} for pose in cars],
        truth={"parked": [], "free": [], "maybe_parked": [], "maybe_free": []},
    )
    slots = track_drive(Drive(layout, Conditions(seed=1, rate=6)), Config()).slots
    for kerb in ([slot for slot in slots if (slot.pose.y > radius) == is_far] for is_far in (False, True)):
        assert [slot.capacity for slot in sorted(kerb, key=lambda slot: slot.pose.x)][:7] == [0, 0, 1, 0, 0, 0, 0]


@pytest.mark.parametrize("aside", [16, -16])
def test_the_next_street_is_another_place(film, aside):
    tracker = ParkingTracker(Config())
    drive_past(tracker, film, Pose())
    drive_past(tracker, film, Pose(0, aside))
    assert counts(tracker) == (20, 8)


def test_a_slot_has_the_time_at_which_we_passed_it(film):
    tracker = ParkingTracker(Config())
    for way, view in film:
        tracker.update(view, Pose(way), 100 + way / 8)
    assert [slot.time for slot in tracker.slots] == pytest.approx([100 + s.pose.x / 8 for s in tracker.slots], abs=0.25)


def ids_in(path):
    return [json.loads(line)["id"] for line in path.read_text().splitlines() if line.endswith("}")]


def test_the_slot_log_goes_on_after_a_torn_line_and_spares_other_files(tmp_path):
    for number in (1, 2):
        (log := SlotLog(path := tmp_path / "slots.jsonl")).append([{"kind": "free", "id": number}] * 2)
        log.close()
        path.write_bytes(path.read_bytes()[:-9])
    assert ids_in(path) == [1, 2]
    path.write_text('{"format": 1, "frame_id": "odom"}')
    with pytest.raises(InputError, match="something else"):
        SlotLog(path)


def test_slots_that_a_full_disk_refuses_are_written_later_and_whole(tmp_path):
    log, limits = SlotLog(path := tmp_path / "slots.jsonl"), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        log.append({"kind": "free", "id": number} for number in range(5))
        deadline = time.monotonic() + 10
        while not log.failure and time.monotonic() < deadline:
            time.sleep(0.01)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (ids_in(path), path.read_text()[-1], len(log.waiting)) == ([0, 1], "\n", 3)
    log.append([{"kind": "free", "id": 5}])
    log.close()
    assert (ids_in(path), len(path.read_text().splitlines()), log.failure) == (list(range(6)), 6, None)
