import struct
import subprocess
import sys
import zlib
from contextlib import suppress

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from geoseg_ros import Camera
from geoseg_ros.bags.writer import build
from geoseg_ros.classes import UNLABELLED
from geoseg_ros.config import Config
from geoseg_ros.errors import InputError
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields, stamp_of
from geoseg_ros.messages.calibration import Calibration
from geoseg_ros.messages.depth import depth_of, to_depth
from geoseg_ros.messages.images import to_bgr, to_labels
from geoseg_ros.messages.motion import Motion
from geoseg_ros.messages.transforms import Frames
from geoseg_ros.steps.segment import without_blanks
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.cadence import Cadence
from geoseg_ros.timing.gate import OdometryGate
from geoseg_ros.timing.pairing import Pairer
from geoseg_ros.timing.trajectory import Course

GEOSEG = sys.executable, "-m", "geoseg_ros"
HEAD = fields.header(0, "optical")
MS = SECOND // 1000
PICTURE = np.dstack(np.broadcast_arrays(np.arange(32) + 30, np.arange(24)[:, None] + 110, 200)).astype(np.uint8)
CAMERA = Camera(200, 210, 160, 120, (2, -1, 1), aimed(-1.5, 0.3))


def image(pixels, encoding, **changes):
    return build("sensor_msgs/msg/Image", fields.image(HEAD, pixels, encoding) | changes)


def mosaic(pattern):
    raw = np.empty(PICTURE.shape[:2], np.uint8)
    for (y, x), colour in zip(np.ndindex(2, 2), pattern):
        raw[y::2, x::2] = PICTURE[y::2, x::2, "bgr".index(colour)]
    return raw


