"""The fast kernels against slow, obvious references."""

import math
from typing import get_args

import cv2
import numpy as np
import pytest

from geoseg_ros import Camera
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.segmentation import features
from geoseg_ros.segmentation.borders import label_pixels
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.geodesic import edge_lengths, nearest_cells
from geoseg_ros.segmentation.neighborhoods import RAYS, Neighborhoods, Rays
from geoseg_ros.segmentation.settings import Neighborhood, Settings
from geoseg_ros.segmentation.stumps import Classifier, Stumps
from geoseg_ros.training.examples import Examples, binned, thresholds_for
from geoseg_ros.training.jointboost import fit_stumps
from geoseg_ros.training.presets import Boosting

CAMERA = Camera(40, 40, 24, 16, (1, 0, 1.2), aimed(-1.5, 0.3))
WALSH = np.array([[1, 1, 1, 1], [1, 1, -1, -1], [1, -1, -1, 1], [1, -1, 1, -1]])


def random_frame(rng, shape=(32, 48)):
    depth = rng.uniform(1, 6, shape).astype(np.float32)
    depth[(rng.random(shape) < 0.3) | (np.arange(shape[1]) < 10)] = np.nan
    return Frame(rng.integers(0, 256, (*shape, 3), np.uint8), depth, CAMERA)


def algorithm_1(lengths, source, size, step, gamma):
    """As printed in the paper's appendix. Gives each chosen cell's distance, in the order of choosing."""
    _, rows, columns = lengths.shape
    dist, geo, chosen = {source: 0.0}, {source: 0.0}, {}
    while len(chosen) < size:
        y, x = p = min(dist.keys() - chosen.keys(), key=dist.get)
        chosen[p] = dist[p]
        for t in ((y, x + step), (y + step, x), (y, x - step), (y - step, x)):
            if 0 <= t[0] < rows and 0 <= t[1] < columns and t not in chosen:
                path = geo[p] + float(lengths[(int(t[0] != y), *min(p, t))])
                if (d := math.hypot(math.dist(t, source), gamma * path)) < dist.get(t, math.inf):
                    dist[t], geo[t] = d, path
    return chosen


