"""The simulator on a layout and on its own streets, and the rules by which slots are scored."""

import json
from typing import get_args

import numpy as np
import pytest

from geoseg_ros.classes import HORIZONTAL, MARKING, ROAD, VEHICLE, VERTICAL
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.scoring.truth import Truth, score
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.layout import Layout
from geoseg_ros.simulation.props import KINDS
from geoseg_ros.simulation.scene import Kind
from geoseg_ros.simulation.street import Street
from geoseg_ros.survey.slots import Slot

CAR = [4.4, 1.8, 1.5]


def at(x, length=None, y=-3, **more):
    return {"x": x, "y": y, "yaw": 0, "length": length} | more


def layout(*objects, **changes):
    """30 m along x at 10 m/s. The right kerb is 4 m away, and the left one 7 m, with an island before it."""
    island = [[20, 3], [26, 3], [26, 5], [20, 5]]
    return {
        "path": [[time / 2, 5 * time, 0, 0] for time in range(7)],
        "road": [[[[-30, -4], [70, -4], [70, 7], [-30, 7]], island]],
        "lane_lines": [[[-30, -1.9], [70, -1.9]]],
        "objects": [*({"kind": "car", "size": CAR, "pose": [x, -3, 0]} for x in (8, 20)), *objects],
        "truth": {
            "parked": [at(x, 4.4, side="right", offset=1.1) for x in (8, 20)],
            "free": [at(14, 7.6, side="right", capacity=1)],
            "maybe_free": [at(x, 30, side="right") for x in (-9.2, 37.2)],
        },
    } | changes


def steady(street, **conditions):
    street = Layout(**street) if isinstance(street, dict) else street
    return Drive(street, Conditions(unsteadiness=0, **conditions))


def seen(drive, time):
    """The labels of the pixels within 20 m, and where in the world each lies."""
    (eye, rotation), depth = drive.viewpoint(time), drive.true_depth(time, drive.camera, drive.shape)
    near = depth < 20
    return drive.shot(time, False).labels[near], eye + drive.camera.rays(drive.shape)[near] @ rotation.T * depth[
        near, None
    ]


@pytest.mark.parametrize("mount", ["mirror", "roof", "front"])
@pytest.mark.parametrize("side", ["left", "right"])
def test_a_layout_is_drawn_where_it_lies(mount, side):
    drive = steady(layout(), mount=mount, side=side)
    labels, points = (np.concatenate(each) for each in zip(*(seen(drive, time) for time in (0.5, 1.2, 2))))
    x, y, z = points.T
    inside = np.minimum(np.minimum(y + 4, 7 - y), np.maximum(abs(x - 23) - 3, abs(y - 4) - 1))
    assert inside[labels == ROAD].min() > -0.01
    assert np.abs(z[labels == ROAD]).max() < 1e-6
    assert inside[labels == HORIZONTAL].max() < 0.1
    assert np.median(z[labels == HORIZONTAL]) == pytest.approx(0.12)
    assert np.all(np.abs(y[labels == MARKING] + 1.9) < 0.061)
    assert inside[labels == VERTICAL].max(initial=-9) < -4
    assert (labels == VEHICLE).any() == (side == "right" or mount == "front")


@pytest.mark.parametrize("kind", KINDS)
def test_an_object_fills_its_box_and_has_its_class(kind):
    thing = {"kind": kind, "size": [3, 1, 1.4], "pose": [12, 3, 0]}
    labels, points = seen(steady(layout(thing), side="left"), 1)
    own = (points[:, 2] > 0.15) & (points[:, 1] < 7)
    small = kind in ("motorcycle", "bicycle", "pedestrian", "barrier", "traffic_cone")
    assert set(labels[own]) == {VERTICAL if small else VEHICLE}
    assert np.all(np.abs(points[own] - [12, 3, 0.7]) < [1.51, 0.51, 0.71])
    assert np.ptp(points[own, 0]) > 1.9


def test_an_object_follows_its_track_in_time_and_exists_only_then():
    oncoming = {"kind": "car", "size": CAR, "track": [[0.8, 14, 5.9, 3.14], [1.2, 10, 5.9, -3.14]]}
    drive = steady(layout(oncoming), side="left")
    labels, points = seen(drive, 1)
    assert np.percentile(points[labels == VEHICLE, 0], [0, 100]) == pytest.approx([9.8, 14.2], abs=0.25)
    assert VEHICLE not in seen(drive, 0.79)[0]


