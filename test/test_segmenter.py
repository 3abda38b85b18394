import json
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

from geoseg_ros import Camera, Segmenter
from geoseg_ros.classes import MARKING, ROAD
from geoseg_ros.errors import InputError
from geoseg_ros.files import shipped
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.pictures import write_picture
from geoseg_ros.segmentation.frame import Frame

RELEASED = Path(__file__).with_name("released")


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


def test_a_network_that_was_fitted_with_no_camera_ignores_one(drive, shot):
    segmenter = Segmenter.load("camvid-accurate")
    given, plain = (segmenter.first_stage(Frame(shot.image, *more)) for more in ((shot.depth, drive.camera), ()))
    assert (given == plain).all()
    assert len(np.unique(plain.argmax(axis=0))) > 3


def test_depth_with_holes_and_of_another_size(segmenter, drive, shot):
    assert accuracy(segmenter(shot.image, shot.depth[::2, ::2], drive.camera).labels, shot.labels) > 0.93


@pytest.mark.parametrize("model", ["parking", "camvid-realtime", "camvid-paper"])
def test_threads_do_not_change_the_result(shot, model):
    one, three = (Segmenter.load(model, threads)(shot.image) for threads in (1, 3))
    np.testing.assert_equal(one, three)


def test_a_model_can_work_at_the_images_own_size(segmenter, shot):
    large = cv2.resize(shot.image, (640, 480))
    labels = Segmenter.load("parking", pixels=0)(large).labels
    assert (labels != segmenter(large).labels).any()
    assert accuracy(labels, shot.labels) > 0.75


def test_labels_do_not_shift_where_a_level_of_the_network_has_an_odd_side(shot):
    first_stage = Segmenter.load("parking").first_stage
    image = np.tile(shot.image[:224], (1, 2, 1))
    whole, cut = (first_stage(Frame(each))[:, :, 60:110] for each in (image, image[:, :616]))
    assert np.abs(whole - cut).mean() < 0.003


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
        (rewritten(lambda a: a | {"header": np.array('{"format": 3}')}), "format 3"),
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


@pytest.mark.parametrize(("name", "road", "vehicle"), [("kitti", 87, 80), ("camvid", 93, 80)])
def test_the_default_models_accuracy_on_real_roads(geoseg, data, name, road, vehicle):
    iou = json.loads(geoseg("evaluate", "parking", data / "labelled" / name, "--json")[1])["class_iou"]
    assert iou["road"] >= road
    assert iou["vehicle"] >= vehicle


@pytest.mark.parametrize(
    ("model", "floor"), [("camvid-accurate", 59.5), ("camvid-realtime", 44), ("camvid-paper", 43.6)]
)
def test_the_camvid_models_accuracy(geoseg, data, model, floor):
    assert json.loads(geoseg("evaluate", model, data / "labelled/camvid", "--json")[1])["mean_iou"] >= floor


def test_a_jointboost_model_of_the_first_release_labels_as_it_did():
    stored, camera = np.load(RELEASED / "format_1_result.npz"), Camera(32, 32, 40, 30, (2, -1, 1.1), aimed(-1.57, 0.3))
    labels = Segmenter.load(RELEASED / "format_1.npz")(stored["image"], stored["depth"], camera).labels
    assert (labels == stored["labels"]).mean() > 0.99


def test_segment_keeps_labels_that_it_did_not_write(geoseg, refusal, shot, tmp_path):
    for folder, picture in (("images", shot.image), ("labels", shot.labels)):
        write_picture(tmp_path / folder / "a.png", picture)
    assert "not an earlier result" in refusal("segment", tmp_path / "images", "-o", tmp_path / "labels")
    geoseg("segment", tmp_path / "images", "-o", tmp_path / "out")
    assert "replacing 1" in geoseg("segment", tmp_path / "images", "-o", tmp_path / "out")[1]


@pytest.mark.parametrize("model", ["parking", "camvid-realtime"])
def test_explain_draws_the_papers_pictures(geoseg, refusal, shot, tmp_path, model):
    write_picture(tmp_path / "a.png", shot.image)
    command = "segment", tmp_path / "a.png", "-o", tmp_path / "out", "--model", model, "--explain"
    assert "outside" in refusal(*command, "--pixel", 320, 0)
    assert geoseg(*command, "--pixel", 100, 200)[0] == 0
    stages, shapes, votes = (cv2.imread(str(tmp_path / f"out/a_{n}.png")) for n in ("stages", "neighborhoods", "votes"))
    assert (stages[20:260, 2:322] == shot.image).all()
    painted = np.argwhere((shapes[20:260, 2:322] != shot.image).any(axis=2))  # with gamma 0
    assert painted.mean(axis=0) == pytest.approx((200, 100), abs=8)
    assert votes.shape[:2] == ((4 if model == "parking" else 12) * 264, 4 * 324)
    (tmp_path / "out/a_stages.png").unlink()
    (tmp_path / "out/a_votes.png").write_text("mine")
    assert "not an earlier result" in refusal(*command)
    assert geoseg(*command[:-1])[0] == 0
    assert (tmp_path / "out/a_votes.png").read_text() == "mine"


def test_idle_threads_do_not_spin(shot):
    (segmenter := Segmenter.load("parking", threads=2))(shot.image)
    before = time.process_time()
    time.sleep(0.5)
    assert time.process_time() - before < 0.1, f"with {segmenter.threads} threads"


def test_too_many_cells_are_refused():
    with pytest.raises(InputError, match="set `pixels`"):
        Segmenter.load("camvid-paper", pixels=0)(np.zeros((3000, 3000), np.uint8))
