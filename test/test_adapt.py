import os
from dataclasses import replace

import cv2
import numpy as np
import pytest

from geoseg_ros import Segmenter
from geoseg_ros.classes import HORIZONTAL, MARKING, PARKING_CLASSES, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.geometry.camera import Camera, aimed
from geoseg_ros.geometry.pose import Pose
from geoseg_ros.labelled.class_map import meanings_of
from geoseg_ros.labelled.folder import LabelledFolder, Sample
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.model import Model
from geoseg_ros.training.drive_cues import Sighting, ground_points, informed
from geoseg_ros.training.lessons import completed
from geoseg_ros.training.paste import drawn_post, with_obstacle
from geoseg_ros.training.scoring import labeller, scores

FRAME = Frame(np.zeros((60, 80, 3), np.uint8), None, Camera(40, 40, 39.5, 29.5, (0, 0, 1.5), aimed(-np.pi / 2, 0.5)))
FAR_AWAY = np.array([[99.0, 99.0]])


@pytest.fixture(scope="module")
def encoder():
    """The folder of the teacher's encoder."""
    pytest.importorskip("transformers", reason="needs the `network` extra")
    from huggingface_hub import try_to_load_from_cache

    from geoseg_ros.training.teacher import ENCODER

    weights = try_to_load_from_cache(ENCODER, "model.safetensors")
    if not isinstance(weights, str):
        pytest.skip(f"needs `hf download {ENCODER}`")
    return weights.removesuffix("model.safetensors")


def mean_iou(model, samples):
    return scores(samples, labeller(Segmenter.load(model)), PARKING_CLASSES)["mean_iou"]


def believing(**shares):
    beliefs = np.zeros((5, *FRAME.shape), np.float32)
    for name, share in shares.items():
        beliefs[PARKING_CLASSES.index(name)] = share
    return beliefs


def test_adapt_writes_a_model_that_keeps_its_teacher_and_a_sheet(geoseg, encoder, simulated, labelled, tmp_path):
    options = "--teacher", encoder, "--frames", 5, "--steps", 5
    assert "5 model-labelled" in geoseg("adapt", simulated / "bag", "-o", tmp_path / "new.npz", *options)[1]
    start, new = Model.load("parking"), Model.load(tmp_path / "new.npz")
    assert new.first_stage != start.first_stage
    assert new.teacher == start.teacher
    assert mean_iou(tmp_path / "new.npz", LabelledFolder(labelled).samples("test")) > 75
    assert cv2.imread(str(tmp_path / "new_before_after.png")).shape[0] > 5 * 240


@pytest.mark.skipif("CI" in os.environ, reason="it takes minutes, which CI lacks")
def test_a_real_drive_teaches_the_open_model_another_camera_too(geoseg, encoder, data, tmp_path):
    options = "--from", "parking-open", "--teacher", encoder, "--frames", 10, "--steps", 120
    assert geoseg("adapt", data / "drives/nuscenes_0916_front_right/bag", "-o", tmp_path / "new", *options)[0] == 0
    samples = [s for s in LabelledFolder(data / "labelled/nuscenes_side").samples("train") if "0916_back" in s.name]
    assert mean_iou(tmp_path / "new", samples) > mean_iou("parking-open", samples) + 2


def test_adapt_names_what_it_cannot_use(refusal, encoder, simulated, tmp_path):
    command = "adapt", simulated / "bag", "-o", tmp_path / "new.npz"
    assert "not a folder" in refusal(*command, "--teacher", tmp_path / "none")
    assert "config.json" in refusal(*command, "--teacher", tmp_path)
    assert "--labels-topic" in refusal(*command, "--teacher", encoder, "--labels-topic", "/truth/labels")
    assert not list(tmp_path.iterdir())


def test_the_teacher_fills_gaps_and_choices_but_overrules_no_label():
    meanings = meanings_of(["car", "ground"], PARKING_CLASSES, {"ground": [ROAD, HORIZONTAL]})
    sample = Sample("", None, np.array([[0, 1, UNLABELLED, UNLABELLED]], np.uint8), meanings)
    beliefs = np.array([[[0.05, 0, 0, 0.25, 0.7]] * 3 + [[0.5, 0, 0.4, 0.1, 0]]]).transpose(2, 0, 1)
    taught = completed(sample, beliefs)
    answers = [np.flatnonzero(row).tolist() for row in taught.meanings[taught.labels[0]]]
    assert answers == [[VEHICLE], [HORIZONTAL], [VERTICAL], [ROAD, MARKING]]


def test_the_ground_that_we_drove_over_is_road():
    sighting = Sighting(FRAME, Pose(5, 1, 0.3), believing(road=0.4, horizontal_background=0.6))
    ground = ground_points(FRAME, sighting.pose)[0]
    labels = informed(sighting, [], ground[45, 40][None]).argmax(axis=0)
    assert (labels[45, 40], labels[20, 40]) == (ROAD, HORIZONTAL)


def test_what_is_raised_is_no_ground():
    depth = 1.5 / np.maximum(-FRAME.camera.rays(FRAME.shape)[..., 2], 0.01)
    depth[30:40, 30:40] *= 0.6
    sighting = Sighting(replace(FRAME, depth=depth), Pose(), believing(road=0.7, vertical_background=0.3))
    labels = informed(sighting, [], FAR_AWAY).argmax(axis=0)
    assert (labels[30:40, 30:40] == VERTICAL).all()
    assert (labels == VERTICAL).sum() == 100


def test_other_views_vote_on_the_same_ground():
    unsure = Sighting(FRAME, Pose(), believing(road=0.55, horizontal_background=0.45))
    paved = ground_points(FRAME, Pose(1))[0][..., 0] > 0.5
    sure = Sighting(FRAME, Pose(1), believing(road=~paved, horizontal_background=paved))
    labels = informed(unsure, [sure], FAR_AWAY).argmax(axis=0)[35]
    ahead = ground_points(FRAME, Pose())[0][35, :, 0]
    assert set(labels[ahead > 0.6]) == {HORIZONTAL}
    assert set(labels[ahead < 0.4]) == {ROAD}


def test_a_pasted_post_is_labelled_where_it_is_painted(labelled):
    rng = np.random.default_rng(0)
    for sample in LabelledFolder(labelled).samples("test"):
        pasted = with_obstacle(sample, drawn_post(rng), rng)
        post = pasted.labels != sample.labels
        assert set(pasted.classes[post]) == {VERTICAL}
        painted = (pasted.frame.image != sample.frame.image).any(axis=2)
        assert painted[post].mean() > 0.9
        assert not painted[cv2.dilate(post.astype(np.uint8), np.ones((3, 3))) == 0].any()