def test_a_layouts_truth_is_in_the_odometrys_frame_and_counts_our_side():
    northward = [[100 + time, 50, 10 * time, np.pi / 2] for time in range(4)]
    truth = steady(layout(path=northward)).truth()
    assert [truth["parked"][0][key] for key in ("x", "y", "yaw")] == pytest.approx([-3, 42, -np.pi / 2], abs=0.01)
    assert (truth["parked_count"], truth["free_count"], len(truth["maybe_free"])) == (2, 1, 2)
    assert steady(layout(), side="left").truth()["parked_count"] == 0


def test_the_commands_take_layouts(geoseg, tmp_path):
    (file := tmp_path / "street.json").write_text(json.dumps(layout()))
    lines = geoseg("trial", "--layouts", tmp_path, "--jobs", 1)[1].splitlines()
    assert "simulated drives along 2 real kerbs" in lines[0]
    assert "0.1 km parked 2 of 2 found, 0 false" in lines[-2]
    assert "1 of 1 found, 0 false" in lines[-1]
    said = geoseg("simulate", "--layout", file, "-o", tmp_path / "out", "--rate", 2, "--mount", "roof")[1]
    assert "30 m (sun) with 1 free spaces and 2 parked" in said
    assert len(Truth.load(tmp_path / "out/truth.json").maybe_free) == 2


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (layout({"kind": "tram", "size": CAR, "pose": [0, 0, 0]}), "`tram` is none of car"),
        (layout({"kind": "car", "size": CAR}), "either a pose or a track"),
        (layout({"kind": "car", "size": [4400, 1800, 1500], "pose": [0, 0, 0]}), "objects.2.size"),
        (layout(path=[[1, 0, 0, 0], [1, 9, 0, 0]]), "times must rise"),
        (layout(path=[[0, 0, 0, 0], [9, 0, 0, 0]]), "shorter than a metre"),
        (layout(path=[[0, 0, 0, 0], [9, float("nan"), 0, 0]]), "path.1.1"),
        (layout(road=[]), "road"),
        (layout(lanelines=[]), "lanelines: unknown key"),
        (layout(truth={"fre": []}), "truth.fre"),
        ([], "contents"),
    ],
)
def test_a_bad_layout_is_refused_with_its_cause(contents, cause, refusal, tmp_path):
    assert "holds no layout" in refusal("trial", "--layouts", tmp_path)
    (tmp_path / "bad.json").write_text(json.dumps(contents))
    error = refusal("trial", "--layouts", tmp_path)
    assert "bad.json" in error
    assert cause in error


def stretch(x, length, capacity, y=-3):
    return Slot(x, Pose(x, y), length, 2, capacity, 1)


def car(x, y=-3):
    return stretch(x, 4.4, 0, y)


def pieces(start, end):
    return [at(x + 1, 2, side="left") for x in range(start, end, 2)]


