"""Fitting a model's two stages."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.random import Generator
from tqdm import tqdm

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.segmentation.features import cell_features
from geoseg_ros.segmentation.first_stage import first_stage
from geoseg_ros.segmentation.frame import Frame, nearest
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.segmenter import at_working_size, context
from geoseg_ros.segmentation.stumps import Stumps
from geoseg_ros.training.folder import Sample, held_out
from geoseg_ros.training.jointboost import fit_stumps
from geoseg_ros.training.presets import Preset

MOST_CELLS = 250_000  # that one classifier is fitted on, which bounds memory
Classes = tuple[str, ...]


def fit(samples: Sequence[Sample], classes: Classes, preset: Preset, seed: int = 0) -> Model:
    """The second stage learns from the first stage's output on pictures that it was not fitted on."""
    if len({sample.name for sample in samples}) < 2:
        raise InputError("fitting needs at least two labelled pictures")
    rng = np.random.default_rng(seed)
    if preset.network_steps:
        from geoseg_ros.training.descent import fit_network  # needs the `network` extra

        rest, held = held_out(samples, 7)
        unbiased, first = fit_network(rest, samples, len(classes), preset, seed)
        return Model(classes, preset.settings, first, fit_second_stage(held, unbiased, preset, rng))
    rest, held = held_out(samples, 3)
    second = fit_second_stage(held, _fit_boosted_first_stage(rest, preset, rng), preset, rng)
    return Model(classes, preset.settings, _fit_boosted_first_stage(samples, preset, rng), second)


def fit_on_network(samples: Sequence[Sample], classes: Classes, network: bytes, preset: Preset, seed: int = 0) -> Model:
    """Put the geodesic stage on top of a network that was fitted elsewhere."""
    return Model(
        classes, preset.settings, network, fit_second_stage(samples, network, preset, np.random.default_rng(seed))
    )


def adapt(samples: Sequence[Sample], model: Model, preset: Preset, seed: int = 0) -> Model:
    """Train a model's network further. Its second stage stays."""
    from geoseg_ros.training.descent import refit_network  # needs the `network` extra

    if not isinstance(model.first_stage, bytes):
        raise InputError("only a model whose first stage is a network can be trained further")
    return replace(model, first_stage=refit_network(model.first_stage, samples, len(model.classes), preset, seed))


def fit_second_stage(samples: Sequence[Sample], first: Stumps | bytes, preset: Preset, rng: Generator) -> Stumps:
    unary = first_stage(first, preset.settings, samples[0].meanings.shape[1])

    def votes(frame: Frame) -> Array:
        return context(frame, unary(frame), preset.settings)[1]

    return _fit_cells(samples, votes, preset.second_rounds, preset, rng, leads_with_probabilities=True)


def _fit_boosted_first_stage(samples: Sequence[Sample], preset: Preset, rng: Generator) -> Stumps:
    def features(frame: Frame) -> Array:
        return cell_features(frame, preset.settings.cell, preset.settings.features)

    return _fit_cells(samples, features, preset.first_rounds, preset, rng)


def _fit_cells(
    samples: Sequence[Sample],
    describe: Callable[[Frame], Array],
    rounds: int,
    preset: Preset,
    rng: Generator,
    leads_with_probabilities: bool = False,
) -> Stumps:
    """Boost on labelled cells. Where a label allows several classes, the first stage's favourite counts."""
    classes, columns, labels = samples[0].meanings.shape[1], [], []
    for sample in tqdm(samples, "features", disable=None, leave=False):
        features = describe(at_working_size(sample.frame, preset.settings))
        answers = sample.meanings[nearest(sample.labels, features.shape[1:]).ravel()]
        cells = rng.permutation(np.flatnonzero(answers.any(axis=1)))[: max(1, MOST_CELLS // len(samples))]
        columns.append(chosen := features.reshape(len(features), -1)[:, cells])
        belief = chosen[:classes].T + 1e-6 if leads_with_probabilities else 1
        labels.append((answers[cells] * belief).argmax(axis=1).astype(np.uint8))
    if len(np.unique(np.concatenate(labels))) < 2:
        raise InputError("the labels show fewer than two classes")
    return fit_stumps(np.hstack(columns), np.concatenate(labels), classes, rounds, preset.balance, rng)
