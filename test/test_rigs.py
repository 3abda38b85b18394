"""Recordings as real rigs make them give the clean drive's slots, in `replay` and in `check` alike."""

import json
import shutil
import struct
from contextlib import ExitStack
from dataclasses import replace

import cv2
import numpy as np
import pytest
import zstandard
from mcap.writer import IndexType, Writer
from scipy.spatial.transform import Rotation

from geoseg_ros import Camera
from geoseg_ros.bags.inputs import Inputs
from geoseg_ros.bags.reader import Bag
from geoseg_ros.bags.topics import COMPRESSED, DISPARITY, IMAGE, INFO, Topics
from geoseg_ros.bags.writer import Entry, build, typestore, write_bag
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.geometry.lens import Lens
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.rectification import Rectifier, view_for
from geoseg_ros.messages import fields
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.depth import to_depth
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.messages.motion import POSES, TRANSFORMS, TWISTS
from geoseg_ros.replay.run import Replay

PICTURE, CALIBRATION, DEPTH = "/camera/image_rect/compressed", "/camera/camera_info", "/camera/disparity"
OPTICAL = "camera_optical"
TURN = Rotation.from_rotvec([0.05, 0, 0]).as_matrix()


def changed(entries, topic, change=lambda given: {}, to=None, kind=None):
    return [
        Entry(each.time, to or topic, kind or each.kind, each.fields | change(each.fields))
        if each.topic == topic
        else each
        for each in entries
    ]


def without(entries, topic):
    return [each for each in entries if each.topic != topic]


def info(entries, **changes):
    return changed(entries, CALIBRATION, lambda given: changes)


def in_frame(entries, frame, *topics):
    for topic in topics:
        entries = changed(entries, topic, lambda given: {"header": given["header"] | {"frame_id": frame}})
    return entries


def shifted(x=0, y=0, z=0):
    return np.vstack([np.column_stack([np.eye(3), [x, y, z]]), [0, 0, 0, 1]])


def link(parent, child, matrix):
    turn = Rotation.from_matrix(matrix[:3, :3]).as_quat()
    transform = {"translation": fields.xyzw(*matrix[:3, 3]), "rotation": fields.xyzw(*turn)}
    return {"header": fields.header(0, parent), "child_frame_id": child, "transform": transform}


def linked(entries, *links):
    return changed(entries, "/tf_static", lambda given: {"transforms": [link(*each) for each in links]})


def planar(odometry):
    place, turn = odometry["pose"]["pose"].values()
    return Pose(place["x"], place["y"], 2 * np.arctan2(turn["z"], turn["w"]))


def metres(disparity):
    return to_depth(build(DISPARITY, disparity))


def depth_image(disparity):
    return fields.image(disparity["header"], metres(disparity), "32FC1")


def packed_depth(disparity):
    values = np.nan_to_num(10100 / metres(disparity) - 100).clip(0, 65535).astype(np.uint16)
    data = struct.pack("<iff", 0, 10100, -100) + cv2.imencode(".png", values)[1].tobytes()
    return {"format": "32FC1; compressedDepth png", "data": np.frombuffer(data, np.uint8)}


# Whole drives


def lidar_odometry(entries, camera):
    lidar = Pose(3, 0.5, np.pi)
    entries = linked(entries, ("base_link", OPTICAL, camera.mount), ("base_link", "lidar", lidar.matrix))

    def moved(given):
        return {"child_frame_id": "lidar", "pose": {"pose": fields.pose(planar(given) @ lidar)}}

    return changed(entries, "/odom", moved)


def everything_on_tf(entries, camera):
    def tree(given):
        motion = link("odom", "base_footprint", planar(given).matrix) | {"header": given["header"]}
        mount = link("base_link", OPTICAL, shifted(z=-0.9) @ camera.mount)
        return {"transforms": [motion, link("base_footprint", "base_link", shifted(z=0.9)), mount]}

    return changed(without(entries, "/tf_static"), "/odom", tree, "/tf", TRANSFORMS)


def speed_and_yaw_rate(entries, camera):
    odometry = [each for each in entries if each.topic == "/odom"]
    twists = []
    for one, other in zip(odometry, odometry[1:]):
        x, y, yaw = np.array(planar(one.fields).inverse @ planar(other.fields)) * 1e9 / (other.time - one.time)
        twist = {"linear": fields.xyzw(x, y, 0), "angular": fields.xyzw(0, 0, yaw)}
        for topic in ("/vehicle/twist", "/cmd_vel"):
            twists.append(Entry(one.time, topic, TWISTS[0], {"header": fields.header(one.time, ""), "twist": twist}))
    return sorted(without(entries, "/odom") + twists, key=lambda each: each.time)