BAYS = [at(10, 2.4, capacity=1), at(12.3, 2.4, capacity=1)]
RULES = {  # the truth, the slots, and then true, found and false
    "a stretch over two bays": ({"free": BAYS}, [stretch(11.2, 5, 2)], (2, 2, 0)),
    "a bay too many": ({"free": BAYS}, [stretch(12.3, 7.2, 3)], (2, 2, 1)),
    "the bay next door": ({"free": BAYS[:1]}, [stretch(12.3, 2.4, 1)], (1, 0, 1)),
    "two slots in one place": ({"free": [at(20, 19)]}, [stretch(14, 7, 1), stretch(24, 12, 2)], (3, 3, 0)),
    "too far across": ({"free": [at(20, 19)]}, [stretch(14, 7, 1, -4.9), stretch(24, 7, 1, -5.1)], (3, 1, 1)),
    "running on into maybe": ({"free": [at(5.5, 11)], "maybe_free": pieces(11, 19)}, [stretch(9.5, 19, 3)], (1, 1, 0)),
    "running on into nothing": ({"free": [at(5.5, 11)]}, [stretch(9.5, 19, 3)], (1, 1, 2)),
    "running on, in pieces": (
        {"free": [at(13, 20)], "maybe_free": pieces(-2, 4)},
        [stretch(9, 18, 3), stretch(21, 6, 1)],
        (3, 3, 0),
    ),
    "maybe excuses no surplus": ({"free": [at(6, 11.6)], "maybe_free": pieces(0, 12)}, [stretch(6, 12, 2)], (1, 1, 1)),
    "one more that may fit": (
        {"free": [at(6, 11.9)], "maybe_free": [at(6, 11.9, capacity=1)]},
        [stretch(6, 12, 2)],
        (1, 1, 0),
    ),
    "a maybe bay holds one": ({"free": [], "maybe_free": BAYS[:1]}, [stretch(10, 2.4, 2)], (0, 0, 1)),
    "maybe is never missed": (
        {"free": [], "maybe_free": pieces(0, 30)},
        [stretch(9, 13, 2), stretch(40, 7, 1)],
        (0, 0, 1),
    ),
    "only x and y": ({"free": [{"x": 20, "y": -3, "capacity": 3}]}, [stretch(22, 19, 3)], (3, 3, 0)),
    "only counts": ({"free_count": 2, "maybe_free": pieces(0, 10)}, [stretch(5, 7, 1), stretch(40, 19, 3)], (2, 2, 1)),
    "a maybe car pairs once": ({"parked": [], "maybe_parked": [at(10, side="left")]}, [car(9), car(11)], (0, 0, 1)),
    "a maybe car hides no miss": ({"parked": [at(10)], "maybe_parked": [at(12.3)]}, [car(12.2)], (1, 0, 0)),
    "the other side": ({"parked": [at(10), at(20, side="left"), at(30, side="left")]}, [car(10), car(20)], (1, 1, 0)),
    "not reached": ({"parked": [at(10), at(20, y=-9)]}, [car(10)], (1, 1, 0)),
    "a simulated far kerb": ({"parked": [at(10), at(20, y=-9)], "simulated": True}, [car(10)], (2, 1, 0)),
}


@pytest.mark.parametrize("rule", RULES)
def test_scoring(rule):
    truth, slots, expected = RULES[rule]
    track = np.column_stack([np.arange(60), np.zeros(60)])
    (result,) = score(slots, Truth(**truth), track, "right", 6).values()
    assert (result.true, result.found, result.false) == expected


def test_lengths_are_compared_only_where_they_measure_the_same():
    truth = Truth(parked=[at(30, 4.6), at(40, 4.6, yaw=1.6)], free=[*BAYS, at(20, 7)])
    slots = [car(30), car(40), stretch(11.2, 5, 2), stretch(20, 7.3, 1)]
    scores = score(slots, truth, np.array([[0, 0], [40, 0]]), "right", 6)
    assert scores["parked"].length_errors + scores["free"].length_errors == pytest.approx([-0.2, 0.3])


def test_misspelt_keys_in_a_truth_file_are_named(tmp_path):
    (path := tmp_path / "truth.json").write_text('{"free_cont": 6, "free": [{"x": 17, "y": -2.9, "capacty": 2}]}')
    with pytest.raises(InputError, match=r"free\.0\.capacty: unknown key; free_cont: unknown key"):
        Truth.load(path)


def test_a_replays_slots_are_a_truth_file(geoseg, simulated, tmp_path):
    geoseg(
        "replay",
        simulated / "bag",
        "-o",
        tmp_path,
        "--labels-topic",
        "/truth/labels",
        "--truth",
        simulated / "truth.json",
    )
    assert len(Truth.load(tmp_path / "slots.json").parked) == 3


def test_the_public_truth_files_and_layouts_load(data):
    assert len([Truth.load(path) for path in data.glob("drives/*/truth.json")]) >= 5
    assert len([Truth(**Layout.load(path).model_dump()["truth"]) for path in data.glob("layouts/*.json")]) >= 67


def street(seed=3):
    return Street(np.random.default_rng(seed))


def passed(street, **conditions):
    return Drive(street, Conditions(unsteadiness=0, **conditions), [(street.length + 8, 8, 0)])


STREETS = {  # spaces and vehicles, and then those that are left open
    "a row": (lambda: street().vehicle().gap(13).vehicle("bus"), (2, 2, 0, 0)),
    "nearly a space": (lambda: street().vehicle().gap(5.8).vehicle(), (0, 2, 1, 0)),
    "barely two": (lambda: street().vehicle().gap(12.2).vehicle(), (1, 2, 1, 0)),
    "a recess": (lambda: street().recess(13), (2, 0, 0, 0)),
    "a recess as long as a lane": (lambda: street().recess(69), (0, 0, 11, 0)),
    "no sign of parking": (lambda: street().side_street(8).gap(13).side_street(8), (0, 0, 2, 0)),
    "half on the pavement": (lambda: street().vehicle(on_pavement=0.5).gap(8, 0.5), (0, 1, 1, 0)),
    "hatched": (lambda: street().vehicle().hatched(14).vehicle(), (0, 2, 0, 0)),
    "lanes": (lambda: street().lane(50, 2.6, "oncoming").cycle_lane(50).lane(60, 3, "creeping"), (0, 0, 0, 0)),
    "behind a pacing car": (
        lambda: street().move_out(3).traffic("pacing", 20).vehicle().gap(8).no_parking(12).vehicle(),
        (0, 1, 1, 1),
    ),
}


