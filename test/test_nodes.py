"""The nodes as processes, over DDS on localhost."""

import array
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml

rclpy = pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PoseArray
from nav_msgs.msg import OccupancyGrid
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from sensor_msgs.msg import CameraInfo, CompressedImage, Image, PointCloud2
from std_msgs.msg import Float64MultiArray, UInt32
from std_srvs.srv import Trigger
from stereo_msgs.msg import DisparityImage
from visualization_msgs.msg import Marker, MarkerArray

from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import OUR_OUTPUT, Topics
from geoseg_ros.bags.writer import write_bag
from geoseg_ros.config import Config
from geoseg_ros.files import shipped
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields, stamp_of
from geoseg_ros.messages.depth import to_depth
from geoseg_ros.messages.images import to_labels
from geoseg_ros.nodes import drawing, rig
from geoseg_ros.nodes.player import Player
from geoseg_ros.nodes.runtime import filled, latched, ros_session
from geoseg_ros.survey.slots import Slot
from geoseg_ros.timing import SECOND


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


@pytest.mark.parametrize("name", ["kitti_0005", "nuscenes_0916_front_right"])
def test_the_live_nodes_count_a_real_drive_as_replay_does(geoseg, data, name, tmp_path):
    bag = Bag(data / "drives" / name / "bag")
    geoseg("replay", bag.path, "-o", tmp_path)
    replayed = json.loads((tmp_path / "slots.json").read_text())
    live = rig.count_live(bag, mount_of(Inputs(bag, Config(), Topics()).camera))
    assert live == (replayed["free_count"], replayed["parked_count"])
    assert replayed["parked_count"] >= 3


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
        cells, corner = np.reshape(grid.data, (grid.info.height, grid.info.width)), grid.info.origin.position

        def around(x, y):
            row, column = (round(metres / grid.info.resolution) for metres in (y - corner.y, x - corner.x))
            return cells[row - 5 : row + 5, column - 5 : column + 5]

        car = drive.truth()["parked"][-1]
        assert set(around(space.x + 2.5, space.y).ravel()) == {0}
        assert 100 in around(car["x"], car["y"] + 0.7)
        assert {-1, 0, 50, 100} == set(grid.data)

        assert call(listener, Trigger, "parking/reset").message == "was 1 free, 3 parked"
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


def call(listener, kind, service, **request):
    client = listener.node.create_client(kind, service)
    assert client.wait_for_service(30)
    listener.until((future := client.call_async(kind.Request(**request))).done)
    return future.result()


def test_thresholds_change_at_run_time_and_ctrl_c_logs_the_open_slots(listener, drive, simulated, tmp_path):
    def set_to(name, value):
        parameters = [Parameter(name, value=value).to_parameter_msg()]
        return call(listener, SetParameters, "parking_node/set_parameters", parameters=parameters).results[0]

    def logged():
        return [json.loads(line) for line in (tmp_path / "slots.jsonl").read_text().splitlines()]

    listener.listen(UInt32, "parking/free_count", latched())
    listener.listen(MarkerArray, "parking/summary")
    # Nobody publishes /clock, which must not matter.
    parameters = mount_of(drive.camera) | {"slot_log": tmp_path / "slots.jsonl", "use_sim_time": True}
    with rig.node_process("segmentation_node", parameters), rig.node_process("parking_node", parameters):
        (player := Player(Bag(simulated / "bag"))).wait_for_nodes(rig.STARTUP)
        player.play(1)
        listener.until(lambda: listener.count("parking/free_count") == 1)
        described = call(listener, DescribeParameters, "parking_node/describe_parameters", names=["reach", "side"])
        reach, side = described.descriptors
        assert (reach.floating_point_range[0].to_value, reach.read_only, side.read_only) == (8, False, True)
        assert "more than clearance" in set_to("reach", 1.5).reason
        assert not set_to("space_length", 600).successful
        assert set_to("space_length", 3).successful
        listener.until(lambda: listener.count("parking/free_count") == 2)
        listener.until(lambda: listener.last["parking/summary"].markers[0].text == "2 free\n3 parked")
        before = logged()
    assert 0 < len(before) < len(logged())
    assert [slot.get("capacity", 0) for slot in logged()] == [0, 0, 2, 0]


