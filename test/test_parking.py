"""Simulated streets from perfect labels: every vehicle and space, with lengths within 0.35 m."""

import subprocess
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from geoseg_ros.classes import HORIZONTAL, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.config import Config
from geoseg_ros.geometry.camera import Camera, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.parking.evidence import BELIEF, EvidenceGrid
from geoseg_ros.parking.sections import State
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.parking.view import View
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.street import Street
from geoseg_ros.simulation.trial import score_drive, track_drive

with_and_without_depth = pytest.mark.parametrize("depth_source", ["auto", "none"])


def street(**kinds):
    return Street(np.random.default_rng(3), **kinds)


def row(**kinds):
    return street(**kinds).vehicle().gap(1.5).vehicle().gap(7.5).vehicle().gap(5.5).vehicle().gap(13).vehicle()


def driven(street, speed=8.0, legs=(), **conditions):
    conditions = Conditions(**{"seed": 2, "rate": 12, "dropped": 0} | conditions)
    return Drive(street, conditions, [*legs, (street.length + 8, speed, 0)])


def check(drive, parked, free, tolerance=0.35, **settings):
    tracker = track_drive(drive, Config(**settings))
    assert (tracker.parked_count, tracker.free_count) == (parked, free)
    for score in score_drive(drive, tracker).values():
        assert (score.found, score.false) == (score.true, 0)
        assert np.abs(score.length_errors).max(initial=0) <= tolerance
    return tracker


def relabelled(drive, change):
    shoot = drive.shot
    drive.shot = lambda time, picture: (shot := shoot(time, picture))._replace(labels=change(shot.labels))
    return drive


def with_a_space(street):
    """So that a test of nothing false has something true to find."""
    return street.vehicle().gap(7).vehicle()


def last_space(tracker):
    """Checks that the only free slot is the one of `with_a_space`."""
    (space,) = (slot for slot in tracker.slots if slot.free)
    assert (space.capacity, space.length) == (1, pytest.approx(7, abs=0.6))
    assert sum(slot.pose.x > space.pose.x for slot in tracker.slots) == 1


CASES = {
    "a row": (row, 5, 3),
    "a van and a truck are one each": (lambda: street().vehicle("van").gap(1).vehicle("truck").gap(7).vehicle(), 3, 1),
    "on the pavement": (lambda: street().vehicle(on_pavement=0.5).gap(2, 0.5).vehicle(on_pavement=1), 2, 0),
    **{
        f"a {kind} splits a gap": (lambda kind=kind: street().vehicle().gap(4).obstacle(kind).gap(7).vehicle(), 2, 1)
        for kind in ("bin", "pole", "person", "bicycle")
    },
    "a side street": (lambda: street().vehicle().gap(2).side_street(9).gap(7).vehicle(), 2, 1),
    "a junction with round corners": (
        lambda: with_a_space(street().no_parking(4).side_street(8, 4).no_parking(4)),
        2,
        1,
    ),
    "a driveway splits a gap": (lambda: street().vehicle().gap(4).side_street(3).gap(4).vehicle(), 2, 0),
    "an empty next lane": (lambda: street().vehicle().no_parking(4).next_lane(30).no_parking(4), 1, 0),
    **{
        f"a vehicle at {pace} times our speed": (
            lambda pace=pace: with_a_space(street().next_lane(45, pace).no_parking(12)),
            2,
            1,
        )
        for pace in (-1, 1, 1.5, 2)
    },
    "a bus is one vehicle": (lambda: street().vehicle().gap(1).vehicle("bus", length=12).gap(7).vehicle(), 3, 1),
    "a long gap on a tight bend": (lambda: street(curvature=1 / 30).vehicle().gap(13).vehicle(), 2, 2),
    "a row seven metres out": (lambda: street().move_out(5.6).vehicle().gap(1).vehicle().gap(8).vehicle(), 3, 1),
    "a row as we change lanes": (lambda: street().vehicle().move_out(3).gap(8).vehicle().gap(13).vehicle(), 3, 3),
    "a recess with no vehicle": (lambda: street().recess(14), 0, 2),
    "a flush kerb": (lambda: street().flush_kerb(30).vehicle().gap(8).vehicle(), 2, 1),
    "a hatched zone with bollards": (lambda: street().vehicle().hatched(13).vehicle().gap(7).vehicle(), 3, 1),
    "a bend towards the kerb": (lambda: row(curvature=1 / 50), 5, 3),
    "a bend away from it": (lambda: row(curvature=-1 / 50), 5, 3),
}


