"""JointBoost (Torralba, Murphy and Freeman): gentle boosting of stumps that sets of classes share."""

import numpy as np
from numpy.random import Generator
from tqdm import trange

from geoseg_ros.arrays import Array, kernel
from geoseg_ros.segmentation.stumps import Stumps

THRESHOLDS = 100
FEATURE_SHARE = 0.3  # of the features are tried in each round
SEARCH_SAMPLES = 12_000  # drawn by weight to choose a round's stump; all samples then fit its values
TINY = np.float32(1e-9)


def fit_stumps(features: Array, labels: Array, classes: int, rounds: int, balance: float, rng: Generator) -> Stumps:
    """Fit to features x samples. A `balance` of 1 gives all classes the same total weight, 0 all samples."""
    thresholds, bins = _quantised(features, rng)
    weights = np.tile(np.bincount(labels)[labels] ** -balance, (classes, 1)).astype(np.float32)
    weights /= weights.mean()
    stumps = Stumps(
        np.zeros(rounds, np.int32), *(np.zeros(shape, np.float32) for shape in (rounds, (rounds, classes), classes))
    )
    for index in trange(rounds, desc="JointBoost", disable=None, leave=False):
        tried = rng.choice(len(bins), max(1, round(FEATURE_SHARE * len(bins))), replace=False)
        drawn, drawn_weights = _draw(weights, rng.random())
        choice, cut, sharing = _best_shared_stump(_tallies(bins, tried, drawn, drawn_weights, labels[drawn]))
        feature = tried[choice]
        below, above = _fit_and_reweight(bins[feature], cut, sharing, labels, weights)
        stumps.features[index], stumps.thresholds[index] = feature, thresholds[feature, cut]
        stumps.steps[index] = above - below
        stumps.bias[:] += below
    order = np.argsort(stumps.features, kind="stable")  # so that scoring reads each feature once
    return Stumps(stumps.features[order], stumps.thresholds[order], stumps.steps[order], stumps.bias)


def _quantised(features: Array, rng: Generator) -> tuple[Array, Array]:
    """Each feature's thresholds, and how many of them each sample exceeds. The first asks only if it is known."""
    thresholds = np.full((len(features), THRESHOLDS), -np.inf, np.float32)
    bins = np.zeros(features.shape, np.uint8)
    for values, cuts, exceeded in zip(features, thresholds, bins):
        known = ~np.isnan(values)
        if known.any():
            cuts[1:] = np.quantile(rng.choice(values[known], 20_000), np.arange(1, THRESHOLDS) / THRESHOLDS)
            exceeded[known] = np.searchsorted(cuts, values[known])
    return thresholds, bins


@kernel
def _draw(weights: Array, offset: float) -> tuple[Array, Array]:
    """Samples at even steps of their summed weight, and their weights by class with that sum divided out."""
    classes, samples = weights.shape
    totals = np.zeros(samples, np.float32)
    for c in range(classes):
        for i in range(samples):
            totals[i] += weights[c, i]
    step = totals.astype(np.float64).sum() / SEARCH_SAMPLES
    drawn, shares = (np.empty(SEARCH_SAMPLES + 1, np.uint32), np.zeros((SEARCH_SAMPLES + 1, classes), np.float32))
    count, passed = 0, offset * step
    for i in range(samples):
        passed += totals[i]
        if passed >= step:
            times = passed // step
            for c in range(classes):
                shares[count, c] = times * weights[c, i] / totals[i]
            drawn[count], count, passed = i, count + 1, passed - times * step
    return drawn[:count], shares[:count]


