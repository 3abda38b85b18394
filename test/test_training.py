import csv
import json
import shutil
import signal
import subprocess
import sys
import time
from functools import partial
from zipfile import ZipFile

import cv2
import numpy as np
import pytest
import yaml
from scipy.spatial.distance import pdist

from geoseg_ros.classes import HORIZONTAL, MARKING, PARKING_CLASSES, ROAD, UNLABELLED, VEHICLE, VERTICAL
from geoseg_ros.files import shipped
from geoseg_ros.labelled.class_map import meanings_of
from geoseg_ros.labelled.folder import LabelledFolder, Sample
from geoseg_ros.pictures import palette
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.network import Network
from geoseg_ros.training.augment import augmented
from geoseg_ros.training.examples import gather_examples
from geoseg_ros.training.presets import Boosting
from geoseg_ros.training.scoring import scores

GEOSEG = sys.executable, "-m", "geoseg_ros"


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


def test_a_seed_repeats_a_fit(geoseg, labelled, tmp_path):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        geoseg("train", labelled, "-o", tmp_path / name, "--steps", 10, "--seed", seed)
    a, b, c = (Model.load(tmp_path / name).second_stage.steps for name in "abc")
    assert (a == b).all()
    assert (a != c).any()


@pytest.mark.parametrize("kind", ["euclidean", "mean-shift", "auto-context"])
def test_a_model_stores_its_neighborhood(geoseg, labelled, tmp_path, kind):
    settings = [f"--set={each}" for each in (f"neighborhood={kind}", "features=texture", "rays=0")]
    assert geoseg("train", labelled, "-o", tmp_path / "model", "--steps", 60, *settings)[0] == 0
    assert Model.load(tmp_path / "model").settings.neighborhood == kind
    assert evaluated(geoseg, tmp_path / "model", labelled)["global_accuracy"] > 60


def test_the_paper_preset_labels_each_pixel(geoseg, labelled, tmp_path):
    geoseg("train", labelled, "-o", tmp_path / "model", "--preset", "paper", "--steps", 80, "--set", "pixels=4800")
    assert Model.load(tmp_path / "model").settings.cell == 1
    assert evaluated(geoseg, tmp_path / "model", labelled)["global_accuracy"] > 70


@pytest.mark.parametrize(("balance", "ratio"), [(0, 99), (1, 1)])
def test_rare_classes_are_sampled_more_and_weighed_by_the_balance(balance, ratio):
    labels = (np.arange(2000) < 20).astype(np.uint8) * np.ones((500, 1), np.uint8)
    sample = Sample("", None, labels, meanings_of("ab", "ab"))
    examples = gather_examples([sample], lambda _, ys, xs: np.float32([ys, xs]), 2, Boosting(1, 3000, balance), 0)
    assert np.bincount(examples.labels) == pytest.approx([2730, 274], rel=0.15)
    assert np.divide(*np.bincount(examples.labels, examples.importance)) == pytest.approx(ratio, rel=0.15)


def test_a_mirrored_sample_shows_the_mirrored_world(labelled):
    sample = next(LabelledFolder(labelled).samples("train"))
    expected = sample.frame.points()[..., ::-1] * np.reshape([-1, 1, 1], (3, 1, 1))
    np.testing.assert_allclose(sample.mirrored().frame.points(), expected, atol=1e-3)


def test_an_interrupted_run_leaves_the_earlier_model(labelled, tmp_path):
    model = shutil.copy(shipped("models/camvid-realtime.npz"), tmp_path / "model.npz")
    command = [*GEOSEG, "train", labelled, "-o", model, "--steps", "10000"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits it as ignored
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as process:
        assert "replacing" in process.stderr.readline()
        time.sleep(2)
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=60)[1]
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [model])
    assert model.read_bytes() == shipped("models/camvid-realtime.npz").read_bytes()


def test_train_replaces_nothing_but_a_model(refusal, folder):
    assert "not an earlier result" in refusal("train", folder, "-o", folder / "classes.yaml")


