"""The camera watch: silent on a sound drive, it corrects what it can, and names what blinds us."""

import json
from dataclasses import replace
from unittest.mock import Mock

import cv2
import numpy as np
import pytest

from geoseg_ros import Pipeline
from geoseg_ros.bags.writer import write_bag
from geoseg_ros.classes import ROAD, VEHICLE, VERTICAL
from geoseg_ros.config import Config
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.geometry.tracks import follow
from geoseg_ros.simulation.drive import Conditions, Drive
from geoseg_ros.simulation.export import export_bag
from geoseg_ros.simulation.street import Street
from geoseg_ros.steps.capture import Capture
from geoseg_ros.steps.count import Count
from geoseg_ros.steps.fuse import Fuse
from geoseg_ros.steps.watch import Watch
from geoseg_ros.timing import SECOND
from geoseg_ros.watch.faults import Kind
from geoseg_ros.watch.mount import difference
from geoseg_ros.watch.sight import Sight
from geoseg_ros.watch.watchman import Watchman

ONSET = 3.0  # seconds into the drive, when a fault begins


@pytest.fixture(scope="module")
def town():
    """Two spaces among cars, passed with a stop and changes of speed."""
    street = Street(np.random.default_rng(3)).vehicle().gap(1).vehicle().gap(2).vehicle().gap(3).vehicle().gap(1)
    street = street.vehicle().gap(8).vehicle().gap(1).vehicle().gap(8).vehicle().no_parking(4)
    return Drive(street, Conditions(seed=4), [(22, 8, 0.6), (street.length + 6, 11, 0)])


@pytest.fixture(scope="module")
def frames(town):
    """Stamps, images, labels, depths and poses."""
    shots = [(time, town.shot(time)) for time in town.frame_times]
    return [(time, shot.image, shot.labels, shot.depth, town.reckoned(time)) for time, shot in shots]


@pytest.fixture(scope="module")
def tight():
    """Three gaps that are too short, and then a space."""
    street = Street(np.random.default_rng(3)).vehicle()
    for gap in (5.6, 5.6, 5.6, 1, 6.9):
        street.gap(gap).vehicle()
    drive = Drive(street, Conditions(seed=4, rate=10), [(street.length + 6, 8, 0)])
    return drive, [drive.shot(time) for time in drive.frame_times]


def watched(frames, camera):
    watchman = Watchman()
    return watchman, [watchman(Sight(*frame[:4]), camera, frame[4]) for frame in frames]


def spoilt(frames, spoil):
    """`spoil` is given a frame and the last sound one."""
    sound = [frame for frame in frames if frame[0] < ONSET]
    return sound + [(frame[0], *spoil(*frame[1:], sound[-1])) for frame in frames[len(sound) :]]


def misaimed(camera, degrees, metres=0.0):
    x, y, z = camera.position
    return replace(camera, position=(x, y, z + metres), orientation=aimed(*np.radians(np.add(camera.angles, degrees))))


def mounted(camera, config):
    return replace(camera, position=config.camera_position, orientation=config.orientation)


def turned(camera, degrees):
    """The spoiler that turns the camera by so much yaw, pitch and roll."""
    moved = misaimed(camera, degrees)
    to_old = camera.matrix @ camera.rotation.T @ moved.to_rays
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR

    def spoil(image, labels, depth, pose, _):
        image = cv2.warpPerspective(image, to_old, (320, 240), flags=flags)
        labels = cv2.warpPerspective(labels, to_old, (320, 240), flags=cv2.WARP_INVERSE_MAP, borderValue=255)
        return image, labels, None, pose

    return spoil


def kinds(watchman):
    return [fault.kind for fault in watchman.log.faults]


def parameter_file(folder, **parameters):
    (folder / "rough.yaml").write_text(json.dumps({"/**": {"ros__parameters": parameters}}))
    return folder / "rough.yaml"


