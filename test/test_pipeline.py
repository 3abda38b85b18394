"""The Python call."""

import json

import numpy as np
import pytest

from geoseg_ros import Camera, Pipeline
from geoseg_ros.bags.reader import Bag
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.messages import stamp_of
from geoseg_ros.messages.images import to_bgr
from geoseg_ros.simulation.export import EPOCH

IMAGE = np.full((240, 320, 3), 90, np.uint8)
LABELS = np.zeros((240, 320), np.uint8)
ORIGIN = (0, 0, 0)


@pytest.fixture(scope="module")
def frames(drive):
    return [(time, drive.shot(time), drive.reckoned(time)) for time in drive.frame_times]


def counts(pipeline):
    return pipeline.parked_count, pipeline.free_count


def parameter_file(folder, **parameters):
    (folder / "my.yaml").write_text(json.dumps({"/**": {"ros__parameters": parameters}}))
    return str(folder / "my.yaml")


@pytest.mark.parametrize(("rate", "speed", "every"), [(20, 0, 1), (30, 0, 2), (30, 12, 2), (30, 20, 1), (50, 5, 4)])
def test_a_quick_camera_is_thinned_unless_we_drive_fast(drive, rate, speed, every):
    seen = []
    pipeline = Pipeline(drive.camera, observer=seen.append)
    for index in range(13):
        pipeline.step_labels(index / rate, LABELS, (speed * index / rate, 0, 0))
    assert [round(capture.stamp * rate / 1e9) for capture in seen] == list(range(0, 13, every))


def test_pictures_in_one_reused_buffer_give_the_slots(drive, frames, caplog):
    pipeline, buffer = Pipeline(drive.camera), IMAGE.copy()
    for time, shot, pose in frames:
        buffer[:] = shot.image
        pipeline.step(1.7e9 + time, buffer, tuple(pose), shot.depth)
        buffer[:] = 0
    assert counts(pipeline) == (3, 1)
    (space,) = (slot for slot in pipeline.slots if slot.free)
    assert space.pose[:2] == pytest.approx([drive.truth()["free"][0][axis] for axis in "xy"], abs=0.4)
    assert not caplog.text


def test_own_labels_need_no_model_and_the_parameter_file_counts(drive, frames, tmp_path):
    pipeline = Pipeline(drive.camera, parameter_file(tmp_path, space_length=3.5, model="absent"))
    for time, shot, pose in frames:
        depth = np.nan_to_num(shot.depth[::2, ::2]).astype(float)
        pipeline.step_labels(time, shot.labels.astype(np.int64), np.array(pose), depth)
    assert counts(pipeline) == (3, 2)


def test_a_raw_camera_comes_from_the_parameter_file(raw, raw_drive, tmp_path):
    bag, camera = Bag(raw[1]), raw_drive.camera
    rows, columns = raw_drive.shape
    lens = {"image_width": columns, "image_height": rows, "distortion_model": "equidistant"}
    lens["camera_matrix"] = {"data": camera.matrix.ravel().tolist()}
    lens["distortion_coefficients"] = {"data": list(map(float, raw_drive.lens.distortion))}
    (tmp_path / "lens.yaml").write_text(json.dumps(lens))
    mount = {"camera_position": camera.position, "camera_orientation": camera.orientation}
    pipeline = Pipeline(config=parameter_file(tmp_path, calibration=str(tmp_path / "lens.yaml"), **mount))
    for record in bag.records(["/camera/image_raw/compressed"]):
        time = (stamp_of(record.message()) - EPOCH) / 1e9
        pipeline.step(time, to_bgr(record.message()), raw_drive.reckoned(time))
    assert counts(pipeline) == (2, 1)
    with pytest.raises(ValueError, match="rectified"):
        pipeline.step_labels(99, LABELS, ORIGIN)


