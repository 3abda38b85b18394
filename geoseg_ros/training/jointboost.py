"""JointBoost (Torralba, Murphy and Freeman): boosting of stumps that sets of classes share.

We boost the softmax loss, not one exponential loss a class: an example's weight for a class is how
far its present probability is from right. Arrays are examples x classes, padded to whole vectors.
"""

from typing import Any, NamedTuple

import numpy as np
from tqdm import trange

from geoseg_ros.arrays import Array, inlined, kernel
from geoseg_ros.segmentation.stumps import Stumps
from geoseg_ros.training.examples import THRESHOLDS, Examples
from geoseg_ros.training.presets import Boosting
from geoseg_ros.vectors import LANES, aligned, filled, load, store, summed, vectors_for, where

FEATURE_SHARE = 0.3  # of the features are tried in each round
SEARCH_EXAMPLES = 12_000  # drawn by weight to choose a round's stump; all examples then fit its values
TINY = np.float32(1e-9)


class _State(NamedTuple):
    probabilities: Array
    labels: Array
    importance: Array
    one_hot: Array  # a row for each label


def fit_stumps(examples: Examples, boosting: Boosting, seed: int) -> Stumps:
    rounds = boosting.rounds
    rng = np.random.default_rng(seed)
    bins = examples.bins
    labels = examples.labels
    classes = examples.classes
    one_hot = np.eye(classes, vectors_for(classes) * LANES, dtype=np.float32)
    probabilities = aligned(len(labels) * vectors_for(classes), np.float32(0)).reshape(len(labels), -1)
    probabilities[:, :classes] = 1 / classes
    state = _State(probabilities, labels, examples.importance / examples.importance.mean(), one_hot)
    odds = np.ones_like(one_hot[:2])
    totals = state.importance.copy()  # in proportion to each example's summed weights
    features, cuts = np.zeros((2, rounds), np.int32)
    responses = np.zeros((rounds, 2, classes), np.float32)  # below and above the threshold
    for index in trange(rounds, desc="JointBoost", disable=None, leave=False):
        tried = rng.choice(len(bins), max(1, round(FEATURE_SHARE * len(bins))), replace=False)
        drawn, weights = _draw(*state, totals, rng.random())
        stump, sharing = _best_shared_stump(_tallies(bins, tried, drawn, weights, labels[drawn], classes, THRESHOLDS))
        features[index] = tried[stump // THRESHOLDS]
        cuts[index] = stump % THRESHOLDS
        sides = (bins[features[index]] > cuts[index]).view(np.uint8)
        responses[index] = boosting.rate * _responses(_side_sums(*state, sides)[..., :classes], sharing)
        odds[:, :classes] = np.exp(responses[index])
        _update(*state, sides, odds, totals)
    below, above = responses.swapaxes(0, 1)
    return Stumps(features, examples.thresholds[features, cuts], above - below, below.sum(axis=0))


def _responses(sums: Array, sharing: Array) -> Array:
    """Sides x classes. The classes that share the stump share its two values; each other class gets a constant."""
    weight, signed = sums
    shared = signed[:, sharing].sum(axis=1) / (weight[:, sharing].sum(axis=1) + TINY)
    return np.where(sharing, shared[:, None], signed.sum(axis=0) / (weight.sum(axis=0) + TINY))


@inlined
def _errors(probabilities: Array, labels: Array, importance: Array, one_hot: Array, i: int, group: int) -> Any:
    """An example's weights, signed by whether a class's probability should rise."""
    return (load(one_hot, (labels[i], group)) - load(probabilities, (i, group))) * importance[i]


@inlined
def _magnitude(vector: Any) -> Any:
    return where(vector > 0, vector, vector * -1)


@kernel
def _draw(
    probabilities: Array, labels: Array, importance: Array, one_hot: Array, totals: Array, offset: float
) -> tuple[Array, Array]:
    """Examples at even steps of their summed weight, and their weights with that sum divided out."""
    step = 1e-12
    groups = probabilities.shape[1] // LANES
    for total in totals:
        step += total
    step /= SEARCH_EXAMPLES
    drawn = np.empty(SEARCH_EXAMPLES + 1, np.uint32)
    weights = aligned(groups * len(drawn), np.float32(0)).reshape(groups, len(drawn), LANES)
    count = 0
    passed = offset * step
    for i in range(len(totals)):
        passed += totals[i]
        if passed >= step:
            times = passed // step
            for group in range(groups):
                errors = _errors(probabilities, labels, importance, one_hot, i, group * LANES)
                store(weights, (group, count, 0), _magnitude(errors) * (times / totals[i]))
            drawn[count] = i
            count = count + 1
            passed = passed - times * step
    return drawn[:count], weights


@kernel
def _tallies(bins: Array, tried: Array, drawn: Array, weights: Array, labels: Array, classes: int, cuts: int) -> Array:
    """Weight and signed weight, above and below each threshold: classes x 4 x (features x thresholds)."""
    own = np.array([weights[labels[i] // LANES, i, labels[i] % LANES] for i in range(len(drawn))])
    tallies = np.empty((classes, 4, len(tried) * cuts), np.float32)
    values = np.empty(len(drawn), np.uint8)
    histogram = aligned(2 * (cuts + 1) * len(weights), np.float32(0)).reshape(2, cuts + 1, -1)
    everyone = histogram[0]
    positive = histogram[1]
    for index in range(len(tried)):
        histogram[:] = 0
        feature = bins[tried[index]]
        for i in range(len(drawn)):
            values[i] = feature[drawn[i]]
        for i in range(len(drawn)):
            positive[values[i], labels[i]] += own[i]
        for group in range(len(weights)):
            for i in range(len(drawn)):
                at = (values[i], group * LANES)
                store(everyone, at, load(everyone, at) + load(weights, (group, i, 0)))
        for c in range(classes):
            weight = signed = np.float32(0)
            out = tallies[c, :, index * cuts :]
            for cut in range(cuts + 1):
                weight = weight + everyone[cut, c]
                signed = signed + 2 * positive[cut, c] - everyone[cut, c]
                if cut < cuts:
                    out[2, cut] = weight
                    out[3, cut] = signed
            for cut in range(cuts):
                out[0, cut] = weight - out[2, cut]
                out[1, cut] = signed - out[3, cut]
    return tallies


@kernel
def _best_shared_stump(tallies: Array) -> tuple[int, Array]:
    """Grow the sharing set greedily, and keep the size at which its best stump lowers the error most."""
    classes, _, stumps = tallies.shape
    # What a class gains from a constant, which is what it gets if it does not share the stump.
    alone = (tallies[:, 1, 0] + tallies[:, 3, 0]) ** 2 / (tallies[:, 0, 0] + tallies[:, 2, 0] + TINY)
    joint = np.zeros((4, stumps), np.float32)
    gains = np.empty(stumps, np.float32)
    sharing = np.zeros(classes, np.bool_)
    best_sharing = np.zeros(classes, np.bool_)
    best_gain = -np.inf
    best_stump = 0
    floor = np.float32(0.1)
    for _ in range(classes - 1):
        added = 0
        added_gain = -np.inf
        added_stump = 0
        for c in np.flatnonzero(~sharing):
            own = tallies[c]
            for i in range(stumps):
                above = joint[1, i] + own[1, i]
                below = joint[3, i] + own[3, i]
                gains[i] = above * above / (joint[0, i] + own[0, i] + floor)
                gains[i] += below * below / (joint[2, i] + own[2, i] + floor)
            stump = _largest(gains)
            if gains[stump] - alone[c] > added_gain:
                added = int(c)
                added_gain = gains[stump] - alone[c]
                added_stump = stump
        added_gain -= alone[sharing].sum()
        sharing[added] = True
        joint += tallies[added]
        if added_gain > best_gain:
            best_gain = added_gain
            best_stump = added_stump
            best_sharing = sharing.copy()
    return best_stump, best_sharing


@kernel
def _largest(values: Array) -> int:
    """`argmax` of floats that are not negative: as integers, their maximum vectorises."""
    bits = values.view(np.int32)
    most = np.int32(0)
    for i in range(len(bits)):
        most = max(most, bits[i])
    for i in range(len(bits)):
        if bits[i] == most:
            return i
    return 0


@kernel
def _side_sums(probabilities: Array, labels: Array, importance: Array, one_hot: Array, sides: Array) -> Array:
    """The weight and the signed weight: 2 x sides x classes."""
    sums = np.zeros((2, 2, probabilities.shape[1]))
    block = np.empty(sums.shape, np.float32)
    for start in range(0, len(labels), 1024):  # in blocks, which keeps 32-bit sums precise
        for group in range(0, probabilities.shape[1], LANES):
            below = above = signed_below = signed_above = filled(np.float32(0))
            for i in range(np.uint64(start), np.uint64(min(start + 1024, len(labels)))):
                errors = _errors(probabilities, labels, importance, one_hot, i, group)
                high = errors * np.float32(sides[i])
                below = below + _magnitude(errors - high)
                above = above + _magnitude(high)
                signed_below = signed_below + (errors - high)
                signed_above = signed_above + high
            for index, part in enumerate((below, above, signed_below, signed_above)):
                store(block, (index // 2, index % 2, group), part)
        sums += block
    return sums


@kernel
def _update(
    probabilities: Array, labels: Array, importance: Array, one_hot: Array, sides: Array, odds: Array, totals: Array
) -> None:
    for i in range(len(labels)):
        total = filled(np.float32(0))
        for group in range(0, probabilities.shape[1], LANES):
            total += load(probabilities, (i, group)) * load(odds, (sides[i], group))
        scale = np.float32(1) / summed(total)
        for group in range(0, probabilities.shape[1], LANES):
            new = load(probabilities, (i, group)) * load(odds, (sides[i], group)) * scale
            store(probabilities, (i, group), where(new > 1e-20, new, 0))  # subnormal numbers are slow
        totals[i] = max(importance[i] * (1 - probabilities[i, labels[i]]), 0)