@pytest.mark.parametrize("with_depth", [True, False])
@pytest.mark.parametrize("every", [1, 8])
def test_a_sound_drive_with_a_stop_is_left_as_it_is(town, frames, with_depth, every):
    frames = [(*frame[:3], frame[3] if with_depth else None, frame[4]) for frame in frames[::every]]
    watchman, verdicts = watched(frames, town.camera)
    assert not watchman.log.faults
    assert verdicts == [(town.camera, frame[4], 1, None, (0, 0)) for frame in frames]


@pytest.mark.parametrize("name", ["kitti_0005", "kitti_odometry_00", "nuscenes_0103_back_right"])
def test_a_real_drive_keeps_its_slots_and_raises_no_alarm(geoseg, data, tmp_path, name):
    results = []
    for is_on in (True, False):
        config = parameter_file(tmp_path, camera_watch=is_on)
        assert geoseg("replay", data / "drives" / name / "bag", "-o", tmp_path / "out", "--config", config)[0] == 0
        results.append(json.loads((tmp_path / "out/slots.json").read_text()) | {"config": None})
        results[-1]["unconfirmed"] = len(results[-1]["unconfirmed"])  # a cambered street may put a margin on them
    assert results[0] == results[1]
    assert results[0]["parked"]


def test_one_odd_pose_before_a_stop_is_no_fault(town, frames):
    stop = next(n for n in range(1, len(frames)) if frames[n][4].distance(frames[n + 1][4]) == 0)
    shifted = frames[:stop] + [(*frame[:4], Pose(0, 0.25) @ frame[4]) for frame in frames[stop:]]
    watchman, verdicts = watched(shifted, town.camera)
    assert not verdicts[stop].trust
    assert not watchman.log.faults


def test_a_blank_wall_raises_no_alarm(town, frames):
    rng = np.random.default_rng(0)

    def wall(image, labels, depth, pose, _):
        image, labels = image.copy(), labels.copy()
        image[:200] = rng.normal(150, 1, image[:200].shape)
        labels[:200] = VERTICAL
        return image, labels, None, pose

    watchman, verdicts = watched(spoilt(frames, wall), town.camera)
    assert not watchman.log.faults
    assert np.mean([verdict.trust for verdict in verdicts]) > 0.95


def noisy(pose):
    rng = np.random.default_rng(round(1000 * pose.x))
    return Pose(*(np.add(pose, [*rng.normal(0, 0.25, 2), 0])))