def encoded():
    planar = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2YUV_I420).ravel()
    luma, (u, v) = planar[:768].reshape(24, 32), planar[768:].reshape(2, 12, 16)
    uv, vu = np.dstack([u, v]).reshape(12, 32), np.dstack([v, u]).reshape(12, 32)
    bgra = cv2.cvtColor(PICTURE, cv2.COLOR_BGR2BGRA)
    pictures = {"bgr8": PICTURE, "8UC3": PICTURE, "rgb8": PICTURE[..., ::-1], "bgr16": PICTURE * np.uint16(257)}
    pictures |= {"bgra8": bgra, "rgba8": bgra[..., [2, 1, 0, 3]]}
    pictures |= dict.fromkeys(("yuv422", "uyvy"), np.dstack([uv.repeat(2, axis=0), luma]))
    pictures |= dict.fromkeys(("yuv422_yuy2", "yuyv"), np.dstack([luma, uv.repeat(2, axis=0)]))
    pictures |= {"nv12": np.vstack([luma, uv]), "nv21": np.vstack([luma, vu])}
    return pictures | {f"bayer_{pattern}8": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")}


@pytest.mark.parametrize("encoding", encoded())
def test_every_encoding_gives_the_same_picture(encoding):
    assert np.abs(to_bgr(image(encoded()[encoding], encoding, height=24)) - PICTURE.astype(int)).max() <= 3


@pytest.mark.parametrize("encoding", ["rgb8", "bgra8", "bgr16", "yuv422", "bayer_rggb8", "bayer_gbrg8"])
def test_our_pixels_equal_cv_bridges(encoding):
    bridge = pytest.importorskip("cv_bridge").CvBridge()
    message = bridge.cv2_to_imgmsg(np.ascontiguousarray(encoded()[encoding]), encoding)
    assert (to_bgr(message) == bridge.imgmsg_to_cv2(message, "bgr8")).all()


def test_padded_big_endian_rows_of_12_bit_data():
    grey = PICTURE[..., 0]
    padded = np.pad(np.round(grey / 255 * 4095), ((0, 0), (0, 3))).astype(">u2")
    assert (to_bgr(image(padded, "mono16", width=32, is_bigendian=1), bit_depth=12) == grey[..., None]).all()


def test_compressed_bayer_stays_a_mosaic():
    png = {"format": "bayer_rggb8; png compressed ", "data": cv2.imencode(".png", mosaic("rggb"))[1].ravel()}
    assert np.abs(to_bgr(build("sensor_msgs/msg/CompressedImage", png)) - PICTURE.astype(int)).max() <= 2


@pytest.mark.parametrize(
    ("read", "message", "cause"),
    [
        (to_bgr, image(PICTURE, "bgr8", height=25), "does not fit"),
        (to_bgr, image(PICTURE, "hsv"), "not supported"),
        (to_bgr, image(np.zeros((8, 9000), np.uint8), "mono8"), "limit of 8192"),
        (to_bgr, build("sensor_msgs/msg/CompressedImage", {"data": [1, 2, 3]}), "cannot be decoded"),
        (to_labels, image(PICTURE[..., 0], "mono8"), "parking classes"),
        (to_depth, image(PICTURE, "bgr8"), "millimetres"),
        (
            to_depth,
            build("stereo_msgs/msg/DisparityImage", fields.disparity(HEAD, np.ones((2, 2)), 100, 0)),
            "baseline",
        ),
        (Motion(Frames("base_link")).poses, build("nav_msgs/msg/Odometry", {}), "lost"),
    ],
)
def test_an_unusable_message_is_named(read, message, cause):
    with pytest.raises(InputError, match=cause):
        read(message)


def test_invalid_depth_is_unknown():
    disparity = fields.disparity(HEAD, np.array([[25, 1, 0, -1, np.nan, np.inf]]), 100, 0.5) | {"min_disparity": 2}
    for message in (
        build("stereo_msgs/msg/DisparityImage", disparity),
        image(np.array([[2000, 0, 0, 0, 0, 0]], np.uint16), "16UC1"),
        image(np.array([[2, 0, -1, np.nan, np.inf, -np.inf]], np.float32), "32FC1"),
    ):
        np.testing.assert_allclose(to_depth(message), [[2, *[np.nan] * 5]])


def calibrated(config=None, **changes):
    calibration = Calibration(config or Config(camera_position=CAMERA.position, camera_orientation=CAMERA.orientation))
    info = fields.camera_info(HEAD, CAMERA, (240, 320), np.eye(3)) | changes
    calibration.add_info(build("sensor_msgs/msg/CameraInfo", info))
    return calibration


def test_p_applies_with_roi_and_binning_once():
    roi = {"x_offset": 40, "y_offset": 20, "width": 200, "height": 160}
    camera = calibrated(k=np.ones(9), roi=roi, binning_x=2, binning_y=2).camera((80, 100))
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == (100, 105, 59.75, 49.75)


def test_r_turns_the_view():
    turn = Rotation.from_rotvec([0.1, 0.2, 0]).as_matrix()
    assert calibrated(r=turn.ravel()).camera((240, 320)).rotation == pytest.approx(CAMERA.rotation @ turn.T)


@pytest.mark.parametrize(
    ("calibration", "cause"),
    [
        (calibrated(k=np.zeros(9), p=np.zeros(12)), "not calibrated"),
        (calibrated(width=640), "640x240"),
        (calibrated(Config()), "no camera mount"),
        (calibrated(Config(camera_position=(2, -1, 1), camera_orientation=(0, 0, 0, 1))), "optical frame"),
        (calibrated(Config(camera_position=(200, -100, 100), camera_orientation=CAMERA.orientation)), "in metres"),
    ],
)
def test_an_unusable_calibration_is_named(calibration, cause):
    with pytest.raises(InputError, match=cause):
        calibration.camera((240, 320))


def test_the_mount_resolves_through_a_chain():
    def link(parent, child, position, orientation):
        transform = {"translation": fields.xyzw(*position), "rotation": fields.xyzw(*orientation)}
        return {"header": fields.header(0, parent), "child_frame_id": child, "transform": transform}

    calibration, level = calibrated(Config()), (0, 0, 0, 1)
    links = [link("body", "base_link", (0, 0, -0.3), level), link("/body", "mirror", (2, -1, 0.5), level)]
    for group in (links, [link("mirror", "optical", (0, 0, 0.2), CAMERA.orientation)]):
        calibration.frames.add_static(build("tf2_msgs/msg/TFMessage", {"transforms": group}))
    assert calibration.camera((240, 320)).projection == pytest.approx(CAMERA.projection)


def paired(arrivals):
    pairer, pairs = Pairer(0.015), []
    for is_picture, milliseconds in arrivals:
        with suppress(InputError):
            (pairer.add_picture if is_picture else pairer.add_depth)(milliseconds * MS, milliseconds)
        pairs += pairer.pairs(expect_depth=True)
    return [(pair.picture, pair.depth) for pair in pairs]


def jittered_streams(seed):
    """Pictures at 25 Hz, of which the odd tens have no depth, arriving in some mixed order."""
    rng = np.random.default_rng(seed)
    expected = [(t, None if t % 400 == 200 else t + int(rng.integers(-9, 10))) for t in range(1000, 2960, 40)]
    lag = rng.uniform(-150, 150)
    arrivals = [(t, True, t) for t, _ in expected] + [(t + lag, False, t) for _, t in expected if t]
    return [arrival[1:] for arrival in sorted(arrivals)], expected


@pytest.mark.parametrize("seed", range(5))
def test_pairs_do_not_depend_on_arrival_order(seed):
    arrivals, expected = jittered_streams(seed)
    assert paired(arrivals) == expected


@pytest.mark.parametrize("seed", range(5))
def test_our_pairs_equal_message_filters(seed):
    filters = pytest.importorskip("message_filters")
    from sensor_msgs.msg import Image

    from geoseg_ros.nodes.runtime import filled

    inputs, theirs, (arrivals, _) = [filters.SimpleFilter(), filters.SimpleFilter()], [], jittered_streams(seed)
    synchronizer = filters.ApproximateTimeSynchronizer(inputs, 20, 0.015)
    synchronizer.registerCallback(
        lambda depth, picture: theirs.append((stamp_of(picture) // MS, stamp_of(depth) // MS))
    )
    for is_picture, milliseconds in arrivals:
        inputs[is_picture].signalMessage(filled(Image(), {"header": fields.header(milliseconds * MS, "")}))
    assert [pair for pair in paired(arrivals) if pair[1]] == theirs


def test_pictures_go_on_when_depth_stops_and_duplicates_are_dropped():
    pairs = paired([(False, 0), *((True, t) for t in (0, 0, 100, 50, *range(200, 1000, 100)))])
    assert pairs == [(0, 0), *((t, None) for t in range(100, 1000, 100))]


def test_a_frame_waits_for_poses_on_both_sides():
    queue = OdometryGate()
    queue.add_pose(0, Pose(0, 0, 3.1))
    queue.add(25 * MS, "frame")
    assert not list(queue.posed())
    queue.add_pose(100 * MS, Pose(1, 0, -3.1))
    assert list(queue.posed()) == [("frame", pytest.approx((0.25, 0, 3.1208), abs=0.01))]


def test_time_going_back_restarts_but_a_stray_stamp_does_not():
    queue = OdometryGate()
    stamps = [9000, 9020, 0, 9040, 10**9, 9060, 12_000, 9080, 9100, 9120, 1000, 1020, 1040, 1060]
    assert [stamp for stamp in stamps if queue.add_pose(stamp * MS, Pose()) is Course.RESTARTS] == [1040]


def test_missing_messages_are_counted_from_the_stamps():
    cadence = Cadence()
    for milliseconds in (0, 33, 67, 100, 100, 200, 167, 233, 267, 333, 60_000, 60_033):
        cadence.add(milliseconds * MS)
    assert (cadence.missing, cadence.rate) == (3, pytest.approx(30, abs=0.7))


def test_12_bit_data_read_as_16_gets_no_label_and_the_reverse_is_refused():
    message = image(np.full((24, 32), 4000, np.uint16), "mono16")
    assert (without_blanks(np.zeros((24, 32), np.uint8), to_bgr(message)) == UNLABELLED).all()
    assert not without_blanks(np.zeros((24, 32), np.uint8), to_bgr(message, bit_depth=12)).any()
    with pytest.raises(InputError, match="bit_depth over 10"):
        to_bgr(message, bit_depth=10)


def test_a_disparity_of_another_size_and_an_underflowed_window():
    window = {"valid_window": {"x_offset": 2**32 - 5, "width": 2**32 - 60}}
    small = build("stereo_msgs/msg/DisparityImage", fields.disparity(HEAD, np.full((12, 16), 10), 50, 0.4) | window)
    assert depth_of(small, (24, 32)) == pytest.approx(2)
    with pytest.raises(InputError, match="does not line up"):
        depth_of(small, (24, 64))


def test_a_constant_offset_of_the_depth_is_named():
    pairer = Pairer(0.015)
    pairer.add_picture(100 * MS, "picture")
    pairer.add_depth(140 * MS, "depth")
    assert [pair.depth for pair in pairer.pairs(expect_depth=True)] == [None]
    assert pairer.problem == "depth is stamped +0.040 s off"


def test_queues_are_bounded_and_the_newest_frame_stays():
    queue = OdometryGate()
    for stamp in range(1, 1001):
        queue.add(stamp * MS // 10, stamp)
    for stamp in (0, 100 * MS):
        queue.add_pose(stamp, Pose())
    assert ([item for item, _ in queue.posed()], queue.unposed) == (list(range(937, 1001)), 936)


def test_a_picture_that_claims_a_huge_size_is_refused_unread(tmp_path):
    header = b"IHDR" + struct.pack(">IIBBBBB", 30_000, 30_000, 8, 0, 0, 0, 0)
    small = cv2.imencode(".png", PICTURE[..., 0])[1].tobytes()
    (tmp_path / "a.png").write_bytes(small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:])
    ended = subprocess.run([*GEOSEG, "segment", tmp_path / "a.png", "-o", tmp_path / "out"], capture_output=True)
    assert (ended.returncode, len(ended.stderr.splitlines())) == (1, 1)


@pytest.mark.parametrize("error", [-900, -500, 300, 500, 900, 3000])
@pytest.mark.parametrize("lasting", [False, True])
def test_a_wrong_clock_neither_moves_nor_shortens_the_street(error, lasting):
    queue, courses = OdometryGate(), set()
    for tick in range(200):
        wrong = tick >= 100 if lasting else tick == 100
        courses.add(queue.add_pose((5000 + 20 * tick + error * wrong) * MS, Pose(50 + 0.2 * tick)))
    assert queue.trajectory.stitch == Pose()
    assert Course.RESTARTS not in courses


@pytest.mark.parametrize("error", [100, 200, 500, 900, 4000])
@pytest.mark.parametrize("stray", ["odometry", "picture"])
def test_a_stamp_ahead_of_its_time_misplaces_no_frame_and_costs_no_other(stray, error):
    pairer, queue, places = Pairer(0.015), OdometryGate(), {}
    for tick in range(100):
        now = 5000 + 25 * tick
        pairer.add_picture((now + error * (tick == 50 and stray == "picture")) * MS, tick)
        pairer.add_depth(now * MS, "depth")
        for pair in pairer.pairs(expect_depth=True):
            queue.add(pair.stamp, pair.picture)
        course = queue.add_pose((now + error * (tick == 50 and stray == "odometry")) * MS, Pose(50 + tick / 4))
        assert course is Course.GOES_ON
        places |= {frame: pose.x for frame, pose in queue.posed()}
    assert places == pytest.approx({tick: 50 + tick / 4 for tick in range(100) if tick != 50 or stray == "odometry"})


@pytest.mark.parametrize("period", [20, 100, 500])
@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("jump", [Pose(3), Pose(80), Pose(0, -40, 1)])
def test_a_jump_of_steady_odometry_is_stitched_over(jump, lasting, period):
    queue, places = OdometryGate(), {}
    for tick in range(60):
        pose = Pose(50 + tick * period / 100)
        queue.add(tick * period * MS, pose.x)
        wrong = tick >= 30 if lasting else tick == 30
        assert queue.add_pose(tick * period * MS, jump @ pose if wrong else pose) is Course.GOES_ON
        places |= {true: pose.x for true, pose in queue.posed()}
    assert len(places) >= 59
    assert list(places.values()) == pytest.approx(list(places))


@pytest.mark.parametrize("blind", [0, 180])
@pytest.mark.parametrize("silent", [10, 60, 125, 135, 160])
def test_a_clock_that_goes_back_while_the_odometry_is_silent_misplaces_no_frame(silent, blind):
    queue, errors = OdometryGate(), []
    for tick in range(450):
        stamp, x = (9000 + 25 * tick - 3000 * (tick >= 200)) * MS, 50 + tick / 4
        if not 200 <= tick < 200 + blind:
            queue.add(stamp, x)
        if not 200 <= tick < 200 + silent:
            queue.add_pose(stamp, Pose(x))
        errors += [pose.x - true for true, pose in queue.posed()]
    assert len(errors) > 260
    assert errors == pytest.approx([0] * len(errors))
