"""`Pipeline.step`, `replay` and the four live nodes find the same slots on a raw drive with a break in it."""

import json
import time
from contextlib import ExitStack
from dataclasses import replace

import cv2
import pytest

from geoseg_ros import Pipeline
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.writer import Entry, write_bag
from geoseg_ros.messages import fields
from geoseg_ros.simulation.drive import Drive
from geoseg_ros.simulation.export import EPOCH, FRAME, entries
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.trajectory import NOTICES, Course

PICTURES = "/camera/image_raw/compressed"
EARLY = 2  # pictures before the first pose, with which the calibration reaches every node
LEAP = SECOND * 8 // 10  # of the clock, beside the first car. The pictures around it would still match


@pytest.fixture(scope="module")
def raw_drive(raw_drive):
    """At 30 Hz, so that all three must count the same frames."""
    street = raw_drive.street
    return Drive(street, replace(raw_drive.conditions, rate=30), [(street.length + 4, 9, 0)])


@pytest.fixture(scope="module")
def broken(raw_drive, tmp_path_factory):
    """The bag, and the same frames as the arguments of `step`."""
    recorded = list(entries(raw_drive))
    info = next(entry for entry in recorded if entry.topic == "/camera/camera_info")
    pictures = [entry for entry in recorded if entry.topic == PICTURES]
    leap_at = raw_drive.frame_times.searchsorted(raw_drive.time_at(raw_drive.street.places[0].along - 2))
    messages, steps = [entry for entry in recorded if entry.topic == "/tf_static"], []
    for index, picture in enumerate(pictures):
        stamp = picture.time + LEAP * int(index >= leap_at)
        head = {"header": fields.header(stamp, FRAME)}
        if index >= EARLY:
            pose = raw_drive.reckoned(raw_drive.frame_times[index])
            odometry = {"header": fields.header(stamp, "odom"), "pose": {"pose": fields.pose(pose)}}
            messages.append(Entry(stamp, "/odom", "nav_msgs/msg/Odometry", odometry))
            steps.append(((stamp - EPOCH) / SECOND, cv2.imdecode(picture.fields["data"], cv2.IMREAD_COLOR), pose))
        if index != leap_at:  # the gate drops this one only if it comes before the next pose: live, that is a race
            messages += [entry._replace(time=stamp, fields=entry.fields | head) for entry in (info, picture)]
    write_bag(bag := tmp_path_factory.mktemp("broken") / "bag", messages)
    return bag, steps


@pytest.fixture(scope="module")
def expected(raw_drive, broken):
    pipeline = Pipeline(raw_drive.lens)
    for arguments in broken[1]:
        pipeline.step(*arguments)
    assert pipeline.problems[NOTICES[Course.BREAKS]] == 1
    assert (pipeline.parked_count, pipeline.free_count) == (2, 1)
    return [slot.entry() for slot in pipeline.slots]


def assert_same(found, expected):
    for slot, other in zip(sorted(found, key=lambda s: s["x"]), sorted(expected, key=lambda s: s["x"]), strict=True):
        other = other | {"time": other["time"] + EPOCH / SECOND}
        assert {key: slot[key] for key in other} == pytest.approx(other, abs=0.002)


def test_replay_finds_the_pipelines_slots(geoseg, broken, expected, tmp_path):
    assert geoseg("replay", broken[0], "-o", tmp_path)[0] == 0
    results = json.loads((tmp_path / "slots.json").read_text())
    assert_same(results["free"] + results["parked"], expected)


def test_the_live_nodes_find_the_pipelines_slots(raw_drive, broken, expected, tmp_path):
    rclpy = pytest.importorskip("rclpy")
    from std_msgs.msg import UInt32

    from geoseg_ros.nodes import rig
    from geoseg_ros.nodes.player import Player
    from geoseg_ros.nodes.runtime import ros_session

    counts = []

    class InStep(Bag):
        """Holds the next message back until a picture is counted, so that a busy machine drops none."""

        def records(self, topics):
            pictures = 0
            for record in super().records(topics):
                counts.clear()
                yield record
                pictures += record.topic == PICTURES
                deadline = time.monotonic() + (10 if pictures > EARLY else 0.5)
                while record.topic == PICTURES and not counts and time.monotonic() < deadline:
                    rclpy.spin_once(player, timeout_sec=0.01)

    camera = raw_drive.camera
    parameters = {"camera_position": camera.position, "camera_orientation": camera.orientation}
    parameters["slot_log"] = tmp_path / "slots.jsonl"
    rectified = [f"camera/{name}:=rectified/{name}" for name in ("image_rect", "camera_info")]
    nodes = {"rectify_node": [], "stereo_fusion_node": rectified, "segmentation_node": rectified, "parking_node": []}
    rig.keep_to_this_machine()
    with ros_session([]), ExitStack() as stack:
        for name, remappings in nodes.items():
            stack.enter_context(rig.node_process(name, parameters, *remappings))
        player = Player(InStep(broken[0]))
        player.create_subscription(UInt32, "parking/free_count", counts.append, 100)
        player.wait_for_nodes(rig.STARTUP)
        player.play(100)
    assert_same([json.loads(line) for line in parameters["slot_log"].read_text().splitlines()], expected)
