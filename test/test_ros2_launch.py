"""The launch files as users start them, after `colcon build`."""

import subprocess

import pytest

pytest.importorskip("ros2launch")

from geoseg_ros.nodes import rig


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
    arguments = f"bag:={simulated / 'bag'}", "exit:=true", "namespace:=right", f"slot_log:={log}"
    status, output = ros2_launch("replay.launch.py", *arguments)
    assert (status, len(log.read_text().splitlines())) == (0, 4)
    assert "the drive ends with 1 free, 3 parked" in output


def test_a_raw_bag(ros2_launch, raw):
    assert "the drive ends with 1 free, 2 parked" in ros2_launch("replay.launch.py", f"bag:={raw[1]}", "exit:=true")[1]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["parking.launch.py", "model:=absent"], "no model `absent`"),
        (["parking.launch.py", "raw:=yes"], "true or false"),
        (["replay.launch.py", "bag:=absent"], "no bag"),
    ],
)
def test_a_mistake_starts_nothing(ros2_launch, arguments, cause):
    status, output = ros2_launch(*arguments)
    assert status != 0
    assert cause in output
    assert "process started" not in output