@with_and_without_depth
@pytest.mark.parametrize("case", CASES)
def test_streets(case, depth_source):
    build, parked, free = CASES[case]
    check(driven(build()), parked, free, depth_source=depth_source)


@with_and_without_depth
@pytest.mark.parametrize("seed", range(4))
def test_cars_half_a_metre_apart_at_50_km_h_and_12_frames_a_second(seed, depth_source):
    cars = Street(np.random.default_rng(seed)).vehicle(length=3.7).gap(0.5).vehicle(length=3.7).gap(0.5).vehicle()
    check(driven(cars, 50 / 3.6, seed=seed), 3, 0, depth_source=depth_source)


def test_a_row_with_no_visible_gaps_is_split_by_length():
    cars = street()
    for _ in range(4):
        cars.vehicle(length=4.7)
    check(driven(cars), 4, 0, tolerance=0.6)


@with_and_without_depth
@pytest.mark.parametrize("lane", [(3.0, None), (2.7, "oncoming"), (1.6, None)], ids=["lane", "oncoming", "cycle lane"])
def test_an_empty_lane_is_unconfirmed_and_counts_only_on_request(lane, depth_source):
    drive = driven(with_a_space(street().lane(60, *lane)))
    last_space(tracker := track_drive(drive, Config(depth_source=depth_source)))
    empty = sum(slot.capacity for slot in tracker.unconfirmed)
    assert empty >= 6 or lane[1]
    tracker.retune(Config(count_unconfirmed=True))
    assert tracker.free_count == 1 + empty == sum(slot.capacity for slot in tracker.slots)


@pytest.mark.parametrize(("depth_source", "tolerance"), [("auto", 0.35), ("none", 1.2)])
def test_a_row_behind_oncoming_traffic(depth_source, tolerance):
    cars = street().move_out(3.5).traffic("oncoming", 45).vehicle().gap(8).vehicle().gap(8).vehicle().no_parking(14)
    check(driven(cars), 3, 2, tolerance, depth_source=depth_source)


@pytest.mark.parametrize(
    ("kind", "length", "metres", "free"),
    [("van", 6, 20, 3), ("car", 4.5, 45, 0), ("truck", 7.5, 20, 0), ("bus", 12, 20, 0)],
    ids=["short", "goes on", "lorry", "bus stop"],
)
def test_one_vehicle_confirms_only_a_stretch_that_soon_ends(kind, length, metres, free):
    tracker = track_drive(driven(street().vehicle(kind, length=length).gap(metres).side_street(8)), Config())
    assert tracker.free_count == free
    assert tracker.free_count + sum(slot.capacity for slot in tracker.unconfirmed) == metres // 6


def test_a_far_row_is_found_with_depth_from_motion(segmenter):
    cars = street().move_out(2.8).vehicle().gap(1.2).vehicle().gap(1.2).vehicle().gap(8.5).vehicle()
    drive = driven(cars, mount="small-fisheye", seed=301, rate=15)
    scores = score_drive(drive, track_drive(drive, Config(), segmenter))
    assert [(score.found, score.false) for score in scores.values()] == [(4, 0), (1, 0)]


def test_depth_that_is_too_far_in_oblique_views_loses_no_car():
    """It must not pass for a view through the car, nor for its trail."""
    drive = driven(street().move_out(2.8).vehicle().gap(1.2).vehicle().gap(1.2).vehicle())
    shoot, stretch = drive.shot, 1 + 0.3 * np.linspace(-1, 1, 320, dtype=np.float32) ** 2
    drive.shot = lambda time, picture: (shot := shoot(time, picture))._replace(depth=shot.depth * stretch)
    assert track_drive(drive, Config()).parked_count == 3