def poses_at_1_hz(entries, camera):
    odometry = [each for each in entries if each.topic == "/odom"]
    kept = changed([*odometry[:-1:50], odometry[-1]], "/odom", lambda given: given["pose"], "/pose", POSES[0])
    return sorted(without(entries, "/odom") + kept, key=lambda each: each.time)


def raw_colour_with_packed_depth(entries, camera):
    entries = changed(info(entries, d=[-1e-3, 0, 0, 0, 0, 0, 0, 0]), PICTURE, to="/camera/color/image_raw/compressed")
    return changed(entries, DEPTH, packed_depth, "/camera/aligned_depth_to_color/image_raw/compressedDepth", COMPRESSED)


def slots_of(bag):
    replay = Replay(bag, Config(), Topics())
    replay.run()
    return replay.pipeline.slots, replay.problems


@pytest.fixture(scope="module")
def clean(simulated):
    slots = slots_of(simulated / "bag")[0]
    assert sorted(bool(slot.capacity) for slot in slots) == [False, False, False, True]
    return slots


@pytest.mark.parametrize(
    "rig", [lidar_odometry, everything_on_tf, speed_and_yaw_rate, poses_at_1_hz, raw_colour_with_packed_depth]
)
def test_a_rig_gives_the_clean_drives_slots(rig, recorded, drive, clean, tmp_path):
    write_bag(tmp_path / "bag", rig(recorded, drive.camera))
    slots, problems = slots_of(tmp_path / "bag")
    assert [slot.capacity for slot in slots] == [slot.capacity for slot in clean]
    origin = (
        planar(next(each for each in recorded if each.topic == "/odom").fields) if rig is speed_and_yaw_rate else Pose()
    )
    assert max((origin @ slot.pose).distance(true.pose) for slot, true in zip(slots, clean)) < 0.4
    assert not problems


def test_the_live_nodes_take_a_twist_and_a_raw_picture_with_compressed_depth(recorded, drive, tmp_path):
    rclpy = pytest.importorskip("rclpy")
    from sensor_msgs.msg import Image

    from geoseg_ros.nodes import rig
    from geoseg_ros.nodes.player import Player
    from geoseg_ros.nodes.runtime import ros_session

    entries = speed_and_yaw_rate(raw_colour_with_packed_depth(recorded, drive.camera), drive.camera)
    only_legal_in_ros_1 = Entry(entries[0].time, "/gnss/3d_fix", "std_msgs/msg/Bool", {})
    write_bag(tmp_path / "bag", [only_legal_in_ros_1, *entries])
    raw = ["camera/image_raw:=camera/color/image_raw", "camera/raw_depth:=camera/aligned_depth_to_color/image_raw"]
    rectified = [f"camera/{name}:=rectified/{name}" for name in ("image_rect", "camera_info", "depth")]
    nodes = {"rectify_node": raw, "segmentation_node": rectified, "parking_node": ["odom:=vehicle/twist"]}
    parameters = {"camera_position": drive.camera.position, "camera_orientation": drive.camera.orientation}
    parameters["slot_log"] = tmp_path / "slots.jsonl"
    depths = []
    rig.keep_to_this_machine()
    with ros_session([]), ExitStack() as stack:
        for name, remappings in nodes.items():
            stack.enter_context(rig.node_process(name, parameters, *remappings))
        player = Player(Bag(tmp_path / "bag"))
        player.create_subscription(Image, "segmentation/depth", depths.append, 1)
        player.wait_for_nodes(rig.STARTUP)
        player.play(1)
        rclpy.spin_once(player, timeout_sec=5)
    assert np.isfinite(to_depth(depths[-1])).mean() > 0.5
    kinds = [json.loads(line)["kind"] for line in parameters["slot_log"].read_text().splitlines()]
    assert sorted(kinds) == ["free", "parked", "parked", "parked"]


def test_a_node_takes_its_mount_and_motion_from_tf_while_nothing_is_on_odom(recorded, drive):
    """The transforms are handed to it, since `tf2_msgs` may be absent."""
    pytest.importorskip("rclpy")
    from geoseg_ros.nodes import rig
    from geoseg_ros.nodes.posed_node import PosedNode
    from geoseg_ros.nodes.runtime import ros_session

    rig.keep_to_this_machine()
    with ros_session([]):
        node = PosedNode("posed", "picture", live=())
        node.calibration.add_info(build(INFO, next(each.fields for each in recorded if each.kind == INFO)))
        for each in everything_on_tf(recorded, drive.camera):
            if each.topic == "/tf":
                node.on_transforms(build(TRANSFORMS, each.fields))
        last = [each for each in recorded if each.topic == "/odom"][-1]
        assert node.gate.trajectory.at(last.time) == pytest.approx(planar(last.fields))
        assert node.calibration.camera(drive.shape).projection == pytest.approx(drive.camera.projection)


