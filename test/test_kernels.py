"""The fast kernels against slow, obvious references."""

import math

import cv2
import numpy as np
import pytest

from geoseg_ros import Camera
from geoseg_ros.geometry.camera import aimed
from geoseg_ros.segmentation import features
from geoseg_ros.segmentation.borders import label_pixels
from geoseg_ros.segmentation.frame import Frame
from geoseg_ros.segmentation.neighborhoods import edge_lengths, geodesic_neighborhoods
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Stumps
from geoseg_ros.segmentation.votes import RAYS, smoothed, vote_features
from geoseg_ros.training.jointboost import fit_stumps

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
    members = geodesic_neighborhoods(lengths, size, step, gamma)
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
    fast, points = features.cell_features(frame, cell, "combined"), frame.points()
    lab = cv2.split(cv2.cvtColor(frame.image, cv2.COLOR_BGR2Lab))
    for row, column in [(0, 0), *rng.integers(fast.shape[1:], size=(4, 2))]:
        y, x = row * cell + cell // 2, column * cell + cell // 2
        colour, shape = ([value for plane in planes for value in slow_walsh(plane, y, x)] for planes in (lab, points))
        slow = [x / 48, y / 32, *colour, *slow_hog(lab[0], y, x), *shape, *points[:, y, x]]
        assert fast[:, row, column] == pytest.approx(slow, abs=2e-3, nan_ok=True)


@pytest.mark.parametrize("seed", range(3))
def test_votes_are_histograms_over_neighborhoods_and_the_unions_along_rays(seed):
    rng, (rows, columns) = np.random.default_rng(seed), (7, 9)
    settings = Settings(sizes=(3, 20, 100), ray_size=5)
    members = geodesic_neighborhoods(rng.random((2, rows, columns), np.float32), 100, 1, 5000)
    probabilities = rng.random((4, rows, columns), np.float32)
    votes, fast = probabilities.argmax(axis=0).ravel(), vote_features(probabilities, members, settings)
    for cell, (y, x) in enumerate(np.ndindex(rows, columns)):
        sets = [set(members[cell, :size]) for size in settings.sizes]
        for down, right in RAYS:
            line = [(y + k * down, x + k * right) for k in range(columns)]
            sets.append(
                {m for i, j in line if 0 <= i < rows and 0 <= j < columns for m in members[i * columns + j, :5]}
            )
        histograms = [np.bincount(votes[list(cells)], minlength=4) / len(cells) for cells in sets]
        assert fast[:, y, x] == pytest.approx(np.concatenate([probabilities[:, y, x], *histograms]))
        assert smoothed(probabilities, members, 3)[:, y, x] == pytest.approx(histograms[0])


def test_stumps_score_as_the_sum_of_their_steps():
    rng = np.random.default_rng(0)
    values = np.where(rng.random((6, 1100)) < 0.1, np.nan, rng.random((6, 1100))).astype(np.float32)
    steps = rng.normal(size=(40, 3)) * (rng.random((40, 3)) < 0.5)
    stumps = Stumps(
        rng.integers(6, size=40, dtype=np.int32), *(np.float32(a) for a in (rng.random(40), steps, [1, 2, 3]))
    )
    slow = stumps.bias[:, None] + steps.T @ (values[stumps.features] > stumps.thresholds[:, None])
    assert stumps(values) == pytest.approx(slow, abs=1e-4)


def test_jointboost_shares_stumps_between_classes():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(6, 4000)).astype(np.float32)
    labels = (2 * (values[0] > 0) + (values[1] > 0)).astype(np.uint8)
    stumps = fit_stumps(values, labels, 4, 60, 0.5, rng)
    assert (stumps(values).argmax(axis=0) == labels).mean() > 0.97
    shared = [steps[steps != 0] for steps in stumps.steps if np.count_nonzero(steps) > 1]
    assert shared
    assert all(len(set(steps)) == 1 for steps in shared)


@pytest.mark.parametrize("edge", [21, 24, 26])
def test_a_border_follows_the_image_within_a_cell(edge):
    image = np.where(np.arange(48)[:, None] < edge, 40, 200).astype(np.uint8) * np.ones((16, 1, 3), np.uint8)
    shares = np.stack([np.arange(6) < 3, np.arange(6) >= 3])[:, None].repeat(2, axis=1).astype(np.float32)
    assert (label_pixels(shares, image)[0] == (np.arange(48) >= edge)).all()
