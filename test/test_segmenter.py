import json

import cv2
import numpy as np
import pytest

from geoseg_ros import Camera, Segmenter
from geoseg_ros.classes import MARKING, ROAD
from geoseg_ros.errors import InputError
from geoseg_ros.files import shipped
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.segmentation.frame import Frame


@pytest.fixture(scope="module")
def shot(drive):
    return drive.shot(drive.time_at(9))


def accuracy(labels, truth):
    labels = cv2.resize(labels, truth.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return np.mean(np.where(labels == MARKING, ROAD, labels) == np.where(truth == MARKING, ROAD, truth))


@pytest.mark.parametrize("size", [(320, 240), (1280, 960), (333, 217), (160, 120)])
@pytest.mark.parametrize("grey", [False, True])
def test_any_size_in_colour_or_grey(segmenter, shot, size, grey):
    image = cv2.resize(cv2.cvtColor(shot.image, cv2.COLOR_BGR2GRAY) if grey else shot.image, size)
    labels, confidence = segmenter(image)
    assert labels.shape == confidence.shape == size[::-1]
    assert 0 < confidence.min() <= confidence.max() <= 1.0001
    assert accuracy(labels, shot.labels) > 0.85


@pytest.mark.parametrize("unknown", [np.nan, 0, -1, np.inf])
def test_depth_that_is_nowhere_known_is_no_depth(segmenter, drive, shot, unknown):
    without = segmenter(shot.image, None, drive.camera).labels
    assert (segmenter(shot.image, np.full(drive.shape, float(unknown)), drive.camera).labels == without).all()


def test_depth_with_holes_and_of_another_size(segmenter, drive, shot):
    assert accuracy(segmenter(shot.image, shot.depth[::2, ::2], drive.camera).labels, shot.labels) > 0.93


def test_threads_do_not_change_the_result(segmenter, shot):
    assert (Segmenter.load("parking", threads=2)(shot.image).labels == segmenter(shot.image).labels).all()


def test_3d_points_do_not_tell_which_way_the_camera_looks(shot):
    cameras = [
        Camera(130, 130, 160, 120, (x, y, 1), aimed(heading, 0.3)) for x, y, heading in ((1, 0, 0), (2, -1, -1.6))
    ]
    ahead, sideways = (Frame(shot.image, shot.depth, camera).points() for camera in cameras)
    np.testing.assert_allclose(ahead, sideways, atol=1e-4)


@pytest.mark.parametrize(
    ("image", "depth", "cause"),
    [
        (np.zeros((240, 320, 3)), None, "8-bit"),
        (np.zeros((2, 320), np.uint8), None, "sides"),
        (np.zeros((240, 320), np.uint8), np.ones((240, 320)), "needs a camera"),
    ],
)
def test_unusable_input_is_named(segmenter, image, depth, cause):
    with pytest.raises(InputError, match=cause):
        segmenter(image, depth)


def rewritten(change):
    def write(path):
        arrays = dict(np.load(shipped("models/parking.npz")))
        np.savez(path, **change(arrays))

    return write


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "there is no model"),
        (lambda path: path.write_bytes(b""), "cannot be used"),
        (lambda path: path.write_bytes(shipped("models/parking.npz").read_bytes()[:99_999]), "cannot be used"),
        (rewritten(lambda a: a | {"header": np.array({"pickled": 1})}), "pickle"),
        (rewritten(lambda a: a | {"header": np.array('{"format": 2}')}), "format 2"),
        (rewritten(lambda a: a | {"second_features": a["second_features"] + 999}), "second stage"),
        (rewritten(lambda a: a | {"network": a["network"][:999]}), "ONNX"),
        (rewritten(lambda a: {"header": a["header"]}), "has no"),
    ],
)
def test_a_broken_model_gives_one_line(refusal, simulated, tmp_path, write, cause):
    write(model := tmp_path / "model.npz")
    assert cause in refusal("replay", simulated / "bag", "-o", tmp_path, "--model", model)


def test_segment_takes_pictures_folders_and_videos(geoseg, segmenter, shot, tmp_path):
    (folder := tmp_path / "my pictures").mkdir()
    cv2.imwrite(str(folder / "a.PNG"), shot.image)
    video = cv2.VideoWriter(str(tmp_path / "v.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 10, (320, 240))
    video.write(shot.image)
    video.release()
    assert geoseg("segment", folder, tmp_path / "v.avi", "-o", tmp_path / "out")[0] == 0
    names = {path.name for path in (tmp_path / "out").iterdir()}
    assert names == {"a.png", "a_overlay.png", "v_000000.png", "v_000000_overlay.png"}
    assert (cv2.imread(str(tmp_path / "out/a.png"), 0) == segmenter(shot.image).labels).all()


def test_segment_never_overwrites_its_input(refusal, shot, tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), shot.image)
    assert "overwrite" in refusal("segment", tmp_path / "a.png", "-o", tmp_path)


@pytest.mark.parametrize(("name", "road", "vehicle"), [("kitti", 84, 75), ("camvid", 90, 70)])
def test_the_default_models_accuracy_on_real_roads(geoseg, data, name, road, vehicle):
    iou = json.loads(geoseg("evaluate", "parking", data / "labelled" / name, "--json")[1])["class_iou"]
    assert iou["road"] >= road
    assert iou["vehicle"] >= vehicle


@pytest.mark.parametrize(("model", "floor"), [("camvid-accurate", 55), ("camvid-realtime", 42), ("camvid-paper", 43.6)])
def test_the_camvid_models_accuracy(geoseg, data, model, floor):
    assert json.loads(geoseg("evaluate", model, data / "labelled/camvid", "--json")[1])["mean_iou"] >= floor