@pytest.mark.parametrize("seed", range(16))
def test_neighborhoods_are_algorithm_1(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(1, 24, 2)
    step, gamma, size = rng.choice([1, 1, 3]), rng.choice([0, 2, 5000]), rng.choice([1, 10, 100, 200])
    lengths = (rng.random((2, rows, columns)) * (rng.random((2, rows, columns)) > 0.2 * (seed % 2))).astype(np.float32)
    members = nearest_cells(lengths, size, step, gamma, threads=1 + seed % 3)
    for source in rng.choice(rows * columns, 6):
        ours = [divmod(int(cell), columns) for cell in members[source]]
        reachable = len(range(ours[0][0] % step, rows, step)) * len(range(ours[0][1] % step, columns, step))
        theirs = algorithm_1(lengths, divmod(source, columns), reachable, step, gamma)
        assert len(set(ours)) == len(ours) == min(size, max(1, rows // step) * max(1, columns // step))
        # Cells at the same distance may swap places.
        assert [theirs[cell] for cell in ours] == pytest.approx(list(theirs.values())[: len(ours)], rel=2e-4)


def test_an_edge_is_the_larger_of_colour_and_metres_or_colour_alone():
    frame = random_frame(np.random.default_rng(0))
    colour = 10 * np.linalg.norm(np.diff(frame.image / 255, axis=1), axis=2)
    points = frame.camera.rays(frame.shape) * frame.depth[..., None]
    metres = np.nan_to_num(np.linalg.norm(np.diff(points, axis=1), axis=2))
    assert edge_lengths(frame, 1, 1, "combined")[0, :, :-1] == pytest.approx(np.maximum(colour, metres), abs=1e-4)


def slow_walsh(plane, y, x):
    for window in features.WINDOWS:
        blocks, padded = min(window, 4), np.pad(plane.astype(float), 64, constant_values=np.nan)
        patch = np.ma.masked_invalid(padded[64 + y - window // 2 :, 64 + x - window // 2 :][:window, :window])
        if not patch.count():
            yield from [np.nan] * blocks**2
            continue
        means = patch.reshape(blocks, -1, blocks, window // blocks).mean(axis=(1, 3)).filled(patch.mean())
        basis = WALSH[:blocks, :: 4 // blocks] / blocks
        yield from (basis @ means @ basis.T).ravel()


def slow_hog(grey, y, x):
    padded, histogram = np.pad(grey.astype(float), 1, mode="reflect"), np.zeros(16)
    for i in range(max(y - 2, 0), min(y + 3, len(grey))):
        for j in range(max(x - 2, 0), min(x + 3, grey.shape[1])):
            dx, dy = padded[i + 1, j + 2] - padded[i + 1, j], padded[i + 2, j + 1] - padded[i, j + 1]
            histogram[round(math.atan2(dy, dx) / math.tau * 16) % 16] += math.hypot(dx, dy)
    return histogram


@pytest.mark.parametrize("cell", [1, 4, 8])
def test_features_are_their_definitions(cell):
    rng = np.random.default_rng(cell)
    frame = random_frame(rng)
    fast, points = (
        features.Features(frame, "combined")(*frame.centres(cell)).reshape(-1, *frame.grid(cell)),
        frame.points(),
    )
    lab = cv2.split(cv2.cvtColor(frame.image, cv2.COLOR_BGR2Lab))
    for row, column in [(0, 0), *rng.integers(fast.shape[1:], size=(4, 2))]:
        y, x = row * cell + cell // 2, column * cell + cell // 2
        colour, shape = ([value for plane in planes for value in slow_walsh(plane, y, x)] for planes in (lab, points))
        slow = [x / 48, y / 32, *colour, *slow_hog(lab[0], y, x), *shape, *points[:, y, x]]
        assert fast[:, row, column] == pytest.approx(slow, abs=2e-3, nan_ok=True)


@pytest.mark.parametrize(
    ("kind", "borrowing", "classes"), [("geodesic", 5, 21), *((kind, 1, 4) for kind in get_args(Neighborhood))]
)
def test_votes_are_histograms_over_every_kind_of_neighborhood(kind, borrowing, classes):
    if kind == "superpixel":
        pytest.importorskip("skimage")
    rng = np.random.default_rng(0)
    settings = Settings(cell=4, neighborhood=kind, sizes=(3, 20, 100), smoothing=1, borrowing=borrowing)
    neighborhoods = Neighborhoods(random_frame(rng), settings, 2)
    probabilities = rng.random((classes, 8, 12), np.float32)
    votes, fast = probabilities.argmax(axis=0).ravel(), neighborhoods.votes(probabilities)
    for y, x in np.ndindex(8, 12):
        sets = neighborhoods.local.around(y, x) + neighborhoods.rays.around(y, x)
        histograms = [np.bincount(votes[cells], minlength=classes) / len(cells) for cells in sets]
        assert fast[:, y, x] == pytest.approx(np.concatenate([probabilities[:, y, x], *histograms]))
    assert (neighborhoods.smoothed(probabilities).argmax(axis=0).ravel() == votes).all()


def test_a_cell_borrows_the_large_neighborhoods_of_one_of_its_nearest_cells():
    frame = random_frame(np.random.default_rng(0))
    exact, borrowed = (Neighborhoods(frame, Settings(cell=4, sizes=(5, 30), borrowing=n)).local for n in (1, 5))
    lenders = set()
    for y, x in np.ndindex(8, 12):
        small, large = borrowed.around(y, x)
        assert (small == exact.around(y, x)[0]).all()
        assert large[0] in small
        assert (large == exact.around(*divmod(large[0], 12))[1]).all()
        lenders.add(large[0])
    assert len(lenders) < 8 * 12 / 2


def test_a_ray_is_the_union_of_the_neighborhoods_along_it():
    members = nearest_cells(np.random.default_rng(0).random((2, 7, 9), np.float32), 20, 1, 5000)
    for (down, right), cells in zip(RAYS, Rays(members, (7, 9), 5, 8).around(2, 3), strict=True):
        line = [(2 + k * down, 3 + k * right) for k in range(9)]
        assert set(cells) == {m for i, j in line if 0 <= i < 7 and 0 <= j < 9 for m in members[i * 9 + j, :5]}


@pytest.mark.parametrize(
    ("kind", "stays"), [("geodesic", True), ("superpixel", True), ("mean-shift", True), ("euclidean", False)]
)
def test_a_neighborhood_stays_on_its_side_of_an_edge(kind, stays):
    if kind == "superpixel":
        pytest.importorskip("skimage")
    image = np.where(np.arange(96)[:, None] < 45, 40, 200).astype(np.uint8) * np.ones((64, 1, 3), np.uint8)
    for cells in Neighborhoods(Frame(image), Settings(cell=1, neighborhood=kind)).local.around(30, 44):
        assert (cells % 96 < 45).all() == stays


@pytest.mark.parametrize(("cells", "classes"), [(1100, 3), (5, 21), (16, 64)])
def test_stumps_score_as_the_sum_of_their_steps(cells, classes):
    rng = np.random.default_rng(0)
    values = np.where(rng.random((6, cells)) < 0.1, np.nan, rng.random((6, cells)).round(1)).astype(np.float32)
    steps, thresholds = (
        rng.normal(size=(40, classes)) * (rng.random((40, classes)) < 0.5),
        [-np.inf, *rng.random(39).round(1)],
    )
    stumps = Stumps(rng.integers(6, size=40, dtype=np.int32), *map(np.float32, (thresholds, steps, range(classes))))
    slow = stumps.bias[:, None] + steps.T @ (values[stumps.features] > stumps.thresholds[:, None])
    assert Classifier(stumps)(values, threads=2) == pytest.approx(slow, abs=1e-4)


@pytest.mark.parametrize("first", [0, 14])
def test_jointboost_shares_stumps_between_classes(first):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 4000)).astype(np.float32)
    labels = (first + 2 * (values[0] > 0) + (values[1] > 0)).astype(np.uint8)
    thresholds = thresholds_for(values)
    examples = Examples(binned(values, thresholds), thresholds, labels, np.ones(4000, np.float32), first + 4)
    stumps = fit_stumps(examples, Boosting(60), 0)
    assert (Classifier(stumps)(values).argmax(axis=0) == labels).mean() > 0.97
    shared = [steps[steps != 0] for steps in stumps.steps if np.count_nonzero(steps) > 1]
    assert shared
    assert all(len(set(steps)) == 1 for steps in shared)


@pytest.mark.parametrize("edge", [21, 24, 26])
def test_a_border_follows_the_image_within_a_cell(edge):
    image = np.where(np.arange(48)[:, None] < edge, 40, 200).astype(np.uint8) * np.ones((16, 1, 3), np.uint8)
    shares = np.stack([np.arange(6) < 3, np.arange(6) >= 3])[:, None].repeat(2, axis=1).astype(np.float32)
    assert (label_pixels(shares, image)[0] == (np.arange(48) >= edge)).all()