def test_a_vehicle_further_on_confirms_a_stretch_later():
    drive = driven(street().vehicle().gap(92).vehicle(), 12)
    seen = [(tracker.free_count, len(tracker.unconfirmed)) for tracker in updates(drive, True)]
    assert seen[len(seen) * 3 // 4][0] == 0
    assert seen[len(seen) * 3 // 4][1] > 0
    assert seen[-1] == (15, 0)


@pytest.mark.parametrize("traffic", ["oncoming", "creeping", "pacing"])
def test_traffic_beside_us_is_not_parked(traffic):
    last_space(tracker := track_drive(driven(with_a_space(street().lane(70, 3.3, traffic)), 4), Config()))
    assert tracker.parked_count == 2


@pytest.mark.parametrize(
    ("case", "depth_source"), [("creeping", "auto"), ("half our speed", "auto"), ("half our speed", "none")]
)
def test_traffic_that_may_pass_for_parked_makes_no_space(case, depth_source):
    """It takes depth, and an eighth of our speed, to see a vehicle move."""
    lane = street().lane(70, 3.3, case) if case == "creeping" else street().next_lane(45, 0.5).no_parking(12)
    last_space(tracker := track_drive(driven(with_a_space(lane)), Config(depth_source=depth_source)))
    assert tracker.parked_count == 2 or case == "creeping" or depth_source == "none"


def test_a_kerb_that_every_third_view_calls_road_is_a_driveway():
    drive = driven(street().vehicle().gap(8).vehicle().gap(8).vehicle())
    first, second = (place["x"] for place in drive.truth()["free"])
    tracker = ParkingTracker(Config())
    for index, time in enumerate(drive.frame_times):
        shot = drive.shot(time, picture=False)
        dropped = (shot.labels == HORIZONTAL) & (index % 3 == 0) & (drive.reckoned(time).x > (first + second) / 2)
        tracker.update(
            View(np.where(dropped, np.uint8(ROAD), shot.labels), shot.depth, drive.camera), drive.reckoned(time)
        )
    assert [slot.pose.x for slot in tracker.slots if slot.free] == pytest.approx([first], abs=0.5)


def test_vehicles_that_creep_too_slowly_to_be_traffic_are_no_sign_of_parking():
    rng = np.random.default_rng(700)
    road = Street(rng, winding=1 / 60).vehicle().gap(7.5).vehicle().no_parking(8)
    drive = Drive(road.lane(90, rng.uniform(2.6, 3.8), "creeping").no_parking(8), Conditions(700, "right"))
    scores = score_drive(drive, track_drive(drive, Config()))
    assert scores["parked"].false > 0, "the case has become too easy"
    assert (scores["free"].found, scores["free"].false) == (1, 0)


@pytest.mark.parametrize("curvature", [1 / 30, -1 / 30])
def test_a_long_stretch_on_a_bend_follows_its_kerb(curvature):
    drive = driven(street(curvature=curvature).vehicle().gap(45).vehicle())
    spaces = [slot for slot in track_drive(drive, Config()).slots if slot.free]
    assert sum(slot.capacity for slot in spaces) == 7
    for corner in np.vstack([slot.corners() for slot in spaces]):
        assert 1.2 < np.hypot(*(drive.odometry[:, :2] - corner).T).min() < 5


@with_and_without_depth
def test_pavement_labelled_as_road_hides_no_car(depth_source):
    drive = relabelled(driven(row()), lambda labels: np.where(labels == HORIZONTAL, np.uint8(ROAD), labels))
    scores = score_drive(drive, track_drive(drive, Config(depth_source=depth_source)))
    assert (scores["parked"].found, scores["parked"].false, scores["free"].false) == (5, 0, 0)


@with_and_without_depth
@pytest.mark.parametrize("seed", [2, 3])
def test_a_narrow_roof_camera_at_two_frames_a_second(seed, depth_source):
    cars = street().move_out(1.5).vehicle().gap(1.5).vehicle().gap(9).vehicle().gap(15).vehicle()
    check(driven(cars, 5, mount="roof", rate=2, seed=seed), 4, 3, tolerance=2, depth_source=depth_source)


def test_a_long_free_stretch_loses_no_space():
    check(driven(street().vehicle().gap(153).vehicle(), 13), 2, 25, tolerance=0.3 + 0.005 * 153)


def test_the_side_follows_the_mount():
    drive, tracker = driven(row(), side="left"), ParkingTracker(Config())
    tracker.update(View(drive.shot(0).labels, None, drive.camera), Pose())
    assert tracker.side == "left"
    check(drive, 5, 3)


@pytest.mark.parametrize(("angle", "told"), [(90, 0), (90, 90), (60, 60), (120, 120)])
def test_bays(angle, told):
    bays = street(bay_angle=angle).gap(1.5)
    for empty in (0, 1, 0, 2):
        bays.vehicle().gap(0.8 + empty * bays.space_length)
    check(driven(bays.vehicle().gap(1.5), 5), 5, 3, tolerance=0.5, bay_angle=told)


@pytest.mark.parametrize("angle", [30, 150])
def test_no_slanted_bay_has_its_mouth_in_a_driveway(angle):
    bays = street(bay_angle=angle)
    short = bays.space_length - 0.6
    bays.gap(2).vehicle().gap(short).side_street(5).gap(short).vehicle().gap(2)
    check(driven(bays), 2, 0, tolerance=0.6, bay_angle=angle)


@pytest.mark.parametrize(
    ("angle", "pace", "depth_source", "seed"),
    [(0, -1, "none", 3), (0, 0.5, "auto", 3), (0, 2, "none", 7), (45, None, "auto", 3), (90, -1, "none", 5)],
)
def test_the_narrowest_lane_is_no_space_even_with_a_vehicle_in_it(angle, pace, depth_source, seed):
    lane = Street(np.random.default_rng(seed), angle).no_parking(4).next_lane(40, pace, wider=1.2).no_parking(4)
    lane.no_parking(4).gap(2).vehicle().gap(lane.space_length + 1.5).vehicle().gap(2)
    drive = driven(lane, seed=seed)
    spaces = score_drive(drive, track_drive(drive, Config(bay_angle=angle, depth_source=depth_source)))["free"]
    assert (spaces.found, spaces.false) == (1, 0)


@with_and_without_depth
def test_a_wide_stretch_counts_beside_a_vehicle_at_its_kerb(depth_source):
    alone, beside = street().no_parking(4).gap(13).no_parking(4), street().vehicle().gap(40).no_parking(4)
    config = Config(lane_reach=2.1, depth_source=depth_source)
    assert [track_drive(driven(each), config).free_count for each in (alone, beside)] == [0, 6]


@with_and_without_depth
@pytest.mark.parametrize(
    "legs", [[(7, 8, 5)], [(22, 8, 0.5), (4, 3, 0.5)], [(48, 8, 0.5), (-4, 5, 0.5)]], ids=["stop", "reverse", "far"]
)
def test_stopping_and_reversing_count_nothing_twice(legs, depth_source):
    check(driven(row(), legs=legs), 5, 3, depth_source=depth_source)


@pytest.mark.parametrize("seed", range(3))
def test_a_wild_path_harms_nothing_that_follows(seed):
    """Turns on the spot make sections cross, and give them no width."""
    rng = np.random.default_rng(seed)
    drive, tracker = driven(row()), ParkingTracker(Config(section_width=rng.choice([0.1, 0.2, 1.0])))
    pose = Pose(0, 300)
    for time in rng.choice(drive.frame_times, 40):
        shot = drive.shot(time, picture=False)
        pose @= Pose(rng.choice([-0.3, 0.21, 0.3, 3.0]), rng.normal(0, 0.1), rng.uniform(-0.9, 0.9))
        tracker.update(View(shot.labels, shot.depth, drive.camera), pose)
    tracker.interrupt()
    for time in drive.frame_times:
        shot = drive.shot(time, picture=False)
        tracker.update(View(shot.labels, shot.depth, drive.camera), drive.reckoned(time))
    assert all(np.isfinite([*slot.pose, slot.length]).all() for slot in tracker.slots)
    assert sum(not slot.free for slot in tracker.slots if slot.pose.y < 100) == 5


def test_a_street_driven_only_in_reverse():
    drive = driven(row(), 4)
    drive.odometry, drive.times, shoot = drive.odometry[::-1], drive.times, drive.shot
    drive.shot = lambda time, picture: shoot(drive.times[-1] - time, picture)
    tracker = track_drive(drive, Config())
    assert (tracker.parked_count, tracker.free_count) == (5, 3)


def test_a_gap_in_the_frames_loses_and_doubles_nothing():
    drive = driven(row())
    drive.frame_times = drive.frame_times[np.abs(drive.frame_times - drive.time_at(6)) > 0.25]
    check(drive, 5, 3)


def test_kerb_that_was_passed_with_no_frames_is_not_free():
    drive = driven(with_a_space(street().vehicle().gap(8).vehicle().gap(4)))
    drive.frame_times = drive.frame_times[np.abs(drive.frame_times - drive.time_at(7)) > 0.6]
    last_space(track_drive(drive, Config()))


def updates(drive, with_depth, start=-8, trust=1.0):
    """The tracker after each frame from `start` metres on."""
    tracker = ParkingTracker(Config())
    for time in drive.frame_times[drive.frame_times >= drive.time_at(start)]:
        shot = drive.shot(time, picture=False)
        tracker.update(View(shot.labels, shot.depth if with_depth else None, drive.camera, trust), drive.reckoned(time))
        yield tracker


@pytest.mark.parametrize("start", [-8, 2.5, 3, 3.5, 4])
def test_road_seen_under_a_bumper_never_makes_a_short_gap_a_space(start):
    drive = driven(street().vehicle(length=4).gap(5.6).vehicle(), rate=30)
    counts = [(tracker.free_count, tracker.parked_count) for tracker in updates(drive, False, start)]
    assert max(counts) == (0, 2) or (start > 2 and max(counts) == (0, 1))


def test_a_gap_is_understated_until_both_its_ends_are_passed():
    drive = driven(street().vehicle().gap(11.7).vehicle())
    early, late = (
        [slot.length for tracker in updates(drive, True, start) for slot in tracker.slots if slot.free]
        for start in (-8, 3)
    )
    assert early[-1] == max(early) == pytest.approx(11.7, abs=0.25)
    assert early[-1] - late[-1] == pytest.approx(0.9, abs=0.6)


@pytest.mark.parametrize("along", [2, 14, 35])
def test_an_odometry_reset_loses_and_doubles_nothing(along):
    drive = driven(row(curvature=1 / 60))
    truth, tick = drive.truth(), np.searchsorted(drive.times, drive.time_at(along))
    origin = Pose(*drive.odometry[tick]).inverse
    drive.odometry[tick:] = [origin @ Pose(*pose) for pose in drive.odometry[tick:]]
    drive.truth = lambda: truth
    check(drive, 5, 3)


def test_ground_that_was_never_seen_is_not_free():
    drive = driven(with_a_space(street().vehicle().gap(20).vehicle().gap(3)))
    drive.frame_times = drive.frame_times[
        (drive.frame_times < drive.time_at(-1)) | (drive.frame_times > drive.time_at(26))
    ]
    tracker = track_drive(drive, Config())
    last_space(tracker)
    assert np.count_nonzero(tracker.sections["state"] == State.UNKNOWN) > 50


def test_unlabelled_road_is_not_free():
    drive = relabelled(driven(row()), lambda labels: np.where(labels == ROAD, np.uint8(UNLABELLED), labels))
    tracker = track_drive(drive, Config())
    assert (tracker.parked_count, tracker.free_count) == (5, 0)


def test_a_poor_picture_gives_spaces_only_with_depth():
    drive = driven(row())
    ends = [list(updates(drive, with_depth, trust=0.5))[-1] for with_depth in (True, False)]
    assert [(tracker.parked_count, tracker.free_count) for tracker in ends] == [(5, 3), (5, 0)]


@pytest.mark.parametrize("wrong", [VEHICLE, VERTICAL])
def test_with_depth_anything_that_stands_blocks_a_space_whatever_its_label(wrong):
    gaps = (
        street().no_parking(3).gap(3).vehicle().gap(3).no_parking(3)
        if wrong == VEHICLE
        else street().gap(4).obstacle().gap(4)
    )
    drive = relabelled(driven(gaps.recess(7)), lambda labels: np.where(labels == wrong, np.uint8(ROAD), labels))
    tracker = track_drive(drive, Config(count_unconfirmed=True))
    assert [slot.length for slot in tracker.slots if slot.free] == [pytest.approx(7, abs=0.4)]


@pytest.mark.parametrize("seed", range(3))
def test_without_depth_a_post_whose_foot_is_labelled_road_splits_a_gap(seed):
    def footless(labels):
        return np.where((labels == VERTICAL) & (np.roll(labels, -12, axis=0) == ROAD), np.uint8(ROAD), labels)

    gaps = Street(np.random.default_rng(seed)).vehicle().gap(4).obstacle("pole").gap(7).vehicle()
    tracker = track_drive(relabelled(driven(gaps, seed=seed), footless), Config(depth_source="none"))
    assert [slot.length for slot in tracker.slots if slot.free] == [pytest.approx(7, abs=0.6)]


@pytest.mark.parametrize("seed", range(3))
def test_without_depth_one_view_of_a_post_is_enough(seed):
    gaps = Street(np.random.default_rng(seed)).vehicle()
    for _ in range(3):
        gaps.gap(4).obstacle("pole").gap(4).vehicle()
    tracker = track_drive(driven(gaps.gap(9).vehicle(), 6, seed=seed, rate=2), Config(depth_source="none"))
    assert [slot.pose.x > 40 for slot in tracker.slots if slot.free] == [True]


def test_a_car_that_two_views_in_five_miss_is_no_space():
    streets = [street().no_parking(3).gap(3).vehicle().gap(3).recess(7) for _ in range(2)]
    streets[1].solids.clear()
    drive, empty = (driven(each, 4) for each in streets)
    shoot = drive.shot
    drive.shot = lambda time, picture: (empty.shot if round(12 * time) % 5 in (0, 2) else shoot)(time, picture)
    tracker = track_drive(drive, Config(depth_source="none"))
    assert [slot.length for slot in tracker.slots if slot.free] == [pytest.approx(7, abs=0.4)]


@pytest.mark.parametrize("height", [0.8, 1.3, 2.6])
def test_the_road_right_under_a_steep_camera_is_no_obstacle(height):
    camera, grid = Camera(110, 110, 159.5, 119.5, (0, 0, height), aimed(-np.pi / 2, 0.8)), EvidenceGrid()
    depth = (-height / np.minimum(camera.rays((240, 320))[..., 2], -0.01)).astype(np.float32)
    for step in range(10):
        grid.add(View(np.full((240, 320), ROAD, np.uint8), depth, camera), Pose(0.2 * step), 0.2)
    grid.read(np.array([[1.0, -0.35]]), np.array([[0, -0.1]]), beliefs := np.zeros((1, 30), BELIEF))
    assert beliefs["road"].min() > 0.5


def test_a_forward_camera_counts_the_cars_and_claims_no_false_space():
    drive = driven(row(), mount="front")
    scores = score_drive(drive, track_drive(drive, Config()))
    assert (scores["parked"].found, scores["parked"].false, scores["free"].false) == (5, 0, 0)
    assert scores["free"].found >= 1


@pytest.mark.parametrize(
    ("settings", "free"),
    [
        ({"space_length": 5}, 4),
        ({"section_width": 0.1}, 3),
        ({"clearance": 3.9}, 0),
        ({"vehicle_width": 3.5, "clearance": 3}, 0),
    ],
)
def test_settings_decide_what_a_space_is(settings, free):
    assert track_drive(driven(row()), Config(**settings)).free_count == free


def test_slots_keep_their_ids():
    drive, tracker, places = driven(row()), ParkingTracker(Config()), {}
    for time in drive.frame_times:
        shot, pose = drive.shot(time, False), drive.reckoned(time)
        tracker.update(View(shot.labels, shot.depth, drive.camera), pose)
        for slot in tracker.slots:
            if slot.pose.x < pose.x + 2:
                places.setdefault(slot.id, []).append(slot.pose.x)
    assert places.keys() == {slot.id for slot in tracker.slots}
    for slot in tracker.slots:
        assert np.abs(np.subtract(places[slot.id], slot.pose.x)).max() < slot.length / 2


def test_memory_stays_flat_along_an_endless_kerb(drive):
    labels = np.where(np.arange(240)[:, None] > 120, ROAD, HORIZONTAL).astype(np.uint8).repeat(320, axis=1)
    tracker, used = ParkingTracker(Config()), []
    tracemalloc.start()
    for step in range(1500):
        tracker.update(View(labels, None, drive.camera), Pose(2.0 * step))
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[-1] < used[300] + 300_000  # for the slots of 2.4 km
    assert len(tracker.sections) <= 2000


def test_mixed_streets_with_noisy_odometry_and_body_motion(geoseg):
    lines = geoseg("trial", "--km", 0.3, "--seed", 11)[1].splitlines()
    assert "simulated" in lines[0]
    assert all("0 false, 100% recall" in line for line in lines[1:])
    assert len(lines) == 5


def two_short_gaps():
    """Leaving out the cars between them would join them into one space."""
    return driven(street().vehicle().gap(5).vehicle().gap(1).vehicle().gap(1).vehicle().gap(5).vehicle())


@pytest.mark.parametrize("fault", ["freezes", "stops", "stops and resets"])
@pytest.mark.parametrize("start", [5, 7, 9])
def test_odometry_that_fails_for_a_while_makes_no_space(fault, start):
    drive = two_short_gaps()
    first, last = np.searchsorted(drive.times, [drive.time_at(start), drive.time_at(start + 19)])
    if fault == "freezes":
        drive.odometry[first:last] = drive.odometry[first]
    else:
        origin = Pose(*drive.odometry[last]).inverse if "resets" in fault else Pose()
        drive.odometry[last:] = [origin @ Pose(*pose) for pose in drive.odometry[last:]]
        shot, times = drive.shot, drive.times
        drive = SimpleNamespace(**vars(drive), shot=shot)
        drive.times, drive.odometry = (np.delete(each, np.s_[first:last], axis=0) for each in (times, drive.odometry))
    tracker = track_drive(drive, Config())
    assert tracker.free_count == 0
    assert 2 <= tracker.parked_count <= 5


@pytest.mark.parametrize("along", [4, 8, 12])
def test_ground_seen_before_and_after_a_break_counts_once(along):
    drive, tracker = driven(street().vehicle().gap(11.6).vehicle()), ParkingTracker(Config(count_unconfirmed=True))
    for time in drive.frame_times:
        if 0 <= time - drive.time_at(along) < 1 / 12:
            tracker.interrupt()
        shot = drive.shot(time, picture=False)
        tracker.update(View(shot.labels, shot.depth, drive.camera), drive.reckoned(time))
    assert (tracker.parked_count, tracker.free_count) == (2, 1)


def test_a_break_in_a_long_stretch_costs_only_the_kerb_around_it():
    drive, tracker = driven(street().vehicle().gap(80).vehicle()), ParkingTracker(Config(count_unconfirmed=True))
    for time in drive.frame_times:
        if 0 <= time - drive.time_at(30) < 1 / 12:
            tracker.interrupt()
        shot = drive.shot(time, picture=False)
        tracker.update(View(shot.labels, shot.depth, drive.camera), drive.reckoned(time))
    assert 12 <= tracker.free_count <= 13
    assert sum(slot.capacity for slot in tracker.slots if slot.confirmed) >= 8  # those after the break


def test_a_new_threshold_applies_to_the_open_slots_at_once():
    tracker = check(driven(street().vehicle().gap(5.4).vehicle()), 2, 0)
    tracker.retune(Config(space_length=5))
    assert (tracker.parked_count, tracker.free_count) == (2, 1)


def test_no_kernel_is_left_to_compile_after_the_warm_up():
    code = """
import gc, numba, geoseg_ros.parking.tracker as tracker
from test_parking import Config, driven, row, track_drive
def compiled():
    kernels = [each for each in gc.get_objects() if isinstance(each, numba.core.dispatcher.Dispatcher)]
    return sum(len(kernel.signatures) for kernel in kernels if "parking" in kernel.__module__)
tracker.warm_up()
before = compiled()
for source in ("auto", "none"):
    track_drive(driven(row()), Config(depth_source=source))
assert compiled() == before > 0
"""
    subprocess.run([sys.executable, "-c", code], cwd=Path(__file__).parent, check=True)
