"""A parking node that is killed, as a process over DDS on localhost."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy")

from nav_msgs.msg import Odometry
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import UInt32
from test_nodes import listener, mount_of  # noqa: F401
from test_survey import film, street_of  # noqa: F401

from geoseg_ros.config import Config
from geoseg_ros.files import shipped
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields
from geoseg_ros.nodes import rig
from geoseg_ros.nodes.records import Records
from geoseg_ros.nodes.runtime import filled, latched
from geoseg_ros.parking.tracker import ParkingTracker
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.survey.checkpoint import Checkpoint, Progress
from geoseg_ros.survey.kerb_map import KerbMap
from geoseg_ros.timing import SECOND


def test_a_killed_node_goes_on_from_its_counts_and_ids(listener, tmp_path):  # noqa: F811
    street = street_of("c.c_c.c").no_parking(32).vehicle().gap(7.5).vehicle()
    drive = Drive(street, Conditions(seed=2, rate=6, dropped=0), [(street.length + 8, 8, 0)])
    node, heard, printed = listener.node, [], []
    info = fields.camera_info(fields.header(0, "optical"), drive.camera, drive.shape, np.eye(3))
    node.create_publisher(CameraInfo, "segmentation/camera_info", latched()).publish(filled(CameraInfo(), info))
    labels = node.create_publisher(Image, "segmentation/labels", 10)
    odometry = node.create_publisher(Odometry, "odom", 10)
    node.create_subscription(UInt32, "parking/parked_count", lambda count: heard.append(count.data), latched())
    example = re.search(r"```python\n(.*?parking/places.*?)rclpy.spin", shipped("docs/nodes.md").read_text(), re.S)[1]
    example = re.sub(r"rclpy.init.*|node = .*", "", example)
    exec(example, {"node": node, "print": lambda *values: printed.append(values)})

    def play(start, stop):
        listener.until(lambda: heard and labels.get_subscription_count() and odometry.get_subscription_count())
        for at in drive.frame_times[(drive.frame_times >= drive.time_at(start)) & (drive.frame_times < stop)]:
            stamp, frames, deadline = round((100 + at) * SECOND), len(heard), time.monotonic() + 1
            pose = {"pose": {"pose": fields.pose(drive.reckoned(at))}, "child_frame_id": "base_link"}
            odometry.publish(filled(Odometry(), {"header": fields.header(stamp, "odom")} | pose))
            picture = fields.image(fields.header(stamp, "optical"), drive.shot(at, picture=False).labels, "mono8")
            labels.publish(filled(Image(), picture))
            listener.until(lambda: len(heard) > frames or time.monotonic() > deadline)  # noqa: B023

    def kill(process):
        time.sleep(0.3)
        process.kill()
        process.wait()
        rclpy.spin_once(node, timeout_sec=0.1)
        heard.clear()

    parameters = mount_of(drive.camera) | {"slot_log": tmp_path / "slots.jsonl"}
    with rig.node_process("parking_node", parameters) as process:
        play(-8, drive.time_at(52))
        assert heard[-1] == 4
        kill(process)
    with rig.node_process("parking_node", parameters) as process:
        play(53, np.inf)
        assert (min(heard), heard[-1]) == (4, 6)
        listener.until(lambda: len({values[0] for values in printed[-2:]}) == 2)
        kill(process)
    lines = [json.loads(line) for line in parameters["slot_log"].read_text().splitlines()]
    assert len({line["drive"] for line in lines}) == 1
    assert len({line["id"] for line in lines}) == len(lines) >= 5
    first, second = sorted(printed[-2:])
    assert first[0] == next(line["id"] for line in lines if line["kind"] == "free") < second[0]

    with rig.node_process("parking_node", parameters):  # the recording is played again
        play(-8, drive.time_at(0))
        assert heard[0] >= 4 > 2 >= heard[-1]
    assert not list(Path(os.environ["ROS_HOME"]).glob("geoseg_ros/*"))


def test_a_checkpoint_is_found_only_by_the_same_node_of_the_same_launch():
    Checkpoint("/parking_node").save(progress := Progress(began=1, stamp=2), [])
    deadline = time.monotonic() + 10
    while Checkpoint("/parking_node").restore(KerbMap()) != progress:
        assert time.monotonic() < deadline
    assert Checkpoint("/left/parking_node").restore(KerbMap()) is None
    code = "from geoseg_ros.survey.checkpoint import *; assert not Checkpoint('/parking_node').restore(KerbMap())"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_home_that_cannot_be_written_costs_only_the_checkpoint(tmp_path, monkeypatch):
    (tmp_path / "home").touch()  # a file in its place stops root too
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "home"))
    records = Records("/parking_node", "")
    records.start_drive()
    assert "a restart would lose counts" in records.problems["checkpoint"]
    records.close()


@pytest.mark.parametrize(("restarts_at", "parked"), [(2000, 10), (60, 20)], ids=["a lap later", "from the origin"])
def test_a_restarted_drive_replaces_places_unless_its_odometry_began_again(film, restarts_at, parked):  # noqa: F811
    """The second is 0.5 s after the last frame, so that we cannot have driven back."""
    for began in (50, restarts_at + 0.5):
        records, tracker = Records("/parking_node", ""), ParkingTracker(Config())
        records.resume(tracker)
        for step, (way, view) in enumerate(film, 1):
            records.note_frame(tracker, round((began + 10 * step / len(film)) * SECOND), Pose(way), "odom")
            tracker.update(view, Pose(way))
        tracker.interrupt()
        records.write(tracker, Pose())
        time.sleep(0.3)  # for the writer's thread
    assert tracker.parked_count == parked
