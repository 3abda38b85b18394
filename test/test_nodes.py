"""The nodes as processes, over DDS on localhost."""

import json
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseArray
from nav_msgs.msg import OccupancyGrid
from sensor_msgs.msg import CameraInfo, Image, PointCloud2
from std_msgs.msg import UInt32
from std_srvs.srv import Trigger
from visualization_msgs.msg import Marker, MarkerArray

from geoseg_ros.config import Config
from geoseg_ros.messages import SECOND, fields
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.images import to_depth, to_labels
from geoseg_ros.nodes import rig
from geoseg_ros.nodes.player import Player
from geoseg_ros.nodes.runtime import filled, latched, ros_session
from geoseg_ros.replay.bag import Bag


def mount_of(camera):
    return {"camera_position": camera.position, "camera_orientation": camera.orientation}


class Listener:
    def __init__(self):
        self.node, self.last = rclpy.create_node("listener"), {}

    def listen(self, kind, topic, qos=10):
        self.node.create_subscription(kind, topic, lambda message: self.last.update({topic: message}), qos)

    def until(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while not condition():
            assert time.monotonic() < deadline, f"timed out; heard {list(self.last)}"
            rclpy.spin_once(self.node, timeout_sec=0.05)

    def count(self, topic):
        return self.last[topic].data if topic in self.last else None


@pytest.fixture
def listener():
    rig.keep_to_this_machine()
    with ros_session([]):
        yield Listener()


def test_the_live_nodes_count_kitti_0005_as_replay_does(geoseg, data, tmp_path):
    bag, calibration = Bag(data / "drives/kitti_0005/bag"), Calibration(Config())
    calibration.add_info(bag.first("/camera/camera_info"))
    calibration.add_transforms(bag.first("/tf_static"))
    geoseg("replay", bag.path, "-o", tmp_path)
    replayed = json.loads((tmp_path / "slots.json").read_text())
    live = rig.count_live(bag, mount_of(calibration.camera((187, 621))))
    assert live == (replayed["free_count"], replayed["parked_count"])


def test_four_nodes_count_from_a_raw_fisheye(raw):
    rectified = [f"camera/{name}:=rectified/{name}" for name in ("image_rect", "camera_info")]
    nodes = {"rectify_node": [], "stereo_fusion_node": rectified, "segmentation_node": rectified, "parking_node": []}
    assert rig.count_live(Bag(raw[1]), mount_of(raw[0]), nodes) == (1, 2)


def test_every_output_a_looped_bag_the_reset_and_ctrl_c(listener, drive, simulated):
    outputs = {"labels": Image, "depth": Image, "confidence": Image, "overlay": Image, "points": PointCloud2}
    drawings = {"slots": MarkerArray, "sections": MarkerArray, "free_poses": PoseArray, "grid": OccupancyGrid}
    for group, kinds in (("segmentation", outputs), ("parking", drawings)):
        for name, kind in kinds.items():
            listener.listen(kind, f"{group}/{name}")
    with ExitStack() as stack:
        nodes = [
            stack.enter_context(rig.node_process(n, mount_of(drive.camera) | {"space_length": 6})) for n in rig.NODES
        ]
        player, last = Player(Bag(simulated / "bag")), listener.last
        player.wait_for_nodes(rig.STARTUP)
        player.play(1)
        player.play(1)
        for kind in ("free", "parked"):
            listener.listen(UInt32, f"parking/{kind}_count", latched())
        listener.until(lambda: len(last) == 11 and len(last["parking/slots"].markers) >= 8)
        assert (listener.count("parking/parked_count"), listener.count("parking/free_count")) == (3, 1)

        listener.until(lambda: len({str(last[f"segmentation/{name}"].header) for name in outputs}) == 1)
        points = np.frombuffer(last["segmentation/points"].data, np.float32).reshape(240, 320, 5)
        np.testing.assert_allclose(points[..., 2], to_depth(last["segmentation/depth"]), atol=0.001)
        assert (points.view(np.uint32)[..., 4] == to_labels(last["segmentation/labels"])).all()
        space, truth = last["parking/free_poses"].poses[0].position, drive.truth()["free"][0]
        assert (space.x, space.y) == pytest.approx((truth["x"], truth["y"]), abs=0.4)
        grid = last["parking/grid"]
        row, column = (int((getattr(space, a) - getattr(grid.info.origin.position, a)) / 0.1) for a in "yx")
        assert column < 0 or grid.data[row * grid.info.width + column] == 0
        assert {-1, 0, 50, 100} == set(grid.data)

        reset = listener.node.create_client(Trigger, "parking/reset")
        assert reset.wait_for_service(10)
        reset.call_async(Trigger.Request())
        listener.until(lambda: {marker.action for marker in last["parking/slots"].markers} == {Marker.DELETE})
        listener.until(lambda: listener.count("parking/parked_count") == 0)
    assert [node.returncode for node in nodes] == [0, 0]


def test_a_megapixel_camera_with_a_bad_frame_and_calibration_sent_once(listener, drive):
    shape, head = (960, 1280), fields.header(0, "optical")
    info = fields.camera_info(head, drive.camera.resized(drive.shape, shape), shape, np.eye(3))
    listener.node.create_publisher(CameraInfo, "left/camera/camera_info", latched()).publish(filled(CameraInfo(), info))
    camera = listener.node.create_publisher(Image, "left/camera/image_rect", rclpy.qos.qos_profile_sensor_data)
    listener.listen(Image, "left/segmentation/labels")
    listener.listen(CameraInfo, "left/segmentation/camera_info")
    listener.listen(DiagnosticArray, "/diagnostics")

    def send(frame, **changes):
        picture = fields.image(
            fields.header(frame * SECOND // 10, "optical"), np.full((*shape, 3), 9, np.uint8), "rgb8"
        )
        camera.publish(filled(Image(), picture | changes))

    def diagnosed(text):
        return "/diagnostics" in listener.last and text in listener.last["/diagnostics"].status[0].message

    with rig.node_process("segmentation_node", mount_of(drive.camera), "__ns:=/left"):
        listener.until(lambda: diagnosed("nothing arrives on /left/camera/image_rect"))
        send(1, height=961)
        listener.until(lambda: diagnosed("does not fit"))
        for frame in range(2, 10):
            listener.last.pop("left/segmentation/labels", None)
            send(frame)
            listener.until(lambda: "left/segmentation/labels" in listener.last, seconds=10)
        listener.until(lambda: diagnosed("nearly black"))
        assert listener.last["left/segmentation/camera_info"].p[0] == pytest.approx(drive.camera.fx)


@pytest.mark.parametrize(("parameter", "cause"), [("modle:=x", "modle: unknown key"), ("model:=x", "no model `x`")])
def test_a_wrong_parameter_ends_the_installed_node_with_one_line(parameter, cause):
    if not (executable := Path(sys.executable).with_name("segmentation_node")).exists():
        pytest.skip("the package is not installed beside this Python")
    bare = {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST", "ROS_DOMAIN_ID": "59", "HOME": str(Path.home())}
    environment = os.environ | bare if "ROS_DISTRO" in os.environ else bare
    ended = subprocess.run(
        [executable, "--ros-args", "-p", parameter], env=environment, capture_output=True, text=True, timeout=60
    )
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)
    assert cause in ended.stderr
