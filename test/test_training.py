import json
import shutil
from zipfile import ZipFile

import cv2
import numpy as np
import pytest

from geoseg_ros.classes import HORIZONTAL, MARKING, PARKING_CLASSES, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.segmentation.model import Model
from geoseg_ros.training.augment import augmented
from geoseg_ros.training.class_map import meanings_of
from geoseg_ros.training.folder import LabelledFolder, Sample
from geoseg_ros.training.scoring import scores


def evaluated(geoseg, model, folder):
    return json.loads(geoseg("evaluate", model, folder, "--json")[1])


@pytest.fixture
def folder(labelled, tmp_path):
    return shutil.copytree(labelled, tmp_path / "folder")


def test_jointboost_learns_a_labelled_folder_with_depth(geoseg, labelled, tmp_path):
    assert geoseg("train", labelled, "-o", tmp_path / "model", "--steps", 150)[0] == 0
    figures = evaluated(geoseg, tmp_path / "model", labelled)
    assert figures.keys() == {"global_accuracy", "class_accuracy", "mean_iou", "class_iou"}
    assert figures["global_accuracy"] > 70


def test_your_own_network_can_be_the_first_stage(geoseg, labelled, tmp_path):
    (tmp_path / "own.onnx").write_bytes(Model.load("parking").first_stage)
    assert geoseg("train", labelled, "-o", tmp_path / "model", "--network", tmp_path / "own.onnx")[0] == 0
    assert evaluated(geoseg, tmp_path / "model", labelled)["global_accuracy"] > 90


def test_a_few_partly_labelled_frames_adapt_the_model_to_a_strange_camera(geoseg, folder, tmp_path):
    pytest.importorskip("torch", reason="needs the `network` extra")
    for path in folder.glob("*/images/*"):
        cv2.imwrite(str(path), 255 - cv2.imread(str(path)))
    for path in folder.glob("train/labels/*"):
        cv2.imwrite(str(path), np.where(np.arange(320) % 64 < 32, cv2.imread(str(path), 0), UNLABELLED))
    assert geoseg("train", folder, "-o", tmp_path / "model", "--from", "parking", "--steps", 100)[0] == 0
    before, after = (evaluated(geoseg, model, folder)["mean_iou"] for model in ("parking", tmp_path / "model"))
    assert after > before + 2


def test_exported_frames_are_a_labelled_folder(geoseg, refusal, drive, simulated, tmp_path):
    assert "model-labelled" in geoseg("frames", simulated / "bag", "-o", tmp_path, "--count", 4)[1]
    samples = list(LabelledFolder(tmp_path).samples("train"))
    assert len(samples) == 4
    for sample in samples:
        assert abs(np.nanmedian(sample.frame.points()[2][sample.labels == ROAD])) < 0.05
    assert "vehicle:235,40,40::" in ZipFile(tmp_path / "drafts.zip").read("labelmap.txt").decode()
    assert "not empty" in refusal("frames", simulated / "bag", "-o", tmp_path)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (None, "no label picture"),
        (np.zeros((10, 10)), "pixels"),
        (np.full((240, 320), 9), "the value 9"),
        (np.full((240, 320, 3), (1, 2, 3)), "the colour [3, 2, 1]"),
    ],
)
def test_a_wrong_label_picture_is_named(refusal, folder, tmp_path, labels, cause):
    (path := folder / "train/labels/00003.png").unlink()
    if labels is not None:
        cv2.imwrite(str(path), labels.astype(np.uint8))
    line = refusal("train", folder, "-o", tmp_path / "model")
    assert cause in line
    assert "00003" in line


def test_other_sets_map_to_the_parking_classes():
    names = ["road", "car", "truck", "bus", "sidewalk", "terrain", "person", "bicycle", "sky"]
    meanings = meanings_of(names, PARKING_CLASSES)
    assert meanings[:9].argmax(axis=1).tolist() == [ROAD, *[VEHICLE] * 3, *[HORIZONTAL] * 2, *[VERTICAL] * 3]


def test_the_three_measures():
    labels = np.array([[0, 0, 0, 0, 1, 1, UNLABELLED]], np.uint8)
    predicted = np.array([[ROAD, ROAD, MARKING, VEHICLE, VEHICLE, VEHICLE, VERTICAL]])
    sample = Sample("", None, labels, meanings_of(["road", "car"], PARKING_CLASSES))
    figures = scores([sample], lambda _: predicted, PARKING_CLASSES)
    assert figures.pop("class_iou") == pytest.approx({"road": 75, "vehicle": 200 / 3})
    assert figures == pytest.approx(
        {"global_accuracy": 500 / 6, "class_accuracy": 87.5, "mean_iou": (75 + 200 / 3) / 2}
    )


def test_reprojection_keeps_the_road_on_the_ground(labelled):
    rng, heights = np.random.default_rng(0), []
    for sample in LabelledFolder(labelled).samples("train"):
        view = augmented(sample, (192, 256), rng, 1.0)
        if view.frame.depth is not None and (view.labels == ROAD).mean() > 0.1:
            heights.append(np.nanmedian(view.frame.points()[2][view.labels == ROAD]))
    assert len(heights) > 5
    assert np.abs(heights).max() < 0.12
