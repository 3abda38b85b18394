"""The launch files as users start them, after `colcon build`."""

import subprocess

import pytest

pytest.importorskip("ros2launch")

from test_rigs import everything_on_tf, speed_and_yaw_rate

from geoseg_ros.bags.writer import write_bag
from geoseg_ros.nodes import rig

WHOLE = "exit:=true", "rate:=0.5"  # the nodes may have to share a busy core


@pytest.fixture
def ros2_launch():
    rig.keep_to_this_machine()

    def run(*arguments):
        command = ["ros2", "launch", "geoseg_ros", *map(str, arguments)]
        ended = subprocess.run(command, capture_output=True, text=True, timeout=240)
        return ended.returncode, ended.stdout + ended.stderr

    return run


def test_a_rectified_bag(ros2_launch, simulated, tmp_path):
    log = tmp_path / "2024: slots"
    arguments = f"bag:={simulated / 'bag'}", *WHOLE, "namespace:=right", f"slot_log:={log}"
    status, output = ros2_launch("replay.launch.py", *arguments)
    assert (status, len(log.read_text().splitlines())) == (0, 4)
    assert "the drive ends with 1 free, 3 parked" in output


def test_a_raw_bag(ros2_launch, raw):
    assert "the drive ends with 1 free, 2 parked" in ros2_launch("replay.launch.py", f"bag:={raw[1]}", *WHOLE)[1]


def twist_in_a_namespace(entries, camera):
    return [each._replace(topic=f"/car{each.topic}") for each in speed_and_yaw_rate(entries, camera)]


@pytest.mark.parametrize("recording", [everything_on_tf, twist_in_a_namespace])
def test_the_mount_and_the_motion_are_found_where_replay_finds_them(ros2_launch, recording, recorded, drive, tmp_path):
    write_bag(tmp_path / "bag", recording(recorded, drive.camera))
    output = ros2_launch("replay.launch.py", f"bag:={tmp_path / 'bag'}", *WHOLE)[1]
    assert "the drive ends with 1 free, 3 parked" in output


def test_depth_from_motion_leaves_the_recorded_disparity_unread(ros2_launch, recorded, tmp_path):
    near = {"f": 1.0}  # which would put everything at the lens
    spoilt = [each._replace(fields=each.fields | near) if "disparity" in each.topic else each for each in recorded]
    write_bag(tmp_path / "bag", spoilt)
    output = ros2_launch("replay.launch.py", f"bag:={tmp_path / 'bag'}", "depth_source:=motion", *WHOLE)[1]
    assert "the drive ends with 1 free, 3 parked" in output


def test_a_bag_that_cannot_be_played_fails_the_launch(ros2_launch, simulated):
    status, output = ros2_launch("replay.launch.py", f"bag:={simulated / 'bag'}", "rate:=0")
    assert status != 0
    assert "--rate: must be" in output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["parking.launch.py", "model:=absent"], "no model `absent`"),
        (["parking.launch.py", "raw:=yes"], "true or false"),
        (["parking.launch.py", "odom:=/3d/odom"], "Invalid topic name"),
        (["parking.launch.py", "slot_log:=."], "directory"),
        (["replay.launch.py", "bag:=absent"], "no bag"),
    ],
)
def test_a_mistake_starts_nothing(ros2_launch, arguments, cause):
    status, output = ros2_launch(*arguments)
    assert status != 0
    assert cause in output
    assert "process started" not in output