# What a bag's first messages say


@pytest.fixture
def start(recorded):
    return without(recorded[:60], "/truth/labels")


@pytest.fixture
def inputs(tmp_path):
    def read(entries, image=None, **settings):
        shutil.rmtree(tmp_path / "bag", ignore_errors=True)
        write_bag(tmp_path / "bag", entries)
        return Inputs(Bag(tmp_path / "bag"), Config(**settings), Topics(image))

    return read


def second_camera(entries, camera):
    return info(entries, p=np.column_stack([camera.matrix, [-camera.fx * 0.5, 0, 0]]).ravel())


def binned(entries, camera):
    sensor = camera.resized((240, 320), (240, 640))
    return info(entries, **fields.camera_info(fields.header(0, OPTICAL), sensor, (240, 640), np.eye(3)), binning_x=2)


def depth_camera(entries, camera):
    entries = changed(
        changed(entries, PICTURE, to="/depth_camera/image_raw/compressed"), CALIBRATION, to="/depth_camera/camera_info"
    )
    second = [each._replace(topic="/depth_camera/depth/camera_info") for each in entries if each.kind == INFO]
    return changed(entries + second, DEPTH, depth_image, "/depth_camera/depth/image_raw", IMAGE)


CAMERAS = {
    "no frame in the CameraInfo": lambda e, c: in_frame(e, "", CALIBRATION),
    "no frame in the picture": lambda e, c: in_frame(e, "", PICTURE),
    "no frame in the depth": lambda e, c: in_frame(e, "", DEPTH),
    "a stereo R": lambda e, c: info(e, r=TURN.ravel()),
    "a second camera with its own frame": lambda e, c: linked(
        second_camera(e, c), ("base_link", "left", c.mount @ shifted(-0.5)), ("left", OPTICAL, shifted(0.5))
    ),
    "unequal binning": binned,
    "a camera named depth": depth_camera,
}


@pytest.mark.parametrize("case", CAMERAS)
def test_the_camera_and_its_depth_are_found(case, start, drive, inputs):
    found = inputs(CAMERAS[case](start, drive.camera))
    assert found.camera.projection == pytest.approx(drive.camera.projection)
    assert found.topics.depth


def test_a_second_camera_is_off_the_first_ones_frame_and_has_not_its_disparity(start, drive, inputs):
    first = ("base_link", OPTICAL, drive.camera.mount @ shifted(-0.5))
    found = inputs(linked(second_camera(start, drive.camera), first))
    assert found.camera.projection == pytest.approx(drive.camera.projection)
    assert (found.topics.depth, "first camera's" in found.unused_depth) == (None, True)
    downstream = Calibration(Config())  # as parking_node is of segmentation_node
    downstream.frames = found.calibration.frames
    downstream.add_info(build(INFO, found.calibration.resized_info(0, found.shape, found.shape)))
    assert downstream.camera(found.shape).projection == pytest.approx(drive.camera.projection)


def test_r_turns_the_view_if_it_is_ours_or_large_or_said_to(start, drive, inputs):
    large = Rotation.from_rotvec([0, 0.4, 0]).as_matrix()
    ours = changed(info(start, r=TURN.ravel()), CALIBRATION, to="/rectified/camera_info")
    ours = changed(ours, PICTURE, to="/rectified/image_rect/compressed")
    assert inputs(info(start, r=large.ravel())).camera.rotation == pytest.approx(drive.camera.rotation @ large.T)
    turned = pytest.approx(drive.camera.rotation @ TURN.T)
    assert inputs(info(start, r=TURN.ravel()), camera_frame="raw").camera.rotation == turned
    assert inputs(ours, "/rectified/image_rect/compressed").camera.rotation == turned


def test_the_check_catches_the_other_reading_of_r(geoseg, recorded, drive, tmp_path):
    raw_frame = ("base_link", OPTICAL, drive.camera.turned(TURN).mount)
    write_bag(tmp_path / "bag", linked(info(recorded, r=TURN.ravel()), raw_frame))
    assert "set camera_frame to raw" in geoseg("check", tmp_path / "bag")[2]