def test_the_confusion_matrix_and_the_worst_pictures(geoseg, folder, tmp_path):
    described = yaml.safe_load((folder / "classes.yaml").read_text())
    described["classes"][0] = "=road, wet"
    (folder / "classes.yaml").write_text(yaml.safe_dump(described))
    geoseg("train", folder, "-o", model := tmp_path / "model", "--steps", 20)
    output = geoseg(
        "evaluate", model, folder, "--json", "--confusion", tmp_path / "c.csv", "--worst", tmp_path / "w.png"
    )
    head, *rows = csv.reader((tmp_path / "c.csv").read_text("utf-8-sig").splitlines())
    assert head[1:] == [row[0] for row in rows] == ["'=road, wet", *PARKING_CLASSES[1:]]
    matrix = np.array([row[1:] for row in rows], int)
    assert 100 * matrix.trace() / matrix.sum() == pytest.approx(json.loads(output[1])["global_accuracy"])
    assert cv2.imread(str(tmp_path / "w.png")).shape[0] > 8 * 240


def test_classes_have_colours_that_can_be_told_apart():
    assert pdist(palette(tuple(map(str, range(21))))[:21].astype(float)).min() > 50


def test_pictures_with_no_labelled_pixel_are_passed_over(geoseg, folder, tmp_path):
    for split in ("train", "test"):
        cv2.imwrite(str(next(folder.glob(f"{split}/labels/*"))), np.full((240, 320), UNLABELLED, np.uint8))
    assert geoseg("train", folder, "-o", tmp_path / "model", "--steps", 60)[0] == 0
    assert evaluated(geoseg, tmp_path / "model", folder)["global_accuracy"] > 60


def test_markings_count_as_road_where_the_labels_show_none(folder):
    def allows_markings():
        return next(LabelledFolder(folder).samples("test")).meanings[ROAD, MARKING] > 0

    assert not allows_markings()
    for path in folder.glob("test/labels/*"):
        labels = cv2.imread(str(path), 0)
        cv2.imwrite(str(path), np.where(labels == MARKING, np.uint8(ROAD), labels))
    assert allows_markings()


def test_a_stored_network_is_unchanged_by_getting_its_normalisation_back():
    torch = pytest.importorskip("torch", reason="needs the `network` extra")
    from geoseg_ros.training.architecture import FirstStageNet

    torch.manual_seed(0)
    net = FirstStageNet.from_onnx(Model.load("parking").float_network, 5)
    typical, other = ((torch.rand(2, 3, 64, 96), torch.rand(2, 4, 16, 24)) for _ in range(2))
    expected = net(*other)
    net.unfold(*typical)
    assert any(isinstance(layer, torch.nn.BatchNorm2d) for layer in net.modules())
    assert (net(*other) - expected).abs().max() < 1e-3


def test_a_network_of_format_1_gains_blocks_that_change_nothing():
    torch = pytest.importorskip("torch", reason="needs the `network` extra")
    import onnx

    from geoseg_ros.training.architecture import FirstStageNet

    stored = onnx.load_from_string(Model.load("parking").float_network)
    for tensor in [each for each in stored.graph.initializer if each.name.startswith("refinements")]:
        stored.graph.initializer.remove(tensor)
    net = FirstStageNet.from_onnx(stored.SerializeToString(), 5)
    inputs = torch.rand(2, 3, 64, 96), torch.rand(2, 4, 16, 24)
    net.unfold(*inputs)
    grown = net(*inputs)
    net.refinements = torch.nn.ModuleList([torch.nn.Identity()] * 3)
    assert torch.equal(grown, net(*inputs))


@pytest.mark.parametrize("name", ["parking", "parking-open"])
def test_an_8_bit_network_labels_as_its_float_one_and_cannot_saturate(labelled, name):
    onnx = pytest.importorskip("onnx", reason="needs the `network` extra")
    model = Model.load(name)
    frames = [sample.frame for sample in LabelledFolder(labelled).samples("test")]
    quick, exact = (
        [Network(each)(f).argmax(axis=0) for f in frames] for each in (model.first_stage, model.float_network)
    )
    assert np.mean(np.equal(quick, exact)) > 0.97
    stored = map(onnx.numpy_helper.to_array, onnx.load_from_string(model.first_stage).graph.initializer)
    assert max(np.abs(each.astype(int)).max() for each in stored if each.dtype == np.int8) == 64  # 2 x 255 x 64 < 2**15


@pytest.mark.parametrize(("name", "floors"), [("nuscenes_side", {"road": 86, "vehicle": 94})])
def test_the_default_model_knows_real_side_views(geoseg, data, name, floors):
    figures = evaluated(geoseg, "parking", data / "labelled" / name)["class_iou"]
    assert all(figures[kind] > floor for kind, floor in floors.items())
