"""Fitting a model's two stages. The second learns from the first's output on pictures that it was not fitted on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from geoseg_ros.arrays import Array, keep_freed_memory
from geoseg_ros.errors import InputError
from geoseg_ros.segmentation.features import Features, feature_count
from geoseg_ros.segmentation.first_stage import first_stage
from geoseg_ros.segmentation.frame import working_shape
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.neighborhoods import Neighborhoods, vote_count
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Stumps
from geoseg_ros.threads import with_progress
from geoseg_ros.training.examples import gather_examples
from geoseg_ros.training.folder import Sample, folds_of
from geoseg_ros.training.jointboost import fit_stumps
from geoseg_ros.training.presets import Preset

FOLDS = 3
Classes = tuple[str, ...]
Fitted = Stumps | bytes
Unseen = Sequence[tuple[Sample, Fitted]]  # samples, each with a first stage that was not fitted on it


def fit(samples: Sequence[Sample], classes: Classes, preset: Preset, seed: int = 0) -> Model:
    if len({sample.name for sample in samples}) < 2:
        raise InputError("fitting needs at least two labelled pictures")
    if not preset.network_steps:
        preset = replace(preset, settings=_usable(preset.settings, samples))
    first, unseen = (_fit_network if preset.network_steps else fit_first_stage)(samples, preset, seed)
    return Model(classes, preset.settings, first, fit_second_stage(unseen, preset, seed))


def fit_on_network(samples: Sequence[Sample], classes: Classes, network: bytes, preset: Preset, seed: int = 0) -> Model:
    """Put the geodesic stage on top of a network that was fitted elsewhere."""
    return Model(classes, preset.settings, network, fit_second_stage([(s, network) for s in samples], preset, seed))


def adapt(samples: Sequence[Sample], model: Model, preset: Preset, seed: int = 0) -> Model:
    """Train a model's network further. Its second stage stays."""
    from geoseg_ros.training.descent import refit_network  # needs the `network` extra

    if not isinstance(model.first_stage, bytes):
        raise InputError("only a model whose first stage is a network can be trained further")
    return replace(model, first_stage=refit_network(model.first_stage, samples, len(model.classes), preset, seed))


def fit_first_stage(samples: Sequence[Sample], preset: Preset, seed: int = 0) -> tuple[Fitted, Unseen]:
    """JointBoost on all the samples and their mirror images, and once more without each fold."""
    keep_freed_memory()
    samples = [_at_working_size(sample, preset.settings) for sample in samples]
    samples += [sample.mirrored() for sample in samples]
    modality, folds = preset.settings.features, folds_of(samples, FOLDS)

    def describe(index: int, ys: Array, xs: Array) -> Array:
        return Features(samples[index].frame, modality)(ys, xs)

    examples, sources = gather_examples(samples, describe, feature_count(modality), preset.first, seed)

    def without(fold: int) -> Stumps:
        kept = folds[sources] != fold
        chosen = examples.among(kept) if kept.any() and not kept.all() else examples
        return fit_stumps(chosen, preset.first.rounds, np.random.default_rng([seed, fold + 1]), preset.first.rate)

    whole, *partial = with_progress(without, range(-1, folds.max() + 1), "first stage")
    return whole, [(sample, partial[fold]) for sample, fold in zip(samples, folds)]


def fit_second_stage(unseen: Unseen, preset: Preset, seed: int = 0) -> Stumps:
    settings, boosting = preset.settings, preset.second
    samples = [_at_working_size(sample, settings) for sample, _ in unseen]
    classes, distinct = samples[0].meanings.shape[1], {id(fitted): fitted for _, fitted in unseen}
    unaries = {key: first_stage(fitted, settings, classes) for key, fitted in distinct.items()}

    def describe(index: int, ys: Array, xs: Array) -> Array:
        frame, unary = samples[index].frame, unaries[id(unseen[index][1])]
        return Neighborhoods(frame, settings).votes(unary(frame))[:, ys // settings.cell, xs // settings.cell]

    examples, _ = gather_examples(samples, describe, vote_count(settings, classes), boosting, seed, beliefs=True)
    return fit_stumps(examples, boosting.rounds, np.random.default_rng(seed), boosting.rate)


def _fit_network(samples: Sequence[Sample], preset: Preset, seed: int) -> tuple[Fitted, Unseen]:
    from geoseg_ros.training.descent import fit_network  # needs the `network` extra

    held = folds_of(samples, 7) == 1
    rest = [sample for sample, is_held in zip(samples, held) if not is_held]
    unbiased, network = fit_network(rest, samples, samples[0].meanings.shape[1], preset, seed)
    return network, [(sample, unbiased) for sample, is_held in zip(samples, held) if is_held]


def _usable(settings: Settings, samples: Sequence[Sample]) -> Settings:
    """Depth features that no sample has would only cost time."""
    if any(sample.frame.depth is not None for sample in samples):
        return settings
    if settings.features == "depth":
        raise InputError("features=depth needs `right/` or `disparity/` pictures, and the folder has none")
    return settings.but(features="texture")


def _at_working_size(sample: Sample, settings: Settings) -> Sample:
    shape = working_shape(sample.frame.shape, settings.pixels, 8)
    return sample if shape == sample.frame.shape else sample.resized(shape)