def test_a_rectified_picture_under_a_raw_name_is_named_and_can_be_said_to_be_so(
    geoseg, recorded, drive, inputs, tmp_path
):
    entries = changed(recorded, PICTURE, to="/camera/image_raw/compressed")
    entries = info(entries, k=[180, 0, 175, 0, 180, 140, 0, 0, 1], d=[-0.2, 0.05, 0, 0, 0])
    assert inputs(entries, image_kind="rectified").camera.projection == pytest.approx(drive.camera.projection)
    status, _, error = geoseg("replay", tmp_path / "bag", "-o", tmp_path / "out")
    assert (status, "set image_kind to rectified" in error) == (1, True)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        (lambda given: {"header": given["header"] | {"frame_id": "other"}}, f"the depth on {DEPTH} is not used"),
        (lambda given: {"min_disparity": 500}, "holds no valid value"),
    ],
)
def test_depth_that_is_not_used_is_said(geoseg, start, tmp_path, changes, said):
    write_bag(tmp_path / "bag", changed(start, DEPTH, changes))
    for command in (["check"], ["replay", "-o", tmp_path / "out"]):
        status, *printed = geoseg(*command, tmp_path / "bag")
        assert (status, said in "".join(printed)) == (0, True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"k": np.zeros(9), "p": np.zeros(12), "width": 0, "height": 0}, "not calibrated"),
        ({"width": 640, "binning_x": 2}, "contradicts its binning"),
        ({"width": 640, "height": 480}, "contradicts its size"),
        ({"width": 400}, "400x240 pixels, but the image is 320x240"),
    ],
)
def test_check_and_replay_refuse_a_calibration_alike(refusal, start, tmp_path, changes, cause):
    write_bag(tmp_path / "bag", info(start, **changes))
    assert cause in (error := refusal("check", tmp_path / "bag"))
    assert refusal("replay", tmp_path / "bag", "-o", tmp_path / "out") == error


# Depth


def ground_depth(rays, camera):
    """Along `camera`'s axis, to the ground that each of `rays` meets."""
    return np.where(rays[..., 2] < -0.2, -camera.position[2] / rays[..., 2] * (rays @ camera.rotation[:, 2]), np.nan)


@pytest.mark.parametrize("is_rectified", [False, True])
def test_a_raw_pictures_depth_is_rectified_with_it(is_rectified):
    camera = Camera(300, 300, 320, 240, (2, -1, 1), aimed(-1.4, 0.6, 0.9))  # so rolled that the view is turned
    distortion = np.array([-0.05, 0.01, 0, 0, 0])
    rectified = replace(camera, fx=250, fy=250).turned(TURN.T)
    given = fields.camera_info(fields.header(0, ""), rectified, (480, 640), TURN)
    calibration = Calibration(Config(camera_position=camera.position, camera_orientation=camera.orientation))
    calibration.add_info(build(INFO, given | {"k": camera.matrix.ravel(), "d": distortion}))
    pixels = np.indices((480, 640))[::-1].reshape(2, -1).T.astype(float)
    plane = cv2.undistortPoints(pixels[:, None], camera.matrix, distortion).reshape(480, 640, 2)
    rays = np.dstack([plane, np.ones((480, 640))]) @ camera.rotation.T
    depth = ground_depth(rectified.rays((480, 640)), rectified) if is_rectified else ground_depth(rays, camera)

    lens = calibration.lens((480, 640))
    view, shape = view_for(lens)
    seen = calibration.depth_lens(lens, build(IMAGE, {}), "depth/image_rect" if is_rectified else "depth/image")
    found = Rectifier(lens, view, shape=shape).depth(depth.astype(np.float32), seen)
    errors = np.abs(found / ground_depth(view.rays(shape), view) - 1)
    assert np.isfinite(errors).mean() > 0.3
    assert np.nanmax(errors) < 0.02


def test_an_ordinary_lens_keeps_its_picture():
    lens = Lens(Camera(360, 360, 304, 86, (1, 0, 1.6), aimed(0, 0)), (187, 621), "plumb_bob", (1e-5, 0, 0, 0))
    picture = np.random.default_rng(0).integers(0, 256, lens.shape, np.uint8)
    view, shape = view_for(lens)
    assert (Rectifier(lens, view, shape=shape)(picture) == picture).all()


