"""Each source of motion gives the vehicle's poses."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from geoseg_ros.bags.writer import build
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import fields
from geoseg_ros.messages.motion import ODOMETRY, POSES, TRANSFORMS, TWISTS, Motion
from geoseg_ros.messages.transforms import Frames
from geoseg_ros.timing import SECOND
from geoseg_ros.timing.gate import OdometryGate
from geoseg_ros.timing.trajectory import Course

SPEED, TURN = 8.0, 0.2
TIMES = np.arange(100) / 50
SENSOR = np.vstack([np.column_stack([Rotation.from_quat(aimed(2.5, 0.3)).as_matrix(), [1.5, -0.7, 1.2]]), [0, 0, 0, 1]])


def true_pose(time):
    return Pose(SPEED / TURN * np.sin(TURN * time), SPEED / TURN * (1 - np.cos(TURN * time)), TURN * time)


def head(time, frame):
    return {"header": fields.header(round((100 + time) * SECOND), frame)}


def parts(matrix):
    return fields.xyzw(*matrix[:3, 3]), fields.xyzw(*Rotation.from_matrix(matrix[:3, :3]).as_quat())


def pose(matrix):
    return {"pose": dict(zip(("position", "orientation"), parts(matrix)))}


def link(time, parent, child, matrix):
    transform = dict(zip(("translation", "rotation"), parts(matrix)))
    return head(time, parent) | {"child_frame_id": child, "transform": transform}


def twist(mount):
    angular = np.array([0, 0, TURN])
    linear = np.cross(angular, mount[:3, 3]) + np.array([SPEED, 0, 0])
    return {"twist": {"linear": fields.xyzw(*linear @ mount[:3, :3]), "angular": fields.xyzw(*angular @ mount[:3, :3])}}


def east_and_north(time):
    linear = fields.xyzw(SPEED * np.cos(1 + TURN * time), SPEED * np.sin(1 + TURN * time), 0)
    return {"twist": {"linear": linear, "angular": fields.xyzw(0, 0, TURN)}}


def whole_tree(time, ours):
    wheel = Pose(yaw=20 * time).matrix
    links = ("map", "odom", Pose(5, time).matrix), ("base_link", "wheel", wheel), ("odom", "base_footprint", ours)
    return {"transforms": [link(time, *each) for each in links]}


OF_SENSOR = {"child_frame_id": "sensor"}
LEVEL = np.eye(4)
SOURCES = {
    "odometry of a sensor": (ODOMETRY, lambda t, m: head(t, "odom") | OF_SENSOR | {"pose": pose(m @ SENSOR)}),
    "the same, from its own axes": (
        ODOMETRY,
        lambda t, m: head(t, "odom") | OF_SENSOR | {"pose": pose(np.linalg.inv(SENSOR) @ m @ SENSOR)},
    ),
    "odometry with a zero pose": (ODOMETRY, lambda t, m: head(t, "odom") | OF_SENSOR | {"twist": twist(SENSOR)}),
    "odometry that stays at 0": (ODOMETRY, lambda t, m: head(t, "") | {"pose": pose(LEVEL), "twist": twist(LEVEL)}),
    "pose": (POSES[0], lambda t, m: head(t, "map") | pose(m)),
    "pose with covariance": (POSES[1], lambda t, m: head(t, "map") | {"pose": pose(m)}),
    "twist": (TWISTS[0], lambda t, m: head(t, "") | twist(LEVEL)),
    "twist of a sensor": (TWISTS[1], lambda t, m: head(t, "sensor") | {"twist": twist(SENSOR)}),
    "twist over the map": (TWISTS[0], lambda t, m: head(t, "map") | east_and_north(t)),
    "tf": (TRANSFORMS, whole_tree),
    "tf from an unusual name": (TRANSFORMS, lambda t, m: {"transforms": [link(t, "start", "sensor", m @ SENSOR)]}),
    "tf upside down": (TRANSFORMS, lambda t, m: {"transforms": [link(t, "sensor", "odom", np.linalg.inv(m @ SENSOR))]}),
}


@pytest.fixture
def frames():
    frames = Frames("base_link")
    lift = np.eye(4)
    lift[2, 3] = 0.4
    links = [
        link(0, "base_footprint", "base_link", lift),
        link(0, "base_link", "sensor", np.linalg.solve(lift, SENSOR)),
    ]
    frames.add_static(build(TRANSFORMS, {"transforms": links}))
    return frames


def poses_of(source, motion, times=TIMES):
    kind, fill = SOURCES[source]
    messages = (build(kind, fill(time, true_pose(time).matrix)) for time in times)
    return {stamp / SECOND - 100: pose for message in messages for stamp, pose in motion.poses(message)}


@pytest.mark.parametrize("source", SOURCES)
def test_every_source_gives_the_vehicles_poses(frames, source):
    poses = poses_of(source, motion := Motion(frames))
    assert len(poses) >= 98
    np.testing.assert_allclose(list(poses.values()), [true_pose(time) for time in poses], atol=1e-6)
    assert not motion.problem


def test_a_stray_stamp_costs_a_twist_no_way(frames):
    poses = poses_of("twist", Motion(frames), [*TIMES[:50], -100, *TIMES[51:70], 900, *TIMES[71:]])
    assert list(poses.values())[-1] == pytest.approx(true_pose(TIMES[-1]))


def test_an_unlinked_frame_is_waited_for_and_then_named():
    poses = poses_of("odometry of a sensor", motion := Motion(Frames("base_link"), patience=SECOND))
    assert min(poses) == 1
    assert "`sensor`" in motion.problem


def test_a_link_on_tf_is_a_mount_until_it_moves(frames):
    for yaw, is_fixed in ((0, True), (0.02, True), (0.5, False), (0, False)):
        frames.add(build(TRANSFORMS, {"transforms": [link(0, "sensor", "gimbal", Pose(yaw=yaw).matrix)]}))
        assert frames.pose_of("gimbal") == (pytest.approx(SENSOR) if is_fixed else None)


def places(reported, period):
    """Where frames at 10 Hz are put, by their time."""
    gate = OdometryGate()
    found = {}
    for tick in range(12_000):  # milliseconds
        if tick % 100 == 0:
            gate.add(tick * 10**6, tick / 1000)
        if tick % period == 0:
            assert gate.add_pose(*reported(tick / 1000)) is Course.GOES_ON
            found |= dict(gate.posed())
    return found


@pytest.mark.parametrize("period", [800, 1010, 2000])
def test_slow_odometry_places_every_frame_on_its_bend(period):
    found = places(lambda time: (round(time * SECOND), true_pose(time)), period)
    assert len(found) > 100
    np.testing.assert_allclose(list(found.values()), [true_pose(time) for time in found], atol=1e-6)


@pytest.mark.parametrize("period", [20, 100])
@pytest.mark.parametrize("step", [0.6, 1, -1])
def test_a_small_step_in_steady_odometry_lengthens_no_gap(period, step):
    rng = np.random.default_rng(0)
    found = places(lambda t: (round(t * SECOND), Pose(50 + 8 * t + step * (t > 6) + rng.normal(0, 0.01))), period)
    assert len(found) > 115
    assert [pose.x for pose in found.values()] == pytest.approx([50 + 8 * time for time in found], abs=0.1)


@pytest.mark.parametrize("period", [20, 100, 500])
@pytest.mark.parametrize("fault", ["hard braking", "noise", "late stamps", "held values"])
def test_real_motion_is_not_taken_for_a_step(period, fault):
    rng = np.random.default_rng(0)

    def reported(time):
        braking = np.clip(time - 6, 0, 2) * (fault == "hard braking")
        driven = min(time, 8) if braking else time // 0.07 * 0.07 if fault == "held values" else time
        late = rng.exponential(0.01) % (period / 1100) * (fault == "late stamps")
        return round((time + late) * SECOND), Pose(
            50 + 12 * driven - 3 * braking**2 + rng.normal(0, 0.15) * (fault == "noise")
        )

    time, last = list(places(reported, period).items())[-1]
    assert last.x == pytest.approx(134 if fault == "hard braking" else 50 + 12 * time, abs=2.5 if period > 100 else 1.3)