@kernel
def _tallies(bins: Array, tried: Array, drawn: Array, weights: Array, labels: Array) -> Array:
    """Weight and signed weight, above and below each threshold: classes x 4 x (features x thresholds)."""
    classes = weights.shape[1]
    width = -(-2 * classes // 32) * 32  # whole vectors
    rows = np.zeros((len(drawn), width), np.float32)
    for i in range(len(drawn)):
        for c in range(classes):
            rows[i, c], rows[i, classes + c] = (weights[i, c], weights[i, c] if labels[i] == c else -weights[i, c])
    tallies = np.empty((classes, 4, len(tried) * THRESHOLDS), np.float32)
    histogram = np.empty((THRESHOLDS + 1, width), np.float32)
    for index in range(len(tried)):
        histogram[:] = 0
        values = bins[tried[index]][drawn]
        for i in range(len(drawn)):
            exceeded = values[i]
            for k in range(width):
                histogram[exceeded, k] += rows[i, k]
        for cut in range(THRESHOLDS):
            for k in range(width):
                histogram[cut + 1, k] += histogram[cut, k]
        for c in range(classes):
            for signed in range(2):
                k = signed * classes + c
                for cut in range(THRESHOLDS):
                    tallies[c, signed, index * THRESHOLDS + cut] = histogram[THRESHOLDS, k] - histogram[cut, k]
                    tallies[c, 2 + signed, index * THRESHOLDS + cut] = histogram[cut, k]
    return tallies


@kernel
def _best_shared_stump(tallies: Array) -> tuple[int, int, Array]:
    """Grow the sharing set greedily, and keep the size at which its best stump lowers the error most."""
    classes, _, stumps = tallies.shape
    # What a class gains from a constant, which is what it gets if it does not share the stump.
    alone = (tallies[:, 1, 0] + tallies[:, 3, 0]) ** 2 / (tallies[:, 0, 0] + tallies[:, 2, 0] + TINY)
    joint, gains = np.zeros((4, stumps), np.float32), np.empty(stumps, np.float32)
    sharing, best_sharing = np.zeros(classes, np.bool_), np.zeros(classes, np.bool_)
    best_gain, best_stump, floor = -np.inf, 0, np.float32(0.1)
    for _ in range(classes - 1):
        added, added_gain, added_stump = 0, -np.inf, 0
        for c in np.flatnonzero(~sharing):
            own = tallies[c]
            for i in range(stumps):
                above, below = joint[1, i] + own[1, i], joint[3, i] + own[3, i]
                gains[i] = above * above / (joint[0, i] + own[0, i] + floor)
                gains[i] += below * below / (joint[2, i] + own[2, i] + floor)
            stump = _largest(gains)
            if gains[stump] - alone[c] > added_gain:
                added, added_gain, added_stump = int(c), gains[stump] - alone[c], stump
        added_gain -= alone[sharing].sum()
        sharing[added] = True
        joint += tallies[added]
        if added_gain > best_gain:
            best_gain, best_stump, best_sharing = added_gain, added_stump, sharing.copy()
    return best_stump // THRESHOLDS, best_stump % THRESHOLDS, best_sharing


@kernel
def _largest(values: Array) -> int:
    """`argmax` of floats that are not negative: as integers, their maximum vectorises."""
    bits, most = values.view(np.int32), np.int32(0)
    for i in range(len(bits)):
        most = max(most, bits[i])
    for i in range(len(bits)):
        if bits[i] == most:
            return i
    return 0


def _fit_and_reweight(bins: Array, cut: int, sharing: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """Each class's response below and above the threshold. Updates `weights`, keeping their mean at 1."""
    above = bins > cut
    total, positive = _side_sums(above, labels, weights)
    signed = 2 * positive - total
    shared = signed[sharing].sum(axis=0) / (total[sharing].sum(axis=0) + TINY)
    own = signed.sum(axis=1, keepdims=True) / (total.sum(axis=1, keepdims=True) + TINY)
    response = np.where(sharing[:, None], shared, own)
    after = (positive * np.exp(-response) + (total - positive) * np.exp(response)).sum()
    factors = np.exp([response, -response]) * weights.size / after
    _reweight(above, labels, factors.astype(np.float32), weights)
    return response[:, 0], response[:, 1]


@kernel
def _side_sums(above: Array, labels: Array, weights: Array) -> tuple[Array, Array]:
    """By class and side: all the weight, and the weight of the class's own samples."""
    classes, samples = weights.shape
    total, positive = np.zeros((classes, 2)), np.zeros((classes, 2))
    lanes, zero = np.empty((4, 256), np.float32), np.float32(0)  # partial sums, which vectorise
    for c in range(classes):
        lanes[:] = 0
        for start in range(0, samples, 256):
            weight, side, label = weights[c, start : start + 256], above[start:], labels[start:]
            for i in range(len(weight)):
                own = weight[i] if label[i] == c else zero
                lanes[0, i] += zero if side[i] else weight[i]
                lanes[1, i] += weight[i] if side[i] else zero
                lanes[2, i] += zero if side[i] else own
                lanes[3, i] += own if side[i] else zero
        total[c], positive[c] = lanes[:2].sum(axis=1), lanes[2:].sum(axis=1)
    return total, positive


@kernel
def _reweight(above: Array, labels: Array, factors: Array, weights: Array) -> None:
    for c in range(len(weights)):
        wrong_below, wrong_above, own_below, own_above = (
            factors[0, c, 0],
            factors[0, c, 1],
            factors[1, c, 0],
            factors[1, c, 1],
        )
        for i in range(weights.shape[1]):
            own, wrong = own_above if above[i] else own_below, wrong_above if above[i] else wrong_below
            weights[c, i] = max(weights[c, i] * (own if labels[i] == c else wrong), TINY)
