"""Fitting a model's two stages."""

from collections.abc import Sequence
from dataclasses import replace

from geoseg_ros.arrays import Array
from geoseg_ros.errors import InputError
from geoseg_ros.labelled.folder import Sample, held_out
from geoseg_ros.segmentation.features import Features, feature_count
from geoseg_ros.segmentation.first_stage import first_stage
from geoseg_ros.segmentation.frame import Frame, working_shape
from geoseg_ros.segmentation.model import Model
from geoseg_ros.segmentation.neighborhoods import Neighborhoods, vote_count
from geoseg_ros.segmentation.settings import Settings
from geoseg_ros.segmentation.stumps import Stumps
from geoseg_ros.training.examples import gather_examples
from geoseg_ros.training.jointboost import fit_stumps
from geoseg_ros.training.presets import Preset, Schedule

Classes = tuple[str, ...]


def fit(
    samples: Sequence[Sample], classes: Classes, preset: Preset, seed: int = 0, start: bytes | None = None
) -> Model:
    """A network knows its own pictures by heart, so its second stage learns on others.

    Stumps do not. Theirs learns on the same pictures, which scored as well or better on four sets.
    A network goes on from `start`, if there is one.
    """
    if len({sample.name for sample in samples}) < 2:
        raise InputError("fitting needs at least two labelled pictures")
    if preset.network:
        from geoseg_ros.training.descent import fit_network  # needs the `network` extra
        from geoseg_ros.training.quantise import quantised

        rest, held = held_out(samples, 7)
        unbiased, network = fit_network(rest, samples, preset.network, seed, start)
        second = fit_second_stage(held, quantised(unbiased, rest, preset.network), preset, seed)
        return Model(classes, preset.settings, quantised(network, samples, preset.network), second, network)
    preset = replace(preset, settings=_usable(preset.settings, samples))
    samples = with_mirrored(samples)
    first = fit_first_stage(samples, preset, seed)
    return Model(classes, preset.settings, first, fit_second_stage(samples, first, preset, seed))


def fit_on_network(samples: Sequence[Sample], classes: Classes, network: bytes, preset: Preset, seed: int = 0) -> Model:
    """Put the geodesic stage on top of a network that was fitted elsewhere."""
    return Model(classes, preset.settings, network, fit_second_stage(samples, network, preset, seed))


def refit(samples: Sequence[Sample], model: Model, schedule: Schedule, seed: int = 0) -> Model:
    """Train a model's network further. Its second stage stays."""
    from geoseg_ros.training.descent import refit_network  # needs the `network` extra
    from geoseg_ros.training.quantise import quantised

    if not isinstance(model.first_stage, bytes):
        raise InputError("only a model whose first stage is a network can be trained further")
    network = refit_network(model.float_network or model.first_stage, samples, schedule, seed)
    return replace(model, first_stage=quantised(network, samples, schedule), float_network=network)


def with_mirrored(samples: Sequence[Sample]) -> list[Sample]:
    return [*samples, *(sample.mirrored() for sample in samples)]


def fit_first_stage(samples: Sequence[Sample], preset: Preset, seed: int = 0) -> Stumps:
    samples = _at_working_size(samples, preset.settings)
    modality = preset.settings.features

    def describe(frame: Frame, ys: Array, xs: Array) -> Array:
        return Features(frame, modality)(ys, xs)

    return fit_stumps(
        gather_examples(samples, describe, feature_count(modality), preset.first, seed), preset.first, seed
    )


def fit_second_stage(samples: Sequence[Sample], first: Stumps | bytes, preset: Preset, seed: int = 0) -> Stumps:
    settings = preset.settings
    classes = samples[0].meanings.shape[1]
    samples = _at_working_size(samples, settings)
    unary = first_stage(first, settings, classes)

    def describe(frame: Frame, ys: Array, xs: Array) -> Array:
        return Neighborhoods(frame, settings).votes(unary(frame))[:, ys // settings.cell, xs // settings.cell]

    examples = gather_examples(samples, describe, vote_count(settings, classes), preset.second, seed, beliefs=True)
    return fit_stumps(examples, preset.second, seed)


def _usable(settings: Settings, samples: Sequence[Sample]) -> Settings:
    """Depth features that no sample has would only cost time."""
    if any(sample.frame.depth is not None for sample in samples):
        return settings
    if settings.features == "depth":
        raise InputError("features=depth needs `right/` or `disparity/` pictures, and the folder has none")
    return settings.replaced(features="texture")


def _at_working_size(samples: Sequence[Sample], settings: Settings) -> list[Sample]:
    shapes = (working_shape(sample.frame.shape, settings.pixels, 8) for sample in samples)
    return [sample if shape == sample.frame.shape else sample.resized(shape) for sample, shape in zip(samples, shapes)]