SPOILERS = {
    Kind.FROZEN: lambda image, labels, depth, pose, last: (last[1], last[2], depth, pose),
    Kind.FROZEN_DEPTH: lambda image, labels, depth, pose, last: (image, labels, last[3], pose),
    Kind.MIRRORED: lambda image, labels, depth, pose, last: (*(cv2.flip(x, 1) for x in (image, labels, depth)), pose),
    Kind.ODOMETRY_STANDS: lambda image, labels, depth, pose, last: (image, labels, depth, last[4]),
    Kind.ODOMETRY_JUMPS: lambda image, labels, depth, pose, last: (image, labels, depth, noisy(pose)),
    Kind.BLIND: lambda image, labels, depth, pose, last: (image // 32, labels, depth, pose),
}


@pytest.mark.parametrize("kind", [*SPOILERS, Kind.TURNED], ids=lambda kind: kind.name)
def test_a_fault_that_blinds_is_named_within_a_second_and_gives_no_evidence_until_it_ends(town, frames, kind):
    bad = spoilt(frames, SPOILERS.get(kind) or turned(town.camera, (-35, 0, 0)))
    assert kinds(watched([frame for frame in bad if frame[0] < ONSET + 1], town.camera)[0])[-1] is kind

    mixed = [spoiled if spoiled[0] < ONSET + 1.5 else sound for spoiled, sound in zip(bad, frames)]
    watchman, verdicts = watched(mixed, town.camera)
    (fault,) = (fault for fault in watchman.log.faults if fault.kind is kind)
    assert ONSET <= fault.began < ONSET + 1 < fault.ended
    assert fault.unsurveyed > 2 or kind is Kind.ODOMETRY_STANDS
    assert not any(verdict.trust for frame, verdict in zip(frames, verdicts) if 1 < frame[0] - ONSET < 1.5)
    assert verdicts[-1][:3] == (town.camera, frames[-1][4], 1)


@pytest.mark.parametrize("factor", [0.91, 1.3])
def test_depth_and_odometry_that_disagree_on_a_metre_give_no_evidence(town, frames, factor):
    watchman, verdicts = watched([(*f[:3], f[3] * np.float32(factor), f[4]) for f in frames], town.camera)
    assert Kind.SCALE in kinds(watchman)
    assert not any(verdict.trust for verdict in verdicts[20:])


@pytest.mark.parametrize(("odometry", "height"), [(1.12, 0), (1, 0.2), (1, -0.2)])
def test_without_depth_a_doubtful_metre_makes_no_space_of_a_short_gap(tight, odometry, height):
    """Long odometry moves the picture as a higher camera does. The cars' lengths tell the two apart."""
    drive, shots = tight
    watch = Watch(Config())
    count = Count(Config())
    for time, shot in zip(drive.frame_times, shots):
        x, y, yaw = drive.reckoned(time)
        capture = Capture(round(time * SECOND), misaimed(drive.camera, 0, height), shot.image, labels=shot.labels)
        count(watch(capture._replace(pose=Pose(odometry * x, odometry * y, yaw))))
    (space,) = (slot for slot in count.tracker.slots if slot.free)
    assert (space.capacity, space.pose.x > 40) == (1, True)


def test_a_blurred_picture_counts_for_less(town, frames):
    watchman, verdicts = watched([(f[0], cv2.blur(f[1], (13, 1)), *f[2:]) for f in frames], town.camera)
    assert kinds(watchman) == [Kind.POOR]
    assert 0 < verdicts[-1].trust < 0.8


def test_a_knock_is_followed(town, frames):
    watchman, verdicts = watched(spoilt(frames, turned(town.camera, (3, 6, -2))), town.camera)
    assert kinds(watchman)[-1] is Kind.MOUNT
    assert difference(town.camera, verdicts[-1].camera) == pytest.approx([3, 6, -2, 0], abs=0.7)


def test_without_depth_the_kerb_since_a_knock_is_measured_short(town, frames):
    knocked = [(*frame[:3], None, frame[4]) for frame in spoilt(frames, turned(town.camera, (0, 6, 0)))]
    verdicts = watched(knocked, town.camera)[1]
    corrected = next(verdict for verdict in verdicts if difference(town.camera, verdict.camera)[1] > 3)
    assert verdicts[0].margins.mount == 0
    assert corrected.margins.mount > 0.05


def test_late_stamps_are_followed(town, frames):
    late = [(time + 0.12, *rest, town.reckoned(time + 0.12)) for time, *rest, _ in frames[:-3]]
    watchman, verdicts = watched(late, town.camera)
    assert kinds(watchman) == [Kind.CLOCK]
    assert watchman.time_offset == pytest.approx(-0.12, abs=0.03)
    assert verdicts[-1].pose.distance(frames[-4][4]) < 0.35


def test_our_own_body_is_masked(town, frames):
    def body(image, labels, depth, pose, _):
        image, labels = image.copy(), labels.copy()
        image[150:, :90] = frames[20][1][60:150, :90]
        labels[150:, :90] = VEHICLE
        return image, labels, depth, pose

    watchman, verdicts = watched([(frame[0], *body(*frame[1:], None)) for frame in frames], town.camera)
    assert kinds(watchman) == [Kind.COVERED]
    assert verdicts[-1].mask[155:, :85].all()
    assert verdicts[-1].mask.mean() < 0.17
    assert (frames[-1][2][~verdicts[-1].mask] == ROAD).any()


def test_a_drop_is_masked_whole_though_a_blur_moves_in_it(town, frames):
    inside = cv2.circle(np.zeros((240, 320), np.uint8), (160, 120), 70, 1, -1) > 0

    def drop(image, labels, depth, pose, _):
        image = np.where(inside[..., None], cv2.blur(image[::-1], (21, 21)), image)
        return image, np.where(inside, np.uint8(VEHICLE), labels), np.where(inside, np.nan, depth), pose

    mask = watched([(frame[0], *drop(*frame[1:], None)) for frame in frames], town.camera)[1][-1].mask
    assert mask[inside].mean() > 0.97
    assert mask.mean() < 2 * inside.mean()


def test_the_pipeline_corrects_a_wrong_mount_and_keeps_its_spaces(town, frames, segmenter, caplog):
    sound = Pipeline(town.camera, segmenter=segmenter)
    pipeline = Pipeline(misaimed(town.camera, (4, -6, 0), 0.15), segmenter=segmenter)
    for time, image, _, depth, pose in frames:
        pipeline.step(time, image, pose, depth)
        sound.step(time, image, pose, depth)
    assert pipeline.free_count == sound.free_count > 0
    assert [fault.kind for fault in pipeline.faults] == [Kind.MOUNT]
    assert caplog.text.count("the mount is off") == 1


@pytest.mark.parametrize(("from_motion", "named"), [(True, []), (False, [Kind.SCALE])])
def test_depth_from_motion_is_no_witness(town, frames, from_motion, named):
    watch = Watch(Config())
    for time, image, labels, depth, pose in frames[:45]:
        watch(
            Capture(round(time * SECOND), town.camera, image, depth * 0.8, labels, pose=pose, from_motion=from_motion)
        )
    assert kinds(watch.watchman) == named


@pytest.mark.parametrize("every", [1, 2])
def test_stereo_fusions_tracks_are_all_that_the_watch_needs(town, frames, monkeypatch, every):
    monkeypatch.setattr("geoseg_ros.watch.sight.follow", own := Mock(wraps=follow))
    wrong = misaimed(town.camera, (0, 6, 0))
    fuse = Fuse()
    watch = Watch(Config())
    for index, (time, image, labels, _, pose) in enumerate(frames[-90:]):
        fused = fuse(Capture(round(time * SECOND), wrong, image, labels=labels, pose=pose), counts=index % every == 0)
        if index % every == 0:
            capture = watch(fused)
    assert own.call_count < 10  # only to see whether a picture that fits badly is mirrored
    assert difference(town.camera, capture.camera)[:3] == pytest.approx([0, 0, 0], abs=1)


def test_a_given_time_offset_moves_the_slots_back(town, frames):
    def places(late, **config):
        pipeline = Pipeline(town.camera, Config(**config))
        for time, _, labels, depth, _ in frames:
            pipeline.step_labels(time + late, labels, town.reckoned(time + late), depth)
        return [slot.pose.x for slot in pipeline.slots if slot.free]

    assert len(places(0)) == 2
    assert places(0.15, time_offset=-0.15) == pytest.approx(places(0), abs=0.25)


@pytest.fixture(scope="module")
def frozen_bag(recorded, tmp_path_factory):
    """From the second of the three cars on."""
    pictures = [entry for entry in recorded if entry.topic.endswith("compressed")]
    held = pictures[len(pictures) // 3]
    still = {"data": held.fields["data"]}
    entries = [
        e._replace(fields=e.fields | still) if e.topic == held.topic and e.time > held.time else e for e in recorded
    ]
    write_bag(bag := tmp_path_factory.mktemp("frozen") / "bag", entries)
    return bag


def test_replay_the_report_and_check_name_a_frozen_camera(geoseg, frozen_bag, tmp_path):
    status, _, warnings = geoseg("replay", frozen_bag, "-o", tmp_path)
    results = json.loads((tmp_path / "slots.json").read_text())
    (fault,) = results["faults"]
    assert (status, results["free_count"], fault["kind"], fault["ended"]) == (0, 0, "frozen", None)
    assert 20 < fault["unsurveyed"] < 30
    assert fault["message"] in warnings
    assert "m of kerb not surveyed" in (tmp_path / "report.html").read_text()
    status, _, error = geoseg("check", frozen_bag)
    assert (status, "the picture stands still" in error) == (1, True)


@pytest.fixture(scope="module")
def town_bag(town, tmp_path_factory):
    export_bag(town, folder := tmp_path_factory.mktemp("town"))
    return folder / "bag"


def test_calibrate_finds_the_mount_and_the_time_offset(geoseg, town, town_bag, tmp_path):
    rough = misaimed(town.camera, (5, -5, 5), 0.2)
    mount = {"camera_position": rough.position, "camera_angles": rough.angles}
    config = parameter_file(tmp_path, **mount, time_offset=0.1, space_length=5.5)
    status, output, _ = geoseg("calibrate", town_bag, "--config", config, "-o", tmp_path / "my.yaml")
    assert (status, output.count("+-")) == (0, 5)
    written = Config.load(tmp_path / "my.yaml")
    assert (np.abs(difference(town.camera, mounted(town.camera, written))) < [0.5, 0.5, 0.5, 0.03]).all()
    assert (written.time_offset, written.space_length) == (pytest.approx(0, abs=0.015), 5.5)
    assert (cv2.imread(str(tmp_path / "my.png")) == (0, 255, 255)).all(axis=2).any()


def test_calibrate_needs_only_a_place_and_says_what_a_steady_drive_cannot_show(geoseg, drive, simulated, tmp_path):
    config = parameter_file(tmp_path, camera_position=[2, 0, 1.5])
    status, output, _ = geoseg("calibrate", simulated / "bag", "--config", config, "-o", tmp_path / "my.yaml")
    assert (status, "time offset: this drive does not show it" in output) == (0, True)
    written = Config.load(tmp_path / "my.yaml")
    assert difference(drive.camera, mounted(drive.camera, written)) == pytest.approx(np.zeros(4), abs=1)
    assert written.time_offset == 0


def test_without_depth_calibrate_says_that_a_greater_height_may_be_long_odometry(geoseg, drive, simulated, tmp_path):
    low = misaimed(drive.camera, 0, drive.camera.position[2] * (1 / 1.1 - 1))
    config = parameter_file(tmp_path, camera_position=low.position, camera_angles=low.angles, depth_source="none")
    status, output, _ = geoseg("calibrate", simulated / "bag", "--config", config, "-o", tmp_path / "my.yaml")
    assert (status, int(output.split("the odometry is ")[1].split("%")[0])) == (0, pytest.approx(10, abs=2))


def test_calibrate_refuses_the_wrong_side_and_keeps_a_users_file(refusal, simulated, tmp_path):
    assert "other side" in refusal("calibrate", simulated / "bag", "--position", 2, 1, 1, "-o", tmp_path / "my.yaml")
    own = parameter_file(tmp_path, space_length=5)
    assert "not an earlier result" in refusal("calibrate", simulated / "bag", "--config", own, "-o", own)
    assert [path.name for path in tmp_path.iterdir()] == [own.name]


def test_following_the_checks_advice_mends_the_mount(geoseg, drive, simulated, tmp_path):
    wrong = misaimed(drive.camera, (8, -4, 0))
    config = parameter_file(tmp_path, camera_position=wrong.position, camera_angles=wrong.angles)
    status, _, error = geoseg("check", simulated / "bag", "--config", config)
    advice = [float(error.split(f"{name} ")[1].split()[0].rstrip(",")) for name in ("yaw", "pitch", "roll", "height")]
    assert (status, advice) == (1, pytest.approx([-8, 4, 0, 0], abs=0.6))


def test_angles_are_the_same_mount_as_a_quaternion():
    config = Config(camera_position=(2, -1, 1), camera_angles=(-90, 20, 0))
    assert abs(np.dot(config.orientation, [0.0, 0.8192, -0.5736, 0.0])) == pytest.approx(1, abs=1e-4)
    with pytest.raises(ValueError, match="not both"):
        Config(camera_position=(2, -1, 1), camera_angles=(-90, 20, 0), camera_orientation=config.orientation)