@pytest.mark.parametrize("case", STREETS)
def test_the_truth_of_a_made_up_street(case):
    build, expected = STREETS[case]
    truth = passed(build()).truth()
    assert tuple(sum(place.get("capacity", 1) for place in truth[kind]) for kind in get_args(Kind)) == expected


def test_mixed_streets_park_as_far_out_as_real_ones():
    distances = []
    for seed in range(40):
        mixed = street(seed).mixed(500)
        alongs = [place.along for place in mixed.places if place.kind == "parked"]
        distances += list(np.interp(alongs, *np.transpose(mixed.course)) + 1.05)
    assert np.percentile(distances, [50, 90]) == pytest.approx([3.4, 5.7], abs=0.45)


def test_we_head_where_we_go_through_a_lane_change_on_a_bend():
    bend = Street(np.random.default_rng(0), curvature=1 / 40).vehicle().move_out(5).gap(25).vehicle()
    drive = passed(bend)
    steps = np.diff(drive.odometry[:, :2] @ [1, 1j])
    assert np.abs(np.angle(steps * np.exp(-1j * drive.odometry[1:, 2]))).max() < 0.02
    near, far = (np.hypot(*(drive.odometry[:, :2] - (car["x"], car["y"])).T).min() for car in drive.truth()["parked"])
    assert far - near == pytest.approx(5, abs=0.05)


@pytest.mark.parametrize(
    ("kind", "slowest", "fastest"), [("oncoming", -12, -4), ("creeping", 0.8, 2), ("pacing", 7, 9), ("queue", 0, 3.5)]
)
def test_traffic_is_seen_beside_us_at_its_speed(kind, slowest, fastest):
    drive = passed(street().lane(50, 3, kind))
    speeds = np.concatenate([np.diff(mover.track[:, 1]) / np.diff(mover.track[:, 0]) for mover in drive.scene.movers])
    assert slowest - 0.01 <= speeds.min() <= speeds.max() <= fastest
    assert (np.abs(speeds).min() == 0) == bool(drive.truth()["maybe_parked"]) == (kind == "queue")
    assert any(np.mean(drive.shot(time, False).labels == VEHICLE) > 0.1 for time in drive.frame_times[::4])


def test_a_flush_kerb_changes_the_height_and_not_the_label():
    drive = passed(street().no_parking(30).flush_kerb(40).no_parking(40))
    views = [seen(drive, drive.time_at(along)) for along in (8, 48)]
    assert [np.median(points[labels == HORIZONTAL, 2]) for labels, points in views] == pytest.approx([0.12, 0])


def test_a_hatched_zone_has_stripes_and_bollards():
    drive = passed(street().hatched(20))
    labels, points = seen(drive, drive.time_at(8))
    in_strip = labels[np.abs(points[:, 1] + 0.1) < 0.9]
    assert np.mean(in_strip == MARKING) > 0.15
    assert VERTICAL in in_strip


def test_label_errors_stay_where_they_are_and_spare_the_picture():
    perfect, spoilt = (passed(street().gap(150), label_errors=share) for share in (0, 0.2))
    assert np.array_equal(perfect.shot(1).image, spoilt.shot(1).image)
    wrong = {}
    for time in np.arange(1, 18, 0.3):
        (true, points), (given, _) = seen(perfect, time), seen(spoilt, time)
        road = np.flatnonzero(true == ROAD)[::41]
        for cell, error in zip(map(tuple, points[road, :2] // 0.1), given[road] != ROAD):
            wrong.setdefault(cell, {})[time] = error
    shares = np.array([np.mean(list(views.values())) for views in wrong.values() if len(views) > 1])
    assert shares.mean() == pytest.approx(0.2, abs=0.07)
    assert np.mean((shares == 0) | (shares == 1)) > 0.95