@pytest.mark.parametrize("lasting", [False, True], ids=["a stray pose", "a reset"])
def test_a_jump_of_the_odometry_moves_no_slot(drive, frames, lasting):
    clean, jumping, middle = Pipeline(drive.camera), Pipeline(drive.camera), len(frames) // 2
    for index, (time, shot, pose) in enumerate(frames):
        wrong = index >= middle if lasting else index == middle
        clean.step_labels(time, shot.labels, pose, shot.depth)
        jumping.step_labels(time, shot.labels, Pose(40, 7, 1) @ pose if wrong else pose, shot.depth)
    assert counts(jumping) == (3, 1)
    np.testing.assert_allclose([s.pose for s in jumping.slots], [s.pose for s in clean.slots], atol=0.25)


def test_time_going_back_starts_a_fresh_drive_and_says_so_once(drive, frames, caplog):
    pipeline = Pipeline(drive.camera)
    for time, shot, pose in frames * 3:
        pipeline.step_labels(time, shot.labels, pose, shot.depth)
    assert (counts(pipeline), [len(slots) for slots in pipeline.earlier_drives]) == ((3, 1), [4, 4])
    assert caplog.text.count("time went back") == 1


def test_a_stamp_that_never_changes_is_named(drive, caplog):
    pipeline = Pipeline(drive.camera)
    for metres in range(3):
        pipeline.step_labels(0, LABELS, (metres, 0, 0))
    assert "its stamp" in caplog.text


@pytest.mark.parametrize(
    ("method", "arguments", "cause"),
    [
        ("step", (1.7e18, IMAGE, ORIGIN), "seconds"),
        ("step", (np.nan, IMAGE, ORIGIN), "seconds"),
        ("step", ("1", IMAGE, ORIGIN), "seconds"),
        ("step", (1, None, ORIGIN), "8-bit"),
        ("step", (1, IMAGE / 255, ORIGIN), "8-bit"),
        ("step", (1, IMAGE[::2, ::2], ORIGIN), "had .320, 240. pixels"),
        ("step", (1, IMAGE, (0, 0)), "three numbers"),
        ("step", (1, IMAGE, np.eye(4)), "three numbers"),
        ("step", (1, IMAGE, (np.nan, 0, 0)), "lost"),
        ("step", (1, IMAGE, ORIGIN, np.ones((240, 320), np.uint16)), "metres as floats"),
        ("step", (1, IMAGE, ORIGIN, np.ones((320, 240))), "does not line up"),
        ("step_labels", (1, IMAGE, ORIGIN), "2D array of integers"),
        ("step_labels", (1, LABELS + 7, ORIGIN), "hold 7"),
        ("step_labels", (1, np.full((240, 320), -1), ORIGIN), "hold -1"),
    ],
)
def test_a_bad_frame_is_named_and_loses_nothing(drive, frames, method, arguments, cause):
    pipeline = Pipeline(drive.camera)
    for index, (time, shot, pose) in enumerate(frames):
        pipeline.step_labels(time, shot.labels, pose, shot.depth)
        if index == 12:
            with pytest.raises(ValueError, match=cause):
                getattr(pipeline, method)(*arguments)
    assert (counts(pipeline), pipeline.problems) == ((3, 1), {})


@pytest.mark.parametrize(
    ("camera", "cause"),
    [(None, "give a Camera"), ("my.yaml", "must be a Camera"), (Camera(9, 9, 4, 4, (0, 0, 1), (0, 0, 0, 1)), "sky")],
)
def test_an_unusable_camera_is_named(camera, cause):
    with pytest.raises(ValueError, match=cause):
        Pipeline(camera)


@pytest.mark.parametrize(("scale", "is_named"), [(1, False), (2, True), (0.5, True)])
def test_an_image_of_another_size_than_the_cameras_is_named(drive, caplog, scale, is_named):
    Pipeline(drive.camera).step_labels(0, np.zeros((round(240 * scale), round(320 * scale)), np.uint8), ORIGIN)
    assert ("for another size" in caplog.text) == is_named