@pytest.mark.parametrize(
    ("values", "smallest", "baseline"),
    [([-25, -10, -65], -64, -0.5), ([-25, -10, 1], 0, -0.5), ([25, 10, -1], 0, -0.5), ([25, 10, -3], -8, 0.5)],
)
def test_a_disparity_has_its_baselines_sign(values, smallest, baseline):
    disparity = fields.disparity(fields.header(0, ""), np.array([values]), 100, baseline) | {"min_disparity": smallest}
    np.testing.assert_allclose(metres(disparity), [[2, 5, np.nan]])


def rvl(values):
    """Slowly, as Wilson's paper has it."""
    numbers, previous, rest = [], 0, values.ravel().tolist()
    while rest:
        zeros = next((index for index, value in enumerate(rest) if value), len(rest))
        count = [*rest[zeros:], 0].index(0)
        numbers += zeros, count
        for value in rest[zeros : zeros + count]:
            numbers.append(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
        rest = rest[zeros + count :]
    digits = ""
    for number in numbers:
        *more, last = f"{number:o}"[::-1]
        digits += "".join(f"{int(digit) + 8:x}" for digit in more) + last
    words = [int(digits[at : at + 8].ljust(8, "0"), 16) for at in range(0, len(digits), 8)]
    return np.array([*values.shape[::-1], *words], "<u4").tobytes()


@pytest.mark.parametrize("form", ["16UC1; compressedDepth", "16UC1; compressedDepth rvl", "16UC1; png compressed "])
def test_compressed_depth_is_the_plain_one(form):
    rng = np.random.default_rng(0)
    values = (rng.integers(1, 65536, (12, 16)) * (rng.random((12, 16)) < 0.7)).astype(np.uint16)
    data = bytes(12 * ("Depth" in form)) + (rvl(values) if "rvl" in form else cv2.imencode(".png", values)[1].tobytes())
    message = build(COMPRESSED, {"format": form, "data": list(data)})
    np.testing.assert_allclose(to_depth(message), np.where(values, values / 1000, np.nan), rtol=1e-6)
    with pytest.raises(InputError, match=r"damaged|cannot be decoded"):
        to_depth(replace(message, data=message.data[:40]))


def test_a_bayer_picture_that_was_compressed_as_grey_is_grey():
    grey = np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8)
    packed = {"format": "bayer_rggb8; png compressed mono8", "data": cv2.imencode(".png", grey)[1].ravel()}
    assert (to_bgr(build(COMPRESSED, packed)) == grey[..., None]).all()


# Bags


@pytest.mark.parametrize("encoding", ["cdr", "ros1"])
@pytest.mark.parametrize(
    "layout",
    [{}, {"use_chunking": False}, {"index_types": IndexType.CHUNK}, {"repeat_channels": False}],
    ids=["indexed", "no chunks", "no message index", "no channels in the summary"],
)
def test_any_whole_mcap_file_is_read_whole_and_in_order(simulated, tmp_path, layout, encoding):
    topics = "/odom", CALIBRATION
    records = list(Bag(simulated / "bag").records(topics))
    with (tmp_path / "plain.mcap").open("wb") as file:
        writer = Writer(file, chunk_size=20_000, **layout)
        writer.start(profile="")
        writer.add_message(writer.register_channel("/notes", "json", schema_id=0), 0, b"{}", 0)
        for topic in topics:  # one after the other
            own = [record for record in records if record.topic == topic]
            name = own[0].kind.replace("/msg/", "/") if encoding == "ros1" else own[0].kind
            channel = writer.register_channel(topic, encoding, writer.register_schema(name, "", b""))
            for _, kind, time, cdr in own:
                writer.add_message(
                    channel, time, bytes(typestore().cdr_to_ros1(cdr, kind)) if encoding == "ros1" else cdr, time
                )
        writer.finish()
    bag = Bag(tmp_path / "plain.mcap")
    read = list(bag.records(bag.topics))
    assert (sorted(read), bag.complete) == (sorted(records), True)
    assert [record.time for record in read] == [record.time for record in records]


@pytest.mark.parametrize("command", ["check", "replay"])
def test_a_compressed_file_needs_no_metadata_and_is_unpacked_once(geoseg, start, tmp_path, monkeypatch, command):
    write_bag(tmp_path / "bag", start)
    (tmp_path / "bag.mcap.zstd").write_bytes(zstandard.compress(next(tmp_path.glob("bag/*.mcap")).read_bytes()))
    unpack = Bag._unpacked
    made = []
    monkeypatch.setattr(Bag, "_unpacked", lambda bag, path: made.append(path) or unpack(bag, path))
    assert geoseg(command, tmp_path / "bag.mcap.zstd", *["-o", tmp_path / "out"] * (command == "replay"))[0] == 0
    assert len(made) == 1