def test_diagnostics_name_a_qos_mismatch_drops_and_lost_depth(listener, drive):
    shot, head, said = drive.shot(1), fields.header(0, "optical"), []
    a_quarter_known = np.pad(np.full((240, 80), 5000, np.uint16), ((0, 0), (0, 240)))
    info = filled(CameraInfo(), fields.camera_info(head, drive.camera, drive.shape, np.eye(3)))
    listener.node.create_publisher(CameraInfo, "camera/camera_info", latched()).publish(info)
    images = listener.node.create_publisher(Image, "camera/image_rect", 200)
    jpegs = listener.node.create_publisher(CompressedImage, "camera/image_rect/compressed", 200)
    depths = listener.node.create_publisher(Image, "camera/depth", 200)
    listener.node.create_publisher(DisparityImage, "camera/disparity", rclpy.qos.qos_profile_sensor_data)
    listener.node.create_subscription(DiagnosticArray, "/diagnostics", lambda m: said.append(m.status[0]), 10)
    listener.listen(Image, "segmentation/labels")

    def send(frame, with_depth=True):
        head = fields.header(frame * SECOND // 10, "optical")
        if with_depth:
            depths.publish(filled(Image(), fields.image(head, a_quarter_known, "16UC1")))
        images.publish(filled(Image(), fields.image(head, shot.image, "bgr8")))
        jpegs.publish(filled(CompressedImage(), {"header": head, "data": cv2.imencode(".jpg", shot.image)[1].ravel()}))

    def labelled(frame):
        labels = listener.last.get("segmentation/labels")
        return labels and stamp_of(labels) == frame * SECOND // 10

    def readings(key):
        return [float(each.value) for status in said for each in status.values if each.key == key]

    strict = {"qos_overrides./camera/disparity.subscription.reliability": "reliable"}
    with rig.node_process("segmentation_node", mount_of(drive.camera) | strict) as node:
        listener.until(lambda: said and "reliability: best_effort" in said[-1].message)
        for frame in range(1, 9):
            send(frame)
            listener.until(partial(labelled, frame), seconds=10)
        listener.until(lambda: not jpegs.get_subscription_count())
        listener.until(lambda: 25 in readings("median depth coverage (%)"))
        node.send_signal(signal.SIGSTOP)  # as a slow callback would
        for frame in range(9, 29):
            send(frame)
        node.send_signal(signal.SIGCONT)
        listener.until(lambda: labelled(28) and max(readings("frames dropped")) > 0)
        for frame in range(29, 40):
            send(frame, with_depth=False)
            time.sleep(0.05)
        listener.until(lambda: labelled(39) and any("going on without depth" in status.message for status in said))


def test_diagnostics_name_a_wrong_mount_and_then_a_frozen_camera(listener, drive, recorded, tmp_path):
    held = [entry for entry in recorded if entry.topic.endswith("compressed")][-25]
    later = [entry.topic == held.topic and entry.time > held.time for entry in recorded]
    still = {"data": held.fields["data"]}
    write_bag(tmp_path / "bag", [e._replace(fields=e.fields | still) if x else e for e, x in zip(recorded, later)])
    mount = {"camera_position": drive.camera.position, "camera_angles": tuple(np.add(drive.camera.angles, (0, 8, 0)))}
    said = []
    listener.node.create_subscription(DiagnosticArray, "/diagnostics", lambda m: said.append(m.status[0]), 100)
    listener.listen(Float64MultiArray, "parking/mount_correction", latched())
    with ExitStack() as stack:
        for name in rig.NODES:
            stack.enter_context(rig.node_process(name, mount))
        player = Player(Bag(tmp_path / "bag"))
        player.wait_for_nodes(rig.STARTUP, lambda: True)
        player.play(1.0)
        listener.until(lambda: any("the picture stands still" in status.message for status in said), seconds=20)
        assert listener.node.count_subscribers("parking/mount_correction") == 2
    frozen = next(status for status in said if "stands still" in status.message)
    assert frozen.level == DiagnosticStatus.ERROR
    assert "m of kerb not surveyed" in frozen.message
    assert "the mount is off" in frozen.message
    assert np.degrees(listener.last["parking/mount_correction"].data[0]) == pytest.approx(-8, abs=1)


def test_depth_from_motion_leaves_a_sensors_depth_unread(listener):
    def is_heard(topic):
        return listener.node.count_subscribers(f"/moving/{topic}") > 0

    with rig.node_process("segmentation_node", {"depth_source": "motion"}, "__ns:=/moving"):
        listener.until(lambda: is_heard("camera/disparity") and is_heard("parking/mount_correction"))  # the last made
        assert not is_heard("camera/depth")


def test_the_plan_refuses_a_slot_log_that_the_node_would(refusal, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes")
    assert "something else than slots" in refusal("plan", "--slot-log", notes)
    assert str(tmp_path) in refusal("plan", "--slot-log", tmp_path)
    assert notes.read_text() == "my notes"


def test_a_large_image_is_not_filled_byte_by_byte():
    """Humble checks each byte of anything but an `array`, and makes one of it, so the message itself cannot tell."""
    pixels = np.arange(960 * 1280).astype(np.uint8).reshape(960, 1280)
    assigned = []

    class Watched(Image):
        def __setattr__(self, name, value):
            assigned.append((name, value))
            super().__setattr__(name, value)

    message = filled(Watched(), fields.image(fields.header(0, ""), pixels, "mono8"))
    assert isinstance(dict(assigned)["data"], array.array)
    assert message.data.tobytes() == pixels.tobytes()


def test_ctrl_c_is_quiet_while_a_node_starts(listener):
    with rig.node_process("parking_node", {}) as node:
        status = Path(f"/proc/{node.pid}/status")
        listener.until(lambda: int(status.read_text().split("SigCgt:")[1].split()[0], 16) >> (signal.SIGTERM - 1) & 1)
    assert node.returncode == 0


def test_markers_replace_an_earlier_nodes_and_are_deleted_by_id():
    draw, head = drawing.SlotMarkers(), fields.header(0, "odom")
    slots = [Slot(number, Pose(), 7, 2, 1, 1) for number in (1, 2)]
    first, *added = draw(head, slots)["markers"]
    assert (first.action, first.header.frame_id) == (Marker.DELETEALL, "odom")
    assert len({(marker.ns, marker.id) for marker in added}) == 4
    assert {m.id for m in draw(head, slots[1:])["markers"] if m.action == Marker.DELETE} == {1}


def test_rviz_shows_topics_that_the_nodes_publish():
    displays = yaml.safe_load(shipped("config/parking.rviz").read_text())["Visualization Manager"]["Displays"]
    assert len(displays) == 7
    assert all(OUR_OUTPUT.search(f"/{display['Topic']['Value']}") for display in displays)


def test_nothing_is_left_to_compile_once_the_nodes_are_ready(raw, simulated):
    """A node would drop seconds of its first drive."""
    code = """
import gc, numba, pathlib, sys
from geoseg_ros.replay.run import Config, Replay, Topics
def compiled():
    return sum(len(each.signatures) for each in gc.get_objects() if isinstance(each, numba.core.dispatcher.Dispatcher))
replays = [Replay(pathlib.Path(bag), Config(), Topics()) for bag in sys.argv[1:]]
before = compiled()
for replay in replays:
    replay.run()
assert compiled() == before > 0
"""
    subprocess.run([sys.executable, "-c", code, raw[1], simulated / "bag"], check=True)
